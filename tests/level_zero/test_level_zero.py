"""Level Zero programs through the real loader, with its validation layer, on the null driver."""

import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest
from building import PROGRAMS, compute, offloading
from running import cli, command, execute, started
from stacks import NEW, OLD
from timelines import timeline

import gpusonde
from gpusonde.runtimes.runtime import PROBES
from gpusonde.wire.level_zero import LIBRARY, LOADER, TRACING_LAYER

SOURCE = (PROGRAMS / "level_zero.c").read_text().splitlines()


@pytest.fixture(params=[OLD, NEW], ids=lambda each: each.age)
def stack(request):
    return request.param


def line_of(comment):
    return next(n for n, text in enumerate(SOURCE, 1) if text.endswith(f"// {comment}"))


def run(stack, scenario, *options, status=0, env=None, **choices):
    env = stack.environment(**choices) | (env or {})
    result = cli("run", *options, "--", stack.program(), *scenario.split(), env=env)
    assert result.status == status, result.stderr + result.stdout
    return result


def plain(log):
    return [re.sub(r"0x\w+|\d+\.\d{3} ms", "_", line) for line in log]


def columns(table, *names):
    return list(zip(*(table[name].to_pylist() for name in names), strict=True))


def test_the_table_is_exact_with_no_flag_and_nothing_else_is_said(stack):
    result = run(stack, "memory")
    assert result.rows == [("HOST_LOCAL", 24, 24, 24, 0), ("DEVICE_LOCAL", 66836, 66836, 66836, 0)]
    assert "level_zero device 0 memory statistics: Null Device" in result.stderr
    assert (result.stdout, result.notices) == ("", [])


def test_a_leak_fails_the_check_and_names_the_programs_line(stack):
    run(stack, "memory", "--fail-on", "leak")
    run(stack, "memory 1", "--fail-on", "leak", "-o", "trace", status=1)
    leaked = cli("memory", "trace").stdout.partition("Leaked")[2].partition("Live at the")[0]
    place = f"level_zero.c:{line_of('weights')}"
    assert re.search(rf"1,?000 B.*\n +allocated in weights .*{place}", leaked)
    assert cli("report", "trace", "-o", "page.html").status == 0
    assert place in Path("page.html").read_text()


def test_an_import_that_is_never_freed_is_a_leak_though_no_table_counts_it(stack):
    result = run(stack, "memory 2", "--fail-on", "leak", "-o", "trace", status=1)
    assert [row[-1] for row in result.rows] == [0, 0]
    leaked = cli("memory", "trace").stdout.partition("Leaked")[2].partition("Live at the")[0]
    assert re.search(r"1 imported allocation\n +imported in memory ", leaked)


def test_a_free_that_the_driver_refuses_is_no_free(stack):
    options = ("--fail-on", "leak", "--log", "Alloc")
    refused = run(stack, "refused_frees 0", *options, status=1)
    assert refused.rows[1] == ("DEVICE_LOCAL", 65836, 65836, 0, 65836)
    assert not [line for line in refused.log if "freed" in line]
    assert run(stack, "refused_frees 1", *options).rows[1][1:] == (65836, 65836, 65836, 0)


def test_an_address_that_is_given_out_again_before_its_free_returns(stack):
    result = run(stack, "overtaken", is_faulty=True)
    assert result.rows[1] == ("DEVICE_LOCAL", 13, 13 + 5, 13, 5)


def test_an_image_counts_with_its_texels_and_can_leak(stack):
    size = 4 * 10 * 20 + 16 * 2 * 3 * 5 + 2 * 7 * 9 + 100
    assert run(stack, "images 0", "--fail-on", "leak").rows[1][1:] == (size, size, size, 0)
    assert run(stack, "images 1", "--fail-on", "leak", status=1).rows[1][-1] == 4 * 10 * 20


def test_threads_that_reuse_each_others_addresses_are_counted_exactly(stack):
    _, (_, peak, *totals) = run(stack, "threads 50000").rows
    assert (peak <= 4 * 256, totals) == (True, [4 * 50000 * 256, 4 * 50000 * 256, 0])


