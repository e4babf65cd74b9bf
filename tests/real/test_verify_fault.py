"""A wrong result that a driver gives in one kernel of llama.cpp is named. See `make real`."""

import shlex
from pathlib import Path

import llama
import pytest
from limits import run_limited
from running import GPUSONDE, faults

import gpusonde

pytestmark = pytest.mark.timeout(3600)
# It multiplies, and no other kernel is made from its module.
KERNEL = "rms_norm*"


def test_verify_names_the_kernel_with_wrong_products():
    command = llama.command(tokens=1)
    cut = run_limited(GPUSONDE, "cut", "--kernel", KERNEL, "--", *command, env=llama.ENVIRONMENT)
    assert cut.status == 0, cut.stderr
    case, size = gpusonde.open_case("case"), Path("case/shader.spv").stat().st_size
    # The fault is the program's alone, and the reference gets the layer without it.
    program = ["env", f"FAULTS=wrong-products={size}", *command]
    result = run_limited(GPUSONDE, "verify", "--", *program, env=llama.ENVIRONMENT | faults())
    assert result.status == 1, result.stdout + result.stderr
    # The program's own output comes first.
    lines = result.stdout[result.stdout.index("different: ") :].splitlines()
    assert lines[0].startswith("different: 1 of "), result.stdout
    [named] = [line for line in lines if ", launch " in line]
    assert named.startswith(f"{case.kernel}, launch {case.launch}")
    assert run_limited(GPUSONDE, *shlex.split(lines[-2])[1:]).status == 1
