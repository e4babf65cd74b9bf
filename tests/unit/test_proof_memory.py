"""What is remembered of proofs, and the surroundings in which they run."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from gpusonde.collector.proofs import memory
from gpusonde.collector.proofs.environments import surroundings_to_try
from gpusonde.collector.proofs.memory import recall, remember
from gpusonde.collector.proofs.target import Identity, Surroundings, Target

GPU = Identity("gpu", "radv Mesa 25.0", 0x1002, 0x744C, 3, 25, False, "aa", "bb", "cc")
TARGET = Target(GPU, Surroundings(), first_sharing=0)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUSONDE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "proofs"


def test_results_add_up_and_newer_ones_win():
    remember(TARGET, {"nan": False, "inf": True})
    remember(TARGET, {"nan": True, "races": False})
    assert recall(TARGET) == {"nan": True, "inf": True, "races": False}


def test_only_what_bears_on_the_result_needs_another_proof():
    remember(TARGET, {"nan": True})
    assert recall(replace(TARGET, surroundings=Surroundings({"TERM": "xterm"}, "/tmp")))
    for other in (
        replace(TARGET, identity=replace(GPU, driver_version=26)),
        replace(TARGET, identity=replace(GPU, device_uuid="dd")),
        replace(TARGET, identity=replace(GPU, compiler_uuid="dd")),
        replace(TARGET, surroundings=Surroundings({"RADV_DEBUG": "llvm"})),
        replace(TARGET, first_sharing=1),
    ):
        assert recall(other) == {}


def test_an_upgrade_needs_another_proof(tmp_path, monkeypatch):
    source = tmp_path / "package" / "passes" / "check.py"
    source.parent.mkdir(parents=True)
    source.write_text("old")
    monkeypatch.setattr(memory, "_PACKAGE", tmp_path / "package")
    monkeypatch.setattr(memory, "_own_code", memory._own_code.__wrapped__)
    remember(TARGET, {"nan": True})
    assert recall(TARGET)
    source.write_text("newer")
    assert recall(TARGET) == {}


@pytest.mark.parametrize(
    "damage", [b"", b'{"nan": tr', b"[1]", b'{"nan": 1}', b"\xff", b"[" * 9999, None]
)
def test_damage_is_only_a_miss(damage, cache):
    remember(TARGET, {"nan": True})
    (file,) = cache.iterdir()
    file.unlink()
    if damage is None:
        os.mkfifo(file)
    else:
        file.write_bytes(damage)
    assert recall(TARGET) == {}
    remember(TARGET, {"inf": True})
    assert recall(TARGET) == {"inf": True}


def test_a_folder_that_cannot_be_made_is_only_a_miss(cache):
    cache.parent.write_text("a file")
    remember(TARGET, {"nan": True})
    assert recall(TARGET) == {}


def test_no_reader_sees_a_file_that_is_being_written(cache):
    def write_and_read(_):
        remember(TARGET, {"nan": True})
        return recall(TARGET)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write_and_read, range(100))) == [{"nan": True}] * 100
    assert len(list(cache.iterdir())) == 1


def test_old_files_are_removed(cache, monkeypatch):
    monkeypatch.setattr(memory, "_MOST_FILES", 1)
    remember(replace(TARGET, first_sharing=1), {"nan": True})
    os.utime(next(cache.iterdir()), (0, 0))
    remember(TARGET, {"nan": True})
    assert (len(list(cache.iterdir())), recall(TARGET)) == (1, {"nan": True})


@pytest.mark.parametrize(("xdg", "folder"), [("{}/xdg", "xdg"), ("relative", "home/.cache")])
def test_the_default_folder(xdg, folder, tmp_path, monkeypatch):
    monkeypatch.delenv("GPUSONDE_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", xdg.format(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    remember(TARGET, {"nan": True})
    assert [each.parent for each in Path().rglob("*.proof")] == [Path(folder, "gpusonde/proofs")]


def test_a_device_is_known_by_its_uuids_and_its_driver():
    assert GPU.is_found_in(replace(GPU, vendor_id=1, name="disguised", compiler_uuid="dd"))
    for change in ({"device_uuid": "dd"}, {"driver_version": 26}, {"driver": "radv Mesa git"}):
        assert not GPU.is_found_in(replace(GPU, **change))
    old = replace(GPU, device_uuid="00", driver_uuid="00", driver="")
    assert old.is_found_in(GPU) and not old.is_found_in(replace(GPU, device_id=1))


def test_a_preload_is_tried_only_after_the_driver_was_not_found_without():
    kept = {"VK_DRIVER_FILES": "a.json", "RADV_DEBUG": "llvm", "LD_LIBRARY_PATH": "/theirs"}
    harmful = ["VK_INSTANCE_LAYERS", "GPUSONDE_SOCKET", "MESA_VK_TRACE", "PYTHONHOME"]
    given = kept | dict.fromkeys([*harmful, "LD_PRELOAD"], "/theirs")
    first, second, last = surroundings_to_try(Surroundings(given, "/", ("ld.so",)))
    assert first.environment.items() & given.items() == kept.items()
    assert second == replace(first, environment=first.environment | {"LD_PRELOAD": "/theirs"})
    assert (last.launcher, "/theirs" in last.environment.values()) == ((), False)