def test_a_forked_child_has_a_table_of_its_own(stack):
    assert sorted(run(stack, "forked").rows)[:2] == [
        ("DEVICE_LOCAL", 10, 10, 10, 0),
        ("DEVICE_LOCAL", 22, 22, 0, 22),
    ]


def test_failures_are_explained_by_the_devices_limits(stack):
    too_large, no_room = run(stack, "too_much", is_faulty=True).notices
    assert "(ZE_RESULT_ERROR_UNSUPPORTED_SIZE): it is over maxMemAllocSize, 1 MiB" in too_large
    assert "the heap is too small for it; heap 0 held 1 MiB of 4 MiB" in no_room


def test_the_log_has_each_step_with_its_type(stack):
    log = plain(run(stack, "kernels", "--log", "level_zero").log)
    assert log[:10] == [
        "[Init] started by zeInit",
        "[Device] created context _",
        "[Device] device 0 is Null Device, with 0 B, and at most 0 B in one allocation",
        *["[Module] built module _ from 64 B of SPIR-V on device 0 in _"] * 2,
        "[Alloc] allocated 100 B of device memory at _ on device 0 in _",
        "[DataTransfer] enqueued a copy of 100 B from _ to _ in list _",
        "[Kernel] enqueued scale with 1x2x1 groups of 64x1x1 in list _",
        "[Kernel] enqueued scale with 2x2x1 groups of 64x1x1 in list _",
        "[Sync] waited _ for event _: ZE_RESULT_SUCCESS",
    ]
    assert "[Kernel] recorded Sum with 4x2x1 groups of 32x1x1 in list _" in log
    assert log[-2:] == ["[Alloc] freed 100 B at _", "[Deinit] destroyed context _"]


@pytest.mark.parametrize("kind", ["Init", "Device", "Module", "Kernel", "Sync", "Alloc", "Deinit"])
def test_one_type_alone_says_what_it_does_among_all(kind):
    everything = plain(run(NEW, "kernels", "--log", "all:3").log)
    alone = plain(run(NEW, "kernels", "--log", f"{kind}:3", "--no-memory", "--no-messages").log)
    assert alone == [line for line in everything if line.startswith(f"[{kind}]")] != []


def test_every_failing_call_is_logged_by_name_and_the_program_gets_its_result(stack):
    result = run(stack, "mistakes", "--log", "Error")
    assert result.log == [
        "[Error] zeMemAllocDevice returned ZE_RESULT_ERROR_INVALID_NULL_HANDLE",
        "[Error] zeSamplerCreate returned ZE_RESULT_ERROR_INVALID_NULL_POINTER",
    ]
    assert result.lines == ["0x78000005", "0x78000007"]


@pytest.mark.parametrize("asks_for_log", [0, 1])
def test_a_failed_build_shows_its_log_as_text(stack, asks_for_log):
    scenario = f"bad_build {asks_for_log}"
    result = run(stack, scenario, "--log", "Module", is_faulty=True)
    assert result.log == [
        "[Module] zeModuleCreate failed: ZE_RESULT_ERROR_MODULE_BUILD_FAILURE",
        "[Module] build log: error: undefined reference to `helper'",
        "[Module] build log: \\x1b[31mbuild failed",
    ]
    alone = execute(stack.program(), *scenario.split(), env=stack.environment(is_faulty=True))
    assert result.stdout == alone.stdout


def test_launches_of_immediate_and_regular_lists(stack, monkeypatch):
    for name, value in stack.environment().items():
        monkeypatch.setenv(name, value)
    trace = gpusonde.run([stack.program(), "kernels"])
    assert columns(trace.launches, "launch", "kernel", "x", "queue", "submit") == [
        (1, "scale", 1, 0, 1),
        (2, "scale", 2, 0, 2),
        (3, "Sum", 3, 0, 3),
        (4, "Sum", 4, 1, 4),
        (5, "scale", None, 1, 4),
        (6, "Sum", 4, 1, 5),
        (7, "scale", None, 1, 5),
    ]
    first = trace.launches.to_pylist()[0]
    assert first["command"] == "zeCommandListAppendLaunchKernel"
    assert first["line"] == line_of("launch")
    assert trace.notices == []


