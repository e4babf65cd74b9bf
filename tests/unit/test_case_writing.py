"""Writing a case loses neither an earlier case nor a file of the user's."""

import errno
import os
import resource
from pathlib import Path

import numpy as np
import pytest
from written_cases import case_of, code_of, copy_of_stored_case

from gpusonde.cases.folder import require_usable
from gpusonde.cases.writing import write_case
from gpusonde.errors import Error

NEW_FILES = {"case.json", "shader.spv", "shader.comp", "buffer-0.before.npy", "buffer-0.after.npy"}


def new_case(words=4):
    code = code_of("layout(binding = 0) buffer B { uint data[]; };", "data[i] = i;")
    return case_of(code, np.arange(words, dtype="u4"))


def files_in(folder):
    return {each.name: each.is_file() and each.read_bytes() for each in Path(folder).iterdir()}


def test_only_the_files_of_the_earlier_case_are_replaced():
    folder = copy_of_stored_case()
    Path("outside").write_text("mine")
    (folder / "shader.comp").unlink()
    (folder / "shader.comp").symlink_to("../outside")
    users = {"fixed.comp", "buffer-0.npy", "buffer-0.before.npy.bak", ".case.json"}
    for name in users:
        (folder / name).write_text("mine")
    (folder / "buffer-9.after.npy").mkdir()
    require_usable(folder, force=True)
    write_case(new_case(), folder)
    assert files_in(folder).keys() == {*NEW_FILES, *users, "buffer-9.after.npy"}
    assert Path("outside").read_text() == "mine"


def test_a_case_is_replaced_only_by_force():
    with pytest.raises(Error, match="already holds a case; --force"):
        require_usable(copy_of_stored_case(), force=False)


@pytest.mark.parametrize("name", ["shader.comp", "case.json", "notes"])
@pytest.mark.parametrize("make", [Path.touch, os.mkfifo])
def test_a_folder_of_the_users_is_never_replaced(name, make):
    folder = Path("mine")
    folder.mkdir()
    make(folder / name)
    with pytest.raises(Error, match="not even --force"):
        require_usable(folder, force=True)
    # The program may have made it during the run.
    with pytest.raises(Error, match="not even --force"):
        write_case(new_case(), folder)
    assert list(files_in(folder)) == [name]


def test_the_check_before_the_run_changes_nothing():
    require_usable(Path("a/b/case"), force=False)
    assert not files_in(".")
    Path("file").touch()
    with pytest.raises(Error, match="cannot write a case to file/case: Not a directory"):
        require_usable(Path("file/case"), force=False)


@pytest.mark.parametrize("room", [100, 30_000, 40_100])
def test_a_full_disk_loses_no_earlier_case(room):
    folder, contents = copy_of_stored_case(), new_case(words=10_000)
    earlier, limits = files_in(folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    for each in (folder, Path("new")):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(Error) as caught:
                write_case(contents, each)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert str(caught.value) == f"cannot write the case to {each}: File too large"
    assert files_in(folder) == earlier
    assert not Path("new").exists()


@pytest.mark.parametrize("failing", [1, 8, 15, 19])
def test_a_failure_while_the_files_are_moved_loses_no_earlier_case(failing, monkeypatch):
    folder, contents, rename, calls = copy_of_stored_case(), new_case(), Path.rename, []
    earlier = files_in(folder)

    def failing_rename(source, target):
        calls.append(source)
        if len(calls) == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing_rename)
    with pytest.raises(Error, match="No space left on device"):
        write_case(contents, folder)
    assert files_in(folder) == earlier
