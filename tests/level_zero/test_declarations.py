"""What the probe declares for itself, against Level Zero's own headers."""

import re
from pathlib import Path

from running import execute
from stacks import NEW

from gpusonde.runtimes.level_zero.names import COMMANDS, RESULTS
from probes import build as probes

PROBE = probes.SOURCES / "level_zero"
OURS = (PROBE / "api.h").read_text()
THEIRS = re.sub(r"///.*", "", (NEW.headers / "level_zero" / "ze_api.h").read_text())
FUNCTIONS = {
    name: [each.split()[-1] for each in parameters.split(",")]
    for name, parameters in re.findall(r"ZE_APICALL\s+(ze\w+)\(([^)]*)\)", THEIRS)
}


def test_constants_and_layouts():
    constants = [name for name in re.findall(r"(\w+) = ", OURS) if f"ZE_{name} " in THEIRS]
    claims = [f"(long){name} == (long)ZE_{name}" for name in constants]
    for body, name in re.findall(r"typedef struct [^{]*\{(.*?)\n\} (\w+);", OURS, re.DOTALL):
        theirs = "ze" + re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name) + "_t"
        claims.append(f"sizeof({name}) == sizeof({theirs})")
        members = re.findall(r"(\w+)(?:\[\d+\])?[,;]", re.sub(r"\{.*\}", "", body, flags=re.DOTALL))
        for member in members:
            if "unused" not in member:
                claims.append(f"offsetof({name}, {member}) == offsetof({theirs}, {member})")
    assert len(claims) > 60
    includes = '#include <level_zero/ze_api.h>\n#include "api.h"\n'
    Path("claims.c").write_text(includes + "".join(f'_Static_assert({e}, "{e}");' for e in claims))
    result = execute("cc", "-fsyntax-only", f"-I{NEW.headers}", f"-I{PROBE}", "claims.c")
    assert result.status == 0, result.stderr


def test_results_have_their_names():
    declared = {
        int(value, 0): name for name, value in re.findall(r"(ZE_RESULT_\w+) = (\w+)", THEIRS)
    }
    del declared[0x7FFFFFFF]
    assert len(declared) > 40 and declared.items() <= RESULTS.items()


def test_every_command_that_launches_is_known():
    assert {name for name in FUNCTIONS if "AppendLaunch" in name} <= set(COMMANDS.values())


def test_each_signal_is_the_argument_that_the_hook_says():
    sources = "".join(each.read_text() for each in PROBE.glob("*.c"))
    sources = re.sub(r"APPEND\((\w+)\)", r'"zeCommandListAppend\1"', sources)
    signals = re.findall(r'\{"(ze\w+)",[^}]*\.signal = (\d+)\}', sources)
    named = [FUNCTIONS[name][int(index)] for name, index in signals if name in FUNCTIONS]
    assert len(named) > 15 and set(named) == {"hSignalEvent", "hEvent", "hFence"}
    # A command without a hook could overwrite a launch's times unseen.
    signalling = {
        name for name in FUNCTIONS if "Append" in name and "hSignalEvent" in FUNCTIONS[name]
    }
    assert signalling <= {name for name, _ in signals}