def test_timing_across_the_clocks_wrap_leaves_the_programs_events_working(stack):
    result = run(stack, "kernels", "--timing", "-o", "trace", is_faulty=True)
    assert (result.stdout, result.notices) == ("57600 ticks\n", [])
    launches = gpusonde.open("trace").launches
    assert launches["duration"].to_pylist() == [n * 1_000_000 for n in (1, 2, 3, 4, 5, 4, 5)]
    starts = launches["start"].cast("int64").to_pylist()
    logged = gpusonde.open("trace").log["time_ns"].to_pylist()
    assert all(min(logged) < start < max(logged) + 1_000_000 for start in starts)


def test_a_wait_for_the_queue_reads_the_programs_own_event():
    run(NEW, "queue_only", "--timing", "-o", "trace", is_faulty=True)
    assert gpusonde.open("trace").launches["duration"].to_pylist() == [2_000_000]


def test_a_list_that_is_never_waited_for_is_timed_in_full():
    run(NEW, "many 3000", "--timing", "-o", "trace", is_faulty=True)
    launches = gpusonde.open("trace").launches
    assert sorted(columns(launches, "launch", "duration")) == [
        (index + 1, (1 + index % 3) * 1_000_000) for index in range(3000)
    ]


def test_a_driver_without_timestamps_is_said_to_have_none(stack):
    assert "gave no timestamps for 7 kernels" in run(stack, "kernels", "--timing").notices[0]


def test_a_launch_that_is_refused_is_no_launch(stack):
    run(stack, "refused", "--timing", "-o", "trace", is_faulty=True)
    assert columns(gpusonde.open("trace").launches, "launch", "x") == [(1, 7)]


@pytest.mark.parametrize("timeout", [0, 50])
def test_a_hang_names_its_kernel_while_it_lasts(timeout):
    env = NEW.environment(is_faulty=True)
    with started("run", "--", NEW.program(), "hang", timeout, env=env) as process:
        said = process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        closing = process.stderr.read()
    assert re.search(r"still waiting for Level Zero's event .*: spin \(launch 2\)$", said)
    if not timeout:
        assert "when its run or capture ended; not seen to end: spin (launch 2)" in closing


def test_a_shader_check_is_incomplete_even_beside_vulkan():
    assert "incomplete" in run(OLD, "kernels", "--fail-on", "nan", status=125).notices[-1]
    vulkan = " ".join(command("compute", shader=compute("data[0] = 1;")))
    both = ["sh", "-c", f"{vulkan} && {OLD.program()} kernels"]
    result = cli("run", "--fail-on", "nan", "--", *both, env=OLD.environment())
    assert (result.status, "also used level_zero" in result.notices[-1]) == (125, True)


def test_openmp_and_level_zero_are_never_summed():
    both = f"{offloading('offload', '-O2', '-g')} basic && {OLD.program()} memory"
    for folder in ("one", "two"):
        assert cli("run", "-o", folder, "--", "sh", "-c", both, env=OLD.environment()).status == 0
    report = cli("memory", "one", "two")
    assert "of 2 omptarget devices" in report.stdout and "of 2 level_zero devices" in report.stdout
    assert sorted(row[1] for row in report.rows[-4:]) == [0, 48, 2 * 20400, 2 * 66836]


ALLOCATE = f"""
import ctypes
def allocate():
    ze, one = ctypes.CDLL("{LOADER}"), ctypes.c_uint32(1)
    driver, context, address = (ctypes.c_void_p() for _ in range(3))
    assert ze.zeInit(0) == ze.zeDriverGet(ctypes.byref(one), ctypes.byref(driver)) == 0
    assert ze.zeContextCreate(driver, (ctypes.c_uint64 * 3)(0xD), ctypes.byref(context)) == 0
    size, description = ctypes.c_size_t, (ctypes.c_uint64 * 3)(0x16)
    assert ze.zeMemAllocHost(context, description, size(77), size(0), ctypes.byref(address)) == 0
"""


