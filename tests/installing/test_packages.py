"""Each way to install, in a new environment outside the checkout. See `make test-install`."""

import os
import re
import sys
from pathlib import Path

import pytest
from building import TESTS, compile_source
from running import execute

ROOT = TESTS.parent
BLUR = ROOT / "examples" / "blur"

pytestmark = pytest.mark.timeout(900)


def built(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path


def installed(source, **env):
    """Returns a function that runs a program of the new environment."""
    assert execute(sys.executable, "-m", "venv", "--without-pip", "new").status == 0
    # pip must not reuse a wheel that it built from the same sdist with or without a compiler.
    pip = [sys.executable, "-m", "pip", "--python", "new/bin/python", "install", "--no-compile"]
    result = execute(*pip, "--no-cache-dir", source, env=env, timeout=800)
    assert result.status == 0, result.stderr
    return lambda name, *arguments: execute(Path("new/bin", name).absolute(), *arguments)


def blur_shader():
    return compile_source("blur.comp", (BLUR / "blur.comp").read_text())


@pytest.mark.parametrize("way", ["wheel", "sdist", "git"])
def test_the_main_job_and_doctor(way):
    run = installed(
        {"wheel": built("*.whl"), "sdist": built("*.gz"), "git": f"git+{ROOT.as_uri()}"}[way]
    )
    execute("cc", BLUR / "blur.c", "-lvulkan", "-o", "blur")
    result = run("gpusonde", "run", "-o", "trace", "--", "./blur", blur_shader())
    assert "blur.comp:14 [3,0,0] i=3 x=1.500000" in result.lines
    assert sum(row[1] for row in result.rows) == 2048
    assert "works: 4 of 4" in run("gpusonde", "doctor").stdout
    assert run("gpusonde", "report", "trace", "-o", "page.html").status == 0
    include = Path(run("gpusonde", "--include-dir").stdout.strip())
    assert include.is_relative_to(os.path.realpath("new"))
    assert (include / "gpusonde.h").read_text() == (ROOT / "firmware/gpusonde.h").read_text()
    assert (include.parent / "py.typed").exists()


def test_with_no_compiler_all_but_run_works():
    run = installed(built("*.gz"), CC="no-such-compiler")
    stored = TESTS / "traces" / "firmware-1"
    for arguments in (
        ["instrument", blur_shader(), "-o", "out.spv"],
        ["import", stored / "capture.bin", "--elf", stored / "app.elf", "-o", "trace"],
        ["report", "trace", "-o", "page.html"],
        ["memory", "trace"],
    ):
        assert run("gpusonde", *arguments).status == 0
    Path("dump").write_bytes(bytes(64))
    assert run("gpusonde", "decode", "dump", "--shader", blur_shader()).status == 0
    for arguments in (["run", "true"], ["doctor"]):
        assert run("gpusonde", *arguments).is_refusal("no C compiler")


def test_the_wheel_is_manylinux_and_its_probes_export_only_their_entry_points():
    wheel = built("*.whl")
    shown = execute(sys.executable, "-m", "auditwheel", "show", wheel).stdout
    assert re.search(r'platform\s+tag:\s+"(manylinux\w+)"', shown)[1] in wheel.name
    execute(sys.executable, "-m", "zipfile", "-e", wheel, ".")
    assert {
        each.name: execute("nm", "-D", "--defined-only", "--format=just-symbols", each).lines
        for each in Path().rglob("*.so*")
    } == {
        "libgpusonde_vulkan.so": ["vkNegotiateLoaderLayerInterfaceVersion"],
        "libgpusonde_level_zero.so": [
            "__gmon_start__",
            "getenv",
            "gpusonde_level_zero_attach",
            "gpusonde_level_zero_expect_layer",
        ],
        "libgpusonde_openmp.so": ["ompt_start_tool"],
    }
