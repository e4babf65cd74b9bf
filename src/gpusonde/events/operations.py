"""What a dumped store does to its element. The format of the dump's site names it."""

from gpusonde.events.sites import Site

LOAD = "load"
STORE = "store"
# An atomic that replaces the value. Each other atomic is named by its opcode, such as `IAdd`.
EXCHANGE = "exchange"
# A fragment's output, which tests and blending have yet to combine with the others of its pixel.
OUTPUT = "output"
# The first dumps did not say.
UNKNOWN = "="


def dump_format(operation: str) -> str:
    return f"[%_] {operation} %_"


def combines(operation: str) -> bool:
    """Whether it is an atomic whose operand is not the element's new value."""
    return operation not in (LOAD, STORE, EXCHANGE, OUTPUT, UNKNOWN)


def operation_of(site: Site) -> str:
    return site.format.removeprefix("[%_] ").removesuffix(" %_")
