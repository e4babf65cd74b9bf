"""`gpusonde doctor --full` passes on a sound driver, and each of its cases can fail."""

import math
import os
import pickle
import re
import time
from array import array
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from running import VALIDATION, cli, faults, oldest_vulkan, require_valid

from gpusonde.cli.commands import doctor
from gpusonde.doctor.conformance import report
from gpusonde.doctor.conformance.bench import Bench
from gpusonde.doctor.conformance.cases import CASES
from gpusonde.doctor.conformance.report import Outcome, run_case, without_paths
from gpusonde.doctor.shader_builder import ShaderBuilder
from gpusonde.events import codes
from gpusonde.runtimes.vulkan.codes import WORK_UNFINISHED

pytestmark = pytest.mark.driver_independent


@cache
def device():
    return doctor._devices()[0]


def try_case(name, bench_class=Bench, seconds=120, **facts):
    bench = bench_class(0, replace(device(), **facts), Path.cwd(), time.monotonic() + seconds)
    return run_case(CASES[name], bench)


def use(monkeypatch, environment):
    device()
    for name, value in environment.items():
        monkeypatch.setenv(name, value)


def rows(result):
    found = re.findall(r"(?m)^  (.+?)  +(passed|FAILED|not offered)  +(.+)", result.stdout)
    return {name: (outcome, details) for name, outcome, details in found}


@pytest.mark.newer_vulkan
def test_the_block_names_the_system_and_each_case_and_no_path(tmp_path):
    result = cli("doctor", "--full", env={"VK_PRIVATE": str(tmp_path)})
    assert result.status == 0, result.stdout
    assert list(rows(result)) == list(CASES)
    for name in ("flood", "sharing: copy", "kill", "trap: a NaN", "trap: clean", "launch numbers"):
        assert rows(result)[name][0] == "passed"
    assert {row[0] for name, row in rows(result).items() if name.startswith("check:")} == {"passed"}
    for name in ("planted bugs", "trap: made NaNs", "stage: vertex", "stage: fragment", "bindings"):
        assert rows(result)[name][0] == "passed"
    for name in ("flood", "flood: NaNs"):
        assert re.search(r"at [\d.,]+ million a second", rows(result)[name][1])
    assert device().driver
    for fact in ("gpusonde 0.", os.uname().release, device().name, device().driver, "VK_PRIVATE"):
        assert fact in result.stdout
    assert not re.search(r"\s/\w", result.stdout)
    assert re.fullmatch(
        r"\d+ passed, 0 failed, \d+ not offered, 0 out of time, in \d+ s", result.lines[-1]
    )


def test_every_case_fails_on_a_driver_that_runs_nothing():
    result = cli("doctor", "--full", env=faults("fail-submit"))
    assert (result.status, list(rows(result))) == (1, list(CASES))
    for name, (outcome, details) in rows(result).items():
        # The fault is a layer's, and a proof runs without layers.
        if name != "planted bugs" and not details.startswith("the driver lacks shader"):
            assert outcome == "FAILED"
            assert "vkQueueSubmit returned VK_ERROR_OUT_OF_DEVICE_MEMORY" in details


@pytest.mark.parametrize(
    "name", ["formats: bool, 32-bit", "sharing: dma-buf", "kill", "trap: clean", "launch numbers"]
)
def test_a_program_that_runs_well_unobserved_fails(name, monkeypatch):
    use(monkeypatch, faults("refuse-instrumented"))
    outcome, details = try_case(name)
    assert (outcome, "refused an instrumented shader" in details) == (Outcome.FAILED, True)