def test_a_program_that_finds_the_loader_by_its_own_path(stack):
    script = ALLOCATE.replace(LOADER, str(stack.libraries / LOADER)) + "allocate()"
    result = cli("run", "--", sys.executable, "-c", script, env=stack.environment())
    assert result.rows[0] == ("HOST_LOCAL", 77, 77, 0, 77)


@pytest.mark.parametrize(
    "start", ["zeInit(0)", "zeInitDrivers(byref(c_uint32(1)), byref(c_void_p()), all_types)"]
)
def test_host_memory_counts_before_any_device_or_context_is_seen(start):
    # The null driver has no default context, and takes any handle in its place.
    script = f"""
from ctypes import *
ze, default_context = CDLL("{LOADER}"), (c_uint64 * 8)()
all_types, description = (c_uint64 * 3)(0x20021, 0, 1), (c_uint64 * 3)(0x16)
assert ze.{start} == 0
sizes = c_size_t(77), c_size_t(0)
assert ze.zeMemAllocHost(default_context, description, *sizes, byref(c_void_p())) == 0"""
    result = cli("run", "--", sys.executable, "-c", script, env=NEW.environment())
    assert (result.status, result.rows[:1]) == (0, [("HOST_LOCAL", 77, 77, 0, 77)]), result.stderr


def test_a_capture_and_a_late_one(stack):
    capture = """
import gpusonde
with gpusonde.capture() as trace:
    allocate()
print([row["size"] for row in trace.memory.to_pylist() if row["event"] == "allocate"])"""
    result = execute(sys.executable, "-c", ALLOCATE + capture, env=stack.environment())
    assert (result.stdout, result.stderr) == ("[77]\n", "")
    late = execute(sys.executable, "-c", f"{ALLOCATE}allocate(){capture}", env=stack.environment())
    assert "Level Zero was started before capture()" in late.stderr


def test_pytest_fails_a_test_that_leaks():
    marked = "import pytest\n@pytest.mark.gpusonde(fail_on='leak')\ndef test_it(): allocate()"
    Path("test_leak.py").write_text(ALLOCATE + marked)
    result = execute(sys.executable, "-m", "pytest", "test_leak.py", env=NEW.environment())
    assert result.status == 1
    assert "leaked 77 B" in result.stdout


def test_a_program_built_with_address_sanitizer_still_starts():
    program = OLD.program("-fsanitize=address")
    env = OLD.environment() | {"ASAN_OPTIONS": "detect_leaks=0"}
    result = cli("run", "--", program, "memory", env=env)
    assert (result.status, result.rows[0][1]) == (0, 24)


EARLY_LIBRARY = """
char *secure_getenv(const char *name) { return getenv(name); }
__attribute__((constructor)) static void early(void) {
    printf("%s %d\\n", getenv("COLOUR"), getenv("COLOU") || getenv(""));
}"""


@pytest.mark.parametrize(
    ("library", "printed"),
    [
        (EARLY_LIBRARY, ["red 0", "red"]),
        ('char *getenv(const char *name) { return "own"; }', ["own"]),
    ],
    ids=["secure_getenv", "getenv"],
)
def test_the_preload_keeps_a_programs_own_way_to_its_environment(library, printed):
    includes = "#include <stdio.h>\n#include <stdlib.h>\n"
    Path("own.c").write_text(includes + library)
    Path("main.c").write_text(includes + 'int main(void) { puts(getenv("COLOUR")); }')
    assert execute("cc", "-shared", "-fPIC", "own.c", "-o", "own.so").status == 0
    assert execute("cc", "main.c", "-Wl,--no-as-needed", "./own.so", "-o", "main").status == 0
    result = cli("run", "--", "./main", env=OLD.environment() | {"COLOUR": "red"})
    assert (result.status, result.lines) == (0, printed)


