"""Runs what the docs show, a page at a time, in a folder where ./app and ./blur are the example."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from boards import LOG
from building import compile_source, compute
from doc_blocks import PAGES, ROOT, blocks, succeeds
from running import cli, execute, run_compute

pytestmark = pytest.mark.driver_independent

SAVED_AS = {"c": "app.c", "ini": "pytest.ini"}


def prepare(page):
    Path("examples").symlink_to(ROOT / "examples")
    blur = ROOT / "examples" / "blur"
    shutil.copy(compile_source("blur.comp", (blur / "blur.comp").read_text()), "blur.spv")
    assert (
        execute("cc", "-g", "-Wall", "-Werror", blur / "blur.c", "-lvulkan", "-o", "blur").status
        == 0
    )
    Path("app").symlink_to("blur")
    Path("renode.log").write_text(LOG.replace("6900B freed / 100B", "7000B freed / 0B"))
    if page == "standalone.md":
        cli("instrument", "blur.spv", "-o", "bound.spv")
        run_compute("bound.spv", records="dump.bin")


def steady(line):
    """Without what differs between runs, compilers and machines."""
    line = re.sub(r"shader-[0-9a-f]{8}(#\d+|\.glsl:\d+)?|^ +> +\d+|\b_\d+", "", line)
    return re.sub(r"0x[0-9a-f]+|[\d.]+ ms|statistics: .*", "", line)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if {"sh", "console", "python"} & dict(blocks(page)).keys()]
)
def test_the_commands_and_code_work_and_print_what_is_shown(page):
    prepare(page)
    for language, text in blocks(page):
        if language in SAVED_AS:
            Path(SAVED_AS[language]).write_text(text)
    for language, text in blocks(page):
        if language == "sh":
            succeeds("bash", "-eo", "pipefail", "-c", text)
        elif language == "python":
            Path("shown.py").write_text(text)
            succeeds(sys.executable, *["-m", "pytest"] * ("def test_" in text), "shown.py")
        elif language == "console":
            for step in re.split(r"(?m)^\$ ", text.replace("\\\n", ""))[1:]:
                command, *shown = step.splitlines()
                assert set(map(steady, shown)) <= set(map(steady, succeeds("bash", "-c", command)))


def test_the_row_and_the_file_that_the_architecture_shows_are_a_whole_check():
    row, file = (text for language, text in blocks("architecture.md") if language == "py")
    package = shutil.copytree(ROOT / "src" / "gpusonde", Path("copy", "gpusonde").absolute())
    kinds = package / "events" / "site_kinds.py"
    kinds.write_text(re.sub(r"(?m)^(?=LOOPS = )", row, kinds.read_text()))
    (package / "passes" / "checks" / "wraps.py").write_text(file)

    def checked(body, status):
        environment = {"PYTHONPATH": str(package.parent)}
        return run_compute(compute(body), "--fail-on", "wraps", status=status, env=environment)

    assert checked("data[0] = i - 3;", 1).findings == ["test.comp:1 [0,0,0] 0 - 3 wraps"]
    assert "not looked at: products" in checked("data[0] = 3 - i * i;", 0).stderr
    assert "only 32-bit unsigned scalars" in checked("data[0] = int(i) - 3;", 125).stderr
