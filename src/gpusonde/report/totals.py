"""The memory table at the end of a run. Its rows are in IREE's format, which scripts parse."""

from collections.abc import Iterable, Sequence

from gpusonde.events.accounting import Account, Totals
from gpusonde.events.origins import LOCALITIES
from gpusonde.text import counted, one_line


def totals_text(account: Account, rank: int | None = None) -> str:
    device = account.device
    facts = [one_line(device.name), *[f"process {device.process}"] * bool(device.process)]
    facts += [f"rank {rank}"] * (rank is not None)
    title = f"{device.component} device {device.number} memory statistics: {', '.join(facts)}"
    return _table(title, account.rows)


def sum_text(accounts: Sequence[Account]) -> str:
    rows = [
        Totals(
            sum(account.rows[local].peak for account in accounts),
            sum(account.rows[local].allocated for account in accounts),
            sum(account.rows[local].freed for account in accounts),
        )
        for local in (False, True)
    ]
    devices = counted(len(accounts), "device")
    return _table(f"memory statistics of {devices}; a peak is the sum of theirs", rows)


def _table(title: str, rows: Iterable[Totals]) -> str:
    return f"[[ {title} ]]\n" + "".join(
        f"{name:>12}: {row.peak:12}B peak / {row.allocated:12}B allocated / "
        f"{row.freed:12}B freed / {row.live:12}B live\n"
        for name, row in zip(LOCALITIES, rows, strict=True)
    )
