"""The commands that take a finding one step further."""

from gpusonde.analysis.findings.fired_sites import FiredSite
from gpusonde.analysis.record import RunRecord
from gpusonde.events.firings import Firing
from gpusonde.events.site_kinds import ASSERT, BARRIER, BOUNDS, LOOPS, RACES
from gpusonde.shell import command_line
from gpusonde.wire.ring import Stage

_REPORTS = 100
# These options change what the program computes.
_CHANGING = ("--replace", "--subgroup-size")


def next_command(record: RunRecord, fired: FiredSite) -> str:
    """Empty if it is not known where the site fired. A hazard says all that there is to know."""
    if fired.shown is None or fired.hazard:
        return ""
    plan = record.coverage.plan_or_default
    options = _options(fired, plan.loop_limit)
    if plan.is_capture:
        keywords = (f"{name.replace('-', '_')}={value!r}" for name, value in options.items())
        return f"gpusonde.capture({', '.join(keywords)})"
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    return _on_program(record, ["run", *words])


def cut_command(record: RunRecord, fired: FiredSite) -> str:
    """Empty but for a dispatch. A hazard lies between two commands, and a case has only one."""
    if fired.shown is None or fired.hazard:
        return ""
    firing = fired.shown.firing
    launch, kernel = firing.origin.launch, record.kernels.get(firing.origin.kernel)
    if firing.stage != Stage.COMPUTE or not launch:
        return ""
    words = ["cut", "--launch", str(launch)]
    # Each process has a launch of that number.
    if kernel and any(each.process != kernel.process for each in record.kernels.values()):
        words += ["--kernel", kernel.name]
    return _on_program(record, [*words, "-o", f"case-{launch}"])


def _on_program(record: RunRecord, words: list[str]) -> str:
    plan = record.coverage.plan_or_default
    given = zip(plan.options[::2], plan.options[1::2], strict=False)
    changes = [word for option in given if option[0] in _CHANGING for word in option]
    # A capture knows only its interpreter's arguments.
    command = () if plan.is_capture else record.command
    line = command_line([*words, *changes, "--", *command])
    # A masked or shortened command would not run as it did. A shell refuses what stands for it.
    return line if command else f"{line} <your command>"


def _options(fired: FiredSite, loop_limit: int) -> dict[str, str]:
    assert fired.shown
    site, firing = fired.site, fired.shown.firing
    has_values = bool(fired.shown.text)
    options: dict[str, str] = {}
    if site.kind == BARRIER or (site.kind == RACES and has_values):
        # The question is which invocations took part, and not what one of them held.
        options |= {"check": site.kind.name, "limit": str(_REPORTS)}
    elif site.kind == ASSERT:
        # That shows the invocation's other prints.
        options["only"] = _invocation(firing)
    elif site.kind.judges_launches:
        options |= {"watch": site.watch_name, "limit": str(_REPORTS)}
    elif site.kind == LOOPS:
        # A loop's own instruction has no value to watch, but its line has.
        own = {"watch": site.watch_name} if site.line else {"loop-limit": str(loop_limit)}
        options |= {**own, "limit": str(_REPORTS)}
    else:
        # A watch of a line shows what the line assigns, and one of an instruction its operands.
        options["watch"] = site.watch_name if has_values else site.exact_name
        if site.kind == BOUNDS:
            # The check keeps the access from being made, which might lose the device.
            options["check"] = BOUNDS.name
    if firing.origin.launch:
        options["launch"] = str(firing.origin.launch)
    elif firing.origin.frame:
        options["frame"] = str(firing.origin.frame)
    if "watch" in options and not site.kind.judges_launches:
        options["only"] = _invocation(firing)
    return options


def _invocation(firing: Firing) -> str:
    return ",".join(map(str, firing.invocation))
