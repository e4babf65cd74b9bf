"""Runs `gpusonde check`, and reads its answer."""

import re
from pathlib import Path

import numpy as np
from building import compute
from running import cli, command

FLOATS = "layout(binding = 0) buffer Floats { float v[]; };"


def program(body, *flags, values=(), size=1, declarations="", **settings):
    """Its buffer `v` begins with `values`, and `zero` is a float that no compiler can fold."""
    np.float32([0, *values]).tofile("input")
    code = compute(
        f"float zero = v[0]; {body}", *flags, size=size, declarations=FLOATS + declarations
    )
    return command("compute", shader=code, **{"in": "input"}, **settings)


def check(program_command, *options, status=1, **settings):
    result = cli("check", *options, "--", *program_command, **settings)
    assert result.status == status, result.stderr
    return result


def headlines(text):
    """Each finding's place and message."""
    return re.findall(r"^(\S+): error: (.*) \[\w+\]$", text, re.MULTILINE)


def suppressing(*entries, name="known.toml"):
    """Writes each entry's lines to a file, with a reason. Returns the options that read it."""
    Path(name).write_text("".join(f'[[suppress]]\n{e}\nreason = "known"\n' for e in entries))
    return "--suppress", name
