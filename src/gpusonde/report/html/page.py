"""Puts the parts of the page together, and shares its size among them."""

import secrets
from collections.abc import Sequence

from markupsafe import Markup

from gpusonde.errors import Error
from gpusonde.events.suppressions import Suppression
from gpusonde.report.html.budget import PageBudget, fair_shares
from gpusonde.report.html.difference import DifferenceView
from gpusonde.report.html.packing import Json, json_text
from gpusonde.report.html.pictures import fill_galleries
from gpusonde.report.html.run_table import run_table
from gpusonde.report.html.run_view import RunView
from gpusonde.report.html.scripts import chart_library, import_map, style_sheet
from gpusonde.report.html.templating import templates
from gpusonde.report.overview import Overview
from gpusonde.report.ranks import title
from gpusonde.text import utf8
from gpusonde.trace.reader import TraceReader

MAX_TRACES = 256
# Of the room for data, what the log and the other series may take where there are pictures too.
_SHARE_OF_SERIES = 0.3
_END = b"</body>\n</html>\n"
_DATA = Markup('<script type="application/json" id="data-{}">{}</script>\n')


def page(
    readers: Sequence[TraceReader],
    size: int,
    difference: DifferenceView | None = None,
    suppressions: Sequence[Suppression] = (),
) -> bytes:
    """It is larger than `size` only if what may not be left out is."""
    if len(readers) > MAX_TRACES:
        raise Error(f"a page takes up to {MAX_TRACES} traces; name fewer")
    budget = PageBudget(size).divided(len(readers))
    titles = [e.name for e in difference.result.runs] if difference else list(map(title, readers))
    runs = [
        RunView(n, Overview(reader, suppressions), titles[n], budget)
        for n, reader in enumerate(readers)
    ]
    text = templates.get_template("page.html").render(
        runs=runs,
        run_table=run_table([each.overview for each in runs]),
        difference=difference,
        nonce=secrets.token_urlsafe(),
        import_map=import_map(),
        style=style_sheet(),
        chart_library=Markup(chart_library()),
    )
    start = utf8(text)
    return start + _data(runs, size - len(start) - len(_END)) + _END


def _elements(data: dict[str, Json]) -> bytes:
    return "".join(_DATA.format(key, json_text(each)) for key, each in data.items()).encode()


def _data(runs: Sequence[RunView], size: int) -> bytes:
    """The pictures go first, within their share. The series get all that those leave."""
    data = {key: each for run in runs for key, each in run.data.items()}
    tables = [each for run in runs for each in run.series.tables]
    needs = [each.size for each in tables]
    size -= len(_elements(data)) - sum(needs)
    for_series = min(sum(needs), int(_SHARE_OF_SERIES * size))
    fill_galleries([each for run in runs for each in run.galleries], size - for_series)
    pictures = _elements({each.key: each.data() for run in runs for each in run.pictures})
    for table, share in zip(tables, fair_shares(needs, size - len(pictures)), strict=True):
        table.shrink_to(share)
    return pictures + _elements(data)
