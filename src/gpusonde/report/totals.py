"""The memory table at the end of a run. Its rows are in IREE's format, which scripts parse."""

from gpusonde.events.accounting import Account
from gpusonde.events.origins import LOCALITIES
from gpusonde.text import one_line


def totals_text(account: Account) -> str:
    device = account.device
    lines = [
        f"[[ {device.component} device {device.number} memory statistics: "
        f"{one_line(device.name)}, process {device.process} ]]"
    ]
    lines += [
        f"{name:>12}: {row.peak:12}B peak / {row.allocated:12}B allocated / "
        f"{row.freed:12}B freed / {row.live:12}B live"
        for name, row in zip(LOCALITIES, account.rows, strict=True)
    ]
    return "\n".join(lines) + "\n"