@pytest.mark.parametrize(
    "name", [name for name in CASES if not name.startswith(("sharing", "planted"))]
)
def test_the_shaders_and_the_program_are_valid(name, monkeypatch):
    use(monkeypatch, {"VK_INSTANCE_LAYERS": VALIDATION, "PYTHONUNBUFFERED": "1"})
    outcome, details = try_case(name)
    if outcome == Outcome.NOT_OFFERED:
        pytest.skip(details)
    assert outcome == Outcome.PASSED, details
    folders = list(Path().iterdir())
    assert folders
    for folder in folders:
        assert "VUID" not in (folder / "output").read_text()
        job = pickle.loads((folder / "job").read_bytes())
        launches = [launch for submit in job.submits for launch in submit]
        for code in {code for e in launches for code in (e.shader, e.fragment_shader) if code}:
            require_valid(code, oldest_vulkan(code))


def test_a_way_that_the_layer_left_is_not_offered(monkeypatch):
    use(monkeypatch, faults("refuse-import"))
    outcome, details = try_case("sharing: import")
    assert outcome == Outcome.NOT_OFFERED
    assert re.search("no ring by importing host memory: VK_.*fell back to", details)


def test_a_dma_buf_is_tried_where_it_is_offered(monkeypatch):
    if try_case("sharing: import")[0] == Outcome.NOT_OFFERED:
        pytest.skip("the fault layer makes its dma-buf from an import")
    use(monkeypatch, faults("dma-buf"))
    assert try_case("sharing: dma-buf")[0] == Outcome.PASSED


def test_what_a_device_lacks_is_not_offered():
    assert try_case("formats: half", features=[]) == (
        Outcome.NOT_OFFERED,
        "the driver lacks shaderFloat16",
    )
    assert try_case("timing", has_timestamps=False)[0] == Outcome.NOT_OFFERED


def test_a_run_in_which_nothing_passed_is_no_success():
    lines = []
    assert not report.run_conformance([replace(device(), compute_family=None)], lines.append)
    assert lines[-1].startswith(f"0 passed, 0 failed, {len(CASES)} not offered")


def test_a_stuck_driver_is_stopped(monkeypatch):
    use(monkeypatch, faults("slow-pipeline"))
    assert try_case("flood", seconds=2)[0] == Outcome.OUT_OF_TIME
    monkeypatch.setattr("gpusonde.doctor.conformance.bench._SECONDS_FOR_A_RUN", 3)
    assert try_case("flood") == (Outcome.FAILED, "it was stopped after 3 s")


def test_a_run_that_is_out_of_time_is_no_success(monkeypatch):
    monkeypatch.setattr(report, "_SECONDS_FOR_ALL_CASES", 0)
    monkeypatch.setattr(report, "CASES", {"idle": lambda bench: "", "flood": CASES["flood"]})
    lines = []
    assert not report.run_conformance([device()], lines.append)
    assert lines[-1].startswith("1 passed, 0 failed, 0 not offered, 1 out of time")


def twice(printf, shader, text, *values):
    printf(shader, text, *values)
    printf(shader, text, *values)


def with_last_word_wrong(printf, shader, text, *values):
    printf(shader, text, *values[:-1], 7)


@pytest.mark.parametrize(
    ("name", "misprint", "phrase"),
    [
        ("formats: bool, 32-bit", twice, "arrived 128 times"),
        ("formats: bool, 32-bit", with_last_word_wrong, "wrong text"),
        ("flood", twice, "are repeated"),
        ("flood", with_last_word_wrong, "are torn"),
        ("kill", with_last_word_wrong, "are torn"),
        ("launch numbers", twice, "1024 messages arrived"),
        ("launch numbers", with_last_word_wrong, "is given to"),
    ],
)
def test_a_device_that_prints_wrongly_fails(name, misprint, phrase, monkeypatch):
    printf = ShaderBuilder.printf
    monkeypatch.setattr(ShaderBuilder, "printf", lambda *given: misprint(printf, *given))
    outcome, details = try_case(name)
    assert (outcome, phrase in details) == (Outcome.FAILED, True), details


def unchanged(value):
    return value


def without_first_submit(job):
    return replace(job, submits=job.submits[1:])


