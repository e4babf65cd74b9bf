"""Several traces or ranks in one table, with a row for each."""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.events.origins import Locality
from gpusonde.report.kernels import counts_of, readable_time
from gpusonde.report.overview import Overview
from gpusonde.text import readable_size


class RunTable(NamedTuple):
    checks: list[str]
    figures: list[str]
    rows: list[tuple[list[str], list[str]]]  # each run's verdicts, and its figures


def _figures(overview: Overview) -> dict[str, str]:
    launches, timed = counts_of(overview.kernel_sums)
    time = sum(each or 0 for each in overview.kernel_sums["total_ns"].to_pylist())
    status, record = overview.reader.manifest.status, overview.record
    figures = {
        "status": "-" if status is None else str(status),
        "findings": f"{overview.finding_count:,}",
        "suppressed": f"{len({each.site for each in overview.findings.suppressed}):,}",
        "messages": f"{overview.summary.counts.total():,}",
        "launches": f"{launches:,}",
        "device time": readable_time(time) if timed else "-",
    }
    for name, locality in (("device", Locality.DEVICE_LOCAL), ("host", Locality.HOST_LOCAL)):
        sizes = [each.size for each in record.peaks if each.locality is locality]
        figures[f"{name} peak"] = readable_size(max(sizes)) if sizes else "-"
    live = sum(each.size for each in record.live)
    return figures | {"live at the end": readable_size(live) if record.live else "-"}


def run_table(overviews: Sequence[Overview]) -> RunTable:
    checks = list(dict.fromkeys(check for each in overviews for check in each.judgements))
    figures = [_figures(each) for each in overviews]
    rows = []
    for overview, own in zip(overviews, figures, strict=True):
        known = overview.judgements
        states: list[str] = [known[check].state if check in known else "off" for check in checks]
        rows.append((states, list(own.values())))
    return RunTable(checks, list(figures[0]), rows)
