"""What the commands that compare results share."""

import click

from gpusonde.cli.bundles import Decorator, stacked
from gpusonde.errors import OWN_FAILURE

STATUSES = {"same": 0, "different": 1, "incomplete": OWN_FAILURE}

tolerance_options = stacked(
    click.option(
        "--rtol",
        type=float,
        metavar="X",
        help="Let floats differ by this share of their size, such as 1e-4.",
    ),
    click.option("--atol", type=float, metavar="X", help="Let floats differ by this much."),
)


def on_option(default: str) -> Decorator:
    return click.option(
        "--on",
        metavar="DEVICE",
        help=f"A part of a device's or a driver's name, or a driver's manifest. {default}",
    )
