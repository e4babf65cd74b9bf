"""The variables that gpusonde reads, and those that it sets for the program."""

import os
import re
from pathlib import Path

import pytest
from building import compute
from running import cli, command

PRINTS = 'debugPrintfEXT("i=%u", i);'


def program_with(body, **settings):
    return command("compute", shader=compute(body, size=4), **settings)


@pytest.mark.parametrize(
    ("env", "options", "shown"),
    [
        ({"LIBOMPTARGET_DEBUG": "Sync"}, [], "Sync"),
        ({"LIBOMPTARGET_DEBUG": "Sync", "GPUSONDE_DEBUG": "Alloc"}, [], "Alloc"),
        ({"GPUSONDE_DEBUG": "Alloc"}, ["--log", "Kernel"], "Kernel"),
    ],
)
def test_the_variables_that_choose_the_log(env, options, shown):
    result = cli("run", *options, "--", *program_with(PRINTS), env=env)
    assert set(re.findall(r"\[(Sync|Alloc|Kernel)\]", result.stderr)) == {shown}


@pytest.mark.parametrize("way", ["import", "dma-buf", "copy"])
def test_the_variable_that_chooses_how_the_ring_is_shared(way):
    result = cli("run", "--log", "Tool", "--", *program_with(PRINTS), env={"GPUSONDE_SHARING": way})
    assert len(result.lines) == 4
    # A driver may refuse the other two, and then the next way is tried.
    if way == "copy":
        assert any("copy" in line for line in result.log)


def test_the_variable_that_keeps_the_layer_out():
    result = cli("run", "--", "env", "GPUSONDE_VULKAN_OFF=1", *program_with(PRINTS))
    assert (result.status, result.lines, result.rows) == (0, [], [])


def test_the_variables_that_a_launcher_must_pass_on():
    appended = ["XDG_DATA_DIRS", "OMP_TOOL_LIBRARIES", "VK_IMPLICIT_LAYER_PATH"]
    lines = cli("run", "--", "env", env=dict.fromkeys(appended, "/theirs")).lines
    seen = dict(line.split("=", 1) for line in lines if "=" in line)
    assert seen["GPUSONDE_SOCKET"] and seen["GPUSONDE_VULKAN"]
    for name in appended:
        assert seen[name].startswith("/theirs" + os.pathsep)


@pytest.mark.parametrize("name", ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"])
def test_the_variables_that_give_a_rank(name):
    assert cli("run", "-o", "trace.{rank}", "--", "true", env={name: "3"}).status == 0
    assert Path("trace.3").is_dir()