def test_nothing_is_preloaded_where_there_is_no_level_zero():
    if b"libze_" not in Path("/etc/ld.so.cache").read_bytes():
        assert LIBRARY not in cli("run", "--", "env").stdout
    assert LIBRARY in cli("run", "--", "env", env=OLD.environment()).stdout


def test_no_driver(stack):
    result = run(stack, "memory", status=3, env={"ZE_ENABLE_ALT_DRIVERS": "none.so"})
    assert result.is_refusal("used no device", "install a driver", status=3)


def test_no_loader():
    env = {"ZE_ENABLE_TRACING_LAYER": "1"}
    script = ALLOCATE.replace(LOADER, "libze_none.so") + "allocate()"
    result = cli("run", "--", sys.executable, "-c", script, env=env)
    (notice,) = result.notices
    assert (result.status, "no Level Zero loader" in notice) == (1, True)


def test_no_tracing_layer_is_never_clean():
    shutil.copytree(OLD.libraries, "lib", ignore=lambda *_: [TRACING_LAYER])
    env = {"LD_LIBRARY_PATH": str(Path("lib").absolute())}
    assert run(OLD, "memory", env=env).is_refusal(f"has no {TRACING_LAYER}", status=0)
    run(OLD, "memory 1", "--fail-on", "leak", env=env, status=125)


def beside_openmp(*program, env):
    """OpenMP gives the run a device, so only a gap can keep the check from passing."""
    both = f"{offloading('offload', '-O2', '-g')} basic && {shlex.join(map(str, program))}"
    return cli("run", "--fail-on", "leak", "--", "sh", "-c", both, env=env)


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_a_loader_that_is_opened_with_deepbind_is_a_gap_once_it_starts(stack, ending):
    opened = f"{ALLOCATE}import os; ctypes.CDLL('{LOADER}', os.RTLD_DEEPBIND)\n"
    used, unused = (
        beside_openmp(sys.executable, "-c", opened + use + ending, env=stack.environment())
        for use in ("allocate()\n", "")
    )
    assert (used.status, "RTLD_DEEPBIND" in used.notices[-1]) == (125, True), used.stderr
    assert (unused.status, unused.notices) == (0, [])


def test_a_program_with_a_getenv_of_its_own_is_a_gap(stack):
    result = beside_openmp(stack.program("-DOWN_GETENV"), "memory", 1, env=stack.environment())
    assert (result.status, "getenv" in result.notices[-1]) == (125, True), result.stderr


def test_a_program_that_switches_tracing_off_is_a_gap(stack):
    program = ("env", "-u", "ZE_ENABLE_TRACING_LAYER", stack.program(), "memory", 1)
    result = beside_openmp(*program, env=stack.environment())
    assert (result.status, "ZE_ENABLE_TRACING_LAYER" in result.notices[-1]) == (125, True)


def test_a_capture_in_a_process_that_has_the_preload_is_no_gap(stack):
    capture = """
import gpusonde
with gpusonde.capture() as trace:
    allocate()
print(trace.allocations["size"].to_pylist(), trace.notices)"""
    env = stack.environment() | {"LD_PRELOAD": str(PROBES / LIBRARY)}
    assert execute(sys.executable, "-c", ALLOCATE + capture, env=env).stdout == "[77] []\n"


def test_the_timeline_has_the_launches():
    run(NEW, "kernels", "--timing", "-o", "trace", is_faulty=True)
    slices, _ = timeline("trace")
    durations = [end - start for _, name, start, end, _ in slices if name == "Sum" and end > start]
    assert durations == [3_000_000, 4_000_000, 4_000_000]


def test_kernels_of_one_name_go_by_their_modules_code_in_any_order():
    for order in "01":
        run(NEW, f"namesakes {order}", "-o", order)
    forwards, backwards = (gpusonde.open(each).launches["kernel"].to_pylist() for each in "01")
    assert forwards == backwards[::-1] and forwards[0] != forwards[1] == forwards[2]
    assert all(re.fullmatch("scale~[0-9a-f]{4}", each) for each in forwards)