def with_an_earlier_launch(job):
    return replace(job, submits=[[replace(job.submits[0][0], groups=0)], *job.submits])


def with_launches_reversed(job):
    return replace(job, submits=[each[::-1] for each in job.submits])


def filled_with(value):
    return lambda job: replace(job, buffer=array("f", [value]).tobytes() * (len(job.buffer) // 4))


def with_more_room(job):
    return replace(job, buffer=job.buffer + bytes(4))


def without_notice(code):
    return lambda seen: replace(seen, notices=[each for each in seen.notices if each.code != code])


def with_results(value):
    return lambda seen: replace(seen, result=filled_with(value)(seen.result))


def with_instant_waits(seen):
    waits = [1 for _ in seen.result.submit_nanoseconds]
    return replace(seen, result=replace(seen.result, submit_nanoseconds=waits))


def with_loops_swapped(job):
    counts = [1, 20_000, 1, 20_000, 20_000]
    pairs = zip(job.submits, counts, strict=True)
    return replace(job, submits=[[replace(each, argument=count)] for [each], count in pairs])


@pytest.mark.parametrize(
    ("name", "change_job", "change_seen", "phrase"),
    [
        ("flood", without_first_submit, unchanged, "is not the 262,144 written"),
        ("sharing: copy", without_first_submit, unchanged, "is not the 262,144 written"),
        ("kill", without_first_submit, without_notice(codes.RING_UNCOPIED), "131,072 of 196,608"),
        ("kill", unchanged, without_notice(WORK_UNFINISHED), "is not reported"),
        ("trap: a NaN", filled_with(1), unchanged, "the verdict is clean"),
        ("trap: a NaN", with_an_earlier_launch, unchanged, "(5, 'culprit', 4, 1, 2)"),
        ("trap: made NaNs", unchanged, with_results(1), "made a NaN of [], and"),
        ("flood: NaNs", without_first_submit, unchanged, "196,608 NaNs are counted"),
        ("stage: vertex", filled_with(1), unchanged, "the NaN is given to []"),
        ("stage: fragment", unchanged, with_results(1), "results are wrong"),
        ("trap: clean", filled_with(math.nan), unchanged, "the nan verdict is found"),
        ("trap: clean", filled_with(1), unchanged, "results are wrong"),
        ("check: bugs", with_more_room, unchanged, "bounds found nothing"),
        ("check: unwritten", with_more_room, unchanged, "uninit names [61, 62, 63]"),
        ("check: unwritten", filled_with(1), unchanged, "results are wrong"),
        ("check: clean", with_more_room, unchanged, "results are wrong"),
        ("check: findings", with_launches_reversed, unchanged, "the findings are"),
        ("digests", filled_with(1), unchanged, "results are wrong"),
        ("digests", with_an_earlier_launch, unchanged, "launch 1 has no digest"),
        ("digests", with_launches_reversed, unchanged, "the digest of launch 1 has"),
        ("bindings", filled_with(1), unchanged, "results at an offset are wrong"),
        ("bindings", with_launches_reversed, unchanged, "the bindings are"),
        ("timing", unchanged, with_instant_waits, "within a wait of"),
        ("timing", with_loops_swapped, unchanged, "a long loop took"),
    ],
)
def test_a_silent_fault_fails(name, change_job, change_seen, phrase):
    class FaultyBench(Bench):
        def observe(self, job, *options, **keywords):
            return change_seen(super().observe(change_job(job), *options, **keywords))

    outcome, details = try_case(name, FaultyBench)
    assert (outcome, phrase in details) == (Outcome.FAILED, True), details


def test_paths_are_left_out(monkeypatch):
    monkeypatch.setenv("HOME", "/srv/a name")
    text = "cannot open /srv/a name/lib/x.so: see '/tmp/other/y', inf / inf, 31/32"
    assert without_paths(text) == "cannot open <path>: see '<path>', inf / inf, 31/32"
