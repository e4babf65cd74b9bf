"""What each pass makes of a small module. `make snapshots` rewrites the expected texts.

The inputs are assembly, so that no compiler's version shows in a snapshot. Most snapshots have only
the sites, the shader's own function and those that it calls. The code around them is much alike for
all passes, so only one case of immediate records and one of deferred reports have the whole module.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest
from instrumenting import disassemble, instrument
from running import execute, require_valid

from gpusonde.events.site_kinds import CHECK_KINDS, INF, NAN
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Inspection, Watch
from gpusonde.passes.watches.condition import parse_condition

INPUTS = Path(__file__).with_name("inputs")
SNAPSHOTS = Path(__file__).with_name("snapshots")
BALLOTS = frozenset(["ballots in compute"])
SQRT_ORDINAL = 39  # in buffer.spvasm


class Case(NamedTuple):
    input: str
    inspection: Inspection
    filters: Filters = Filters()
    is_whole: bool = False


def check(name):
    return Inspection(traps=(CHECK_KINDS[name],))


CASES = {
    "printf": Case("printing", Inspection(), Filters(only=((1, 2),), limit=5), is_whole=True),
    "watch": Case("buffer", Inspection((Watch("a.comp", 1),), when=parse_condition("root > 2"))),
    "watch_instruction": Case("buffer", Inspection((Watch("a.comp", 0, (), SQRT_ORDINAL),))),
    "nan_inf": Case("buffer", Inspection(traps=(NAN, INF))),
    "digest": Case("buffer", Inspection(digests=True)),
    "arithmetic": Case("buffer", check("arithmetic"), is_whole=True),
    "bounds": Case("buffer", check("bounds")),
    "bounds_alignment": Case("address", check("bounds")),
    "barrier": Case("workgroup", check("barrier")),
    "hazards": Case("buffer", check("hazards")),
    "loops": Case("workgroup", check("loops")),
    "precision": Case("halves", check("precision")),
    "races": Case("workgroup", check("races")),
    "races_on_buffers": Case("buffer", check("races")),
    "subgroups": Case("shuffle", replace(check("subgroups"), features=BALLOTS)),
    "uninit": Case("workgroup", check("uninit")),
    "uninit_buffer": Case("buffer", check("uninit")),
}


def assembled(name):
    source = INPUTS / f"{name}.spvasm"
    done = execute("spirv-as", "--target-env", "vulkan1.2", source, "-o", "input.spv")
    assert done.status == 0, done.stderr
    return Path("input.spv").read_bytes()


def main_and_its_callees(text):
    functions = re.finditer(r"(?ms)^(%\w+) = OpFunction .*?^OpFunctionEnd\n", text)
    bodies = {each[1]: each[0] for each in functions}
    reached = ["%main"]
    for name in reached:
        for callee in re.findall(r"OpFunctionCall %\w+ (%\w+)", bodies[name]):
            if callee not in reached:
                reached.append(callee)
    return "\n".join(bodies[name] for name in reached)


def renumbered(text):
    """Returns the text with its ids in order of appearance, which hides how they were allotted."""
    numbers = {}

    def number(match):
        return str(numbers.setdefault(match[0], len(numbers) + 1))

    return re.sub(r"(?:(?<=%)|(?<=_struct_))\d+", number, text)


def snapshot_of(code, sites, is_whole):
    listed = "".join(f'; {each.kind.name} at {each.location}: "{each.format}"\n' for each in sites)
    text = disassemble(code, "--no-header", "--no-indent")
    return f"{listed}\n{renumbered(text if is_whole else main_and_its_callees(text))}"


@pytest.mark.parametrize("name", CASES)
def test_a_pass_makes_a_valid_module_that_matches_its_snapshot(name, request):
    case = CASES[name]
    made, sites = instrument(assembled(case.input), case.inspection, case.filters)
    require_valid(made.code, "vulkan1.2")
    text, stored = snapshot_of(made.code, sites, case.is_whole), SNAPSHOTS / f"{name}.txt"
    if request.config.getoption("--update-snapshots"):
        stored.write_text(text)
    assert text == stored.read_text(), "if the change is meant, run make snapshots"


def test_every_check_has_a_case_and_every_snapshot_is_used():
    assert CHECK_KINDS.keys() <= CASES.keys()
    assert {each.stem for each in SNAPSHOTS.iterdir()} == CASES.keys()
