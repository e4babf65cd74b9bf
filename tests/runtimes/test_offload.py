"""OpenMP target programs, on LLVM Offload's host plugin."""

import json
import os
import re
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from building import CLANG, OFFLOAD_FLAGS, PROGRAMS, compute, generated_headers, offloading
from running import GPUSONDE, cli, execute, run_compute

import gpusonde
from gpusonde.runtimes.runtime import PROBES
from gpusonde.wire.openmp import LIBRARY
from probes import build as probes

SOURCE = (PROGRAMS / "offload.c").read_text().splitlines()
MANDATORY = {"OMP_TARGET_OFFLOAD": "mandatory", "KMP_WARNINGS": "0"}


def line_of(comment):
    return next(n for n, text in enumerate(SOURCE, 1) if text.endswith(f"// {comment}"))


def place(function, comment):
    return f"{function} (offload.c:{line_of(comment)})"


def offload(scenario, *options, flags=("-O2", "-g"), env=None, status=0):
    program = offloading("offload", *flags)
    result = cli("run", *options, "--", program, *scenario.split(), env=MANDATORY | (env or {}))
    assert result.status == status, result.stderr
    return result


def device_rows(result):
    return [row[1:] for row in result.rows if row[0] == "DEVICE_LOCAL"]


def rows_of(*command):
    return [json.loads(line) for line in cli(*command, "--format", "jsonl").lines]


def test_the_table_is_exact_with_no_flag_and_nothing_else_is_said():
    result = offload("basic 3")
    assert device_rows(result) == [(20400, 3 * 20800, 3 * 20800, 0)]
    assert (result.stdout, result.notices) == ("7\n", [])


def test_the_log_has_each_step_with_its_type_and_line():
    log = [
        re.sub(r"0x\w+|\d+\.\d{3} ms", "_", line) for line in offload("basic", "--log", "all").log
    ]
    where = place("basic", "first")
    assert log[0] == "[Init] device 0 started: generic-64bit"
    assert re.fullmatch(r"\[Module\] loaded image _ of \d+ B on device 0", log[4])
    assert log[5:10] == [
        f"[Alloc] allocated 400 B at _ on device 0 in _, {where}",
        f"[DataTransfer] copied 400 B from host _ to device 0 in _, {where}",
        f"[Kernel] ran {where} on device 0 with 1 team in _",
        f"[DataTransfer] copied 400 B from device 0 to host _ in _, {where}",
        f"[Alloc] freed 400 B at _ on device 0, {where}",
    ]
    assert f"[Kernel] ran {place('basic', 'second')} on device 0 with 2 teams in _" in log
    assert log[-1] == "[Deinit] device 3 ended"


@pytest.mark.parametrize("scenario", ["basic 4", "leak", "nowait 9"])
def test_transfers_agree_with_libomptarget_info(scenario):
    result = offload(scenario, "-o", "trace", env={"LIBOMPTARGET_INFO": "32"})
    told = re.findall(r"Copying data from (\w+) to \w+, .*?Size=(\d+)", result.stderr)
    directions = {"to_device": "host", "from_device": "device"}
    seen = rows_of("log", "trace", "--type", "DataTransfer")
    assert Counter((directions[row["event"]], str(row["bytes"])) for row in seen) == Counter(told)
    assert told


@pytest.mark.parametrize(
    "flags", [("-O2", "-g"), ("-O2",), ("-O0",), ("-O2", "-fno-pie", "-no-pie")]
)
@pytest.mark.parametrize(
    ("function", "comments"),
    [("basic", "first second"), ("nowait", "nowait"), ("threads", "threads")],
)
def test_kernels_have_their_function_and_line_with_and_without_debug_info(
    flags, function, comments
):
    file = "offload.c:" if "-g" in flags else "line "
    log = offload(f"{function} 2", "--log", "Kernel", flags=flags).log
    assert {re.search(r"ran (.*) on", line)[1] for line in log} == {
        f"{function} ({file}{line_of(each)})" for each in comments.split()
    }


def test_a_library_that_is_loaded_later_inside_a_capture():
    library = offloading("offload", "-O2", "-fPIC", "-shared")
    script = f"""import ctypes, gpusonde
with gpusonde.capture(log="Kernel") as trace:
    ctypes.CDLL({str(library)!r}).from_library()
print(*(each.split(" on ")[0] for each in trace.log["text"].to_pylist()), sep="\\n")"""
    lines = execute(sys.executable, "-c", script, env=MANDATORY).lines
    assert [each for each in lines if each.startswith("ran")] == [
        f"ran basic (line {line_of(each)})" for each in ("first", "second")
    ] * 2


def test_a_library_that_was_loaded_before_a_capture_is_a_gap():
    library = offloading("offload", "-O2", "-fPIC", "-shared")
    script = f"""import ctypes, gpusonde
library = ctypes.CDLL({str(library)!r})
with gpusonde.capture() as trace:
    library.from_library()
print(*trace.verdicts("leak")["leak"].gaps)"""
    gap = execute(sys.executable, "-c", script, env=MANDATORY).lines[-1]
    assert gap.startswith("OpenMP offloading was started before capture()")


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-pie -no-pie", "-O2 -fno-plt"])
def test_enter_data_with_no_exit_is_a_leak_at_its_pragma(flags):
    options = ("-o", "trace", "--fail-on", "leak")
    result = offload("leak", *options, flags=("-g", *flags.split()), status=1)
    assert device_rows(result) == [(20400, 20400, 400, 20000)]
    leaked, peak = cli("memory", "trace").stdout.split("Live at the")
    lines = [re.findall(r"allocated in leak \(\S+:(\d+)\)", each) for each in (peak, leaked)]
    assert lines == [[str(line_of("leak")), str(line_of("data"))], [str(line_of("leak"))]]
    assert "bound" not in peak + leaked


def test_many_threads_on_two_devices_lose_nothing():
    rows = device_rows(offload("threads 20000"))
    assert [row[1:] for row in rows] == [(4 * 20000 * 64, 4 * 20000 * 64, 0)] * 2
    assert all(64 <= row[0] <= 4 * 64 for row in rows)


def test_a_forked_child_is_observed():
    assert [row[1] for row in device_rows(offload("forks 3"))] == [20800, 3 * 20800]


def built(name, source, *flags):
    Path(name).write_text(source)
    target = Path(name).with_suffix(".out").absolute()
    result = execute(CLANG, *OFFLOAD_FLAGS, *flags, name, "-o", target)
    assert result.status == 0, result.stderr
    return target


def kernels_of(*command):
    log = cli("run", "--log", "Kernel", "--", *command, env=MANDATORY).log
    return [re.search(r"ran (.*) on device", line)[1] for line in log]


@pytest.mark.parametrize("flags", ["-O2", "-O2 -g", "-Os -g", "-O2 -fno-pie -no-pie", "-O0 -g"])
def test_a_call_that_two_branches_share_gets_the_line_of_neither(flags):
    source = """int x; int main(int count, char **arguments) {
if (count > 1) {
#pragma omp target enter data map(to: x)
} else {
#pragma omp target update to(x)
}
if (count > 1) {
#pragma omp target
{}
} else {
#pragma omp target
{}
}
}"""
    program = built("branches.c", source, *flags.split())
    for arguments, line in ((["a"], "8"), ([], "11")):
        (kernel,) = kernels_of(program, *arguments)
        assert re.findall(r"\d+", kernel) in ([line], [] if "-O0" not in flags else [line])
    copies = cli("run", "--log", "DataTransfer", "--", program, "a", env=MANDATORY).log
    assert not copies[0].endswith(":5)")


@pytest.mark.parametrize("flags", ["-O0 -g", "-O2"])
def test_cpp_templates_and_lambdas(flags):
    source = """template <class T> void scale(T x) {
#pragma omp target map(x)
x *= 2; }
int main() { scale(1.0); [] { int y = 0;
#pragma omp target map(y)
y++; }(); }"""
    first, second = kernels_of(built("app.cpp", source, "-fno-exceptions", *flags.split()))
    file = "app.cpp:" if "-g" in flags else "line "
    assert first == f"void scale<double>(double) ({file}2)"
    assert second == f"main ({file}5)"


def test_a_library_that_takes_the_place_of_another():
    for name in ("one", "two"):
        source = f"void {name}(void) {{ int x = 0;\n#pragma omp target map(x)\nx++; }}"
        built(f"{name}.c", source, "-O2", "-fPIC", "-shared")
    source = """#include <dlfcn.h>
void use(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_NOW);
    ((void (*)(void))dlsym(library, name))();
    dlclose(library);
}
int main(void) { use("./one.out", "one"), use("./two.out", "two"); }"""
    Path("host.c").write_text(source)
    assert execute("cc", "host.c", "-o", "host").status == 0
    assert kernels_of("./host") == ["one (line 2)", "two (line 2)"]
    assert device_rows(cli("run", "./host", env=MANDATORY)) == [(4, 8, 8, 0)]


def test_a_stripped_program_gives_offsets():
    log = offload("basic", "--log", "Kernel", flags=("-O2", "-s")).log
    assert [bool(re.search(r"ran offload\S+\+0x\w+ on", line)) for line in log] == [True] * 2


def test_nowait_regions():
    assert device_rows(offload("nowait 50"))[0][1:] == (2000, 2000, 0)


@pytest.mark.parametrize("log_type", ["Alloc", "Error"])
def test_either_type_finds_a_failed_allocation(log_type):
    live = offload("routines", "--log", log_type).log
    offload("routines", "-o", "trace")
    for lines in (live, cli("log", "trace", "--type", log_type).lines):
        assert sum("could not allocate" in line for line in lines) == 1


def test_the_memory_routines_and_a_failed_allocation():
    result = offload("routines", "-o", "trace")
    assert device_rows(result) == [(256, 256, 256, 0), (512, 512, 0, 512)]
    assert "allocating 1 PiB on device 0 failed" in result.notices[0]
    assert [row["line"] for row in rows_of("memory", "trace") if row["leaked"]] == [line_of("kept")]
    events = [(row["event"], row["bytes"]) for row in rows_of("log", "trace") if row["stack"]]
    assert events[2:7] == [
        *(("to_device", 200), ("from_device", 100), ("associate", 256), ("disassociate", None)),
        ("allocate_failed", 1 << 50),
    ]


def test_the_kernel_that_crashed_is_the_last_one_launched():
    result = offload("crash", "--log", "Kernel:2", status=134)
    assert result.log == [f"[Kernel] launching {place('crash', 'crash')} on device 0 with 1 team"]
    assert device_rows(result) == [(400, 400, 0, 400)]


@pytest.mark.parametrize(
    ("env", "options", "types"),
    [
        ({"LIBOMPTARGET_DEBUG": "PluginKernel,mapping,DumpTable"}, [], {"Kernel", "Alloc"}),
        ({"LIBOMPTARGET_DEBUG": "1", "GPUSONDE_DEBUG": "Module"}, [], {"Module"}),
        ({"LIBOMPTARGET_DEBUG": "1"}, ["--log", "Interface:2"], {"Interface"}),
        ({"LIBOMPTARGET_DEBUG": "0"}, [], set()),
        ({"LIBOMPTARGET_DEBUG": "nonsense"}, [], set()),
        ({}, ["--log", "vulkan"], set()),
    ],
)
def test_which_filter_applies(env, options, types):
    result = offload("basic", *options, env=env)
    assert {re.match(r"\[(\w+)", line)[1] for line in result.log} == types
    assert bool(result.notices) == ("nonsense" in env.values())


def test_the_summary_sums_by_line_and_points_out_waste():
    offload("basic 5", "-o", "trace")
    first, second = place("basic", "first"), place("basic", "second")
    rows = rows_of("log", "trace", "--summary")
    assert {(row["place"], row["event"], row["count"], row["bytes"]) for row in rows} == {
        *(
            (first, "kernel", 5, None),
            (first, "to_device", 5, 2000),
            (first, "from_device", 5, 2000),
        ),
        *(
            (second, "kernel", 5, None),
            (second, "to_device", 5, 100000),
            (second, "from_device", 5, 2000),
        ),
    }
    text = cli("log", "trace", "--summary").stdout
    assert re.search(
        rf"{re.escape(second)}: 1 host range went to the device 5 times.*78.12 KiB", text
    )
    assert re.search(r"19.53 KiB was allocated and freed 5 times. .* does not cache", text)
    assert re.search(r"400 B was allocated and freed 5 times. .* caches", text)
    assert "Repeated" not in cli("log", "trace", "--summary", "--text", "zzz").stdout
    offload("basic 5", "-o", "off", env={"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD": "0"})
    assert "caches" not in cli("log", "off", "--summary").stdout


def test_work_that_is_done_once_is_no_waste():
    offload("leak", "-o", "trace")
    assert "Repeated" not in cli("log", "trace", "--summary").stdout


def test_vulkan_dispatches_use_the_same_summary():
    run_compute(compute("data[0] = 1;"), "-o", "trace", dispatches=3, name="blur")
    (row,) = [each for each in rows_of("log", "trace", "--summary") if each["event"] == "dispatch"]
    assert (row["count"], row["kernel"]) == (3, "blur")
    line = int(re.search(r"compute.c:(\d+)", row["place"])[1])
    assert "vkCmdDispatch" in (PROGRAMS / "compute.c").read_text().splitlines()[line - 1]


@pytest.mark.parametrize(
    ("answer", "phrase"),
    [("&tool", "tool that runs is ./theirs.so"), ("0", "./theirs.so declined")],
)
def test_with_another_tool_set_it_says_which_one_ran(answer, phrase):
    Path("theirs.c").write_text(
        "int start(void) { return 1; }  void *tool[3] = {start, start};"
        f"void *ompt_start_tool(void) {{ return {answer}; }}"
    )
    assert execute("cc", "-shared", "-fPIC", "theirs.c", "-o", "theirs.so").status == 0
    result = offload("basic", env={"OMP_TOOL_LIBRARIES": "./theirs.so"})
    assert phrase in result.notices[0]
    assert bool(result.rows) == (answer == "0")


def test_checks_and_options_for_shaders_do_not_pass_in_silence():
    assert "no Vulkan device" in offload("basic", "--fail-on", "assert", status=125).notices[-1]
    assert "for Vulkan" in offload("basic", "--trap-nan").notices[0]
    assert "OMP_TOOL is disabled" in offload("basic", env={"OMP_TOOL": "disabled"}).notices[0]


@pytest.mark.parametrize("source", ["tool.c", "tracing.c"])
def test_our_declarations_are_those_of_omp_tools_h(source):
    generated_headers()
    tool, ours = probes.SOURCES / "openmp" / source, probes.SOURCES / "openmp" / "ompt.h"
    checks = [
        f"{name} == {value}" for name, value in re.findall(r"(ompt_\w+) = (\d+)", ours.read_text())
    ]
    checks += [
        f"__builtin_types_compatible_p(ompt_callback_{event}_t, __typeof__(&{function}))"
        for event, function in re.findall(r"SET\((\w+), (\w+)\)", tool.read_text())[1:]
    ]
    assert len(checks) == {"tool.c": 38, "tracing.c": 32}[source]
    # C allows a second typedef only of the same type.
    signatures = re.findall(r"typedef [^;{]*\(\*ompt_\w+\)[^;]*;", ours.read_text())
    assert len(signatures) == 14
    Path("real.c").write_text(
        f'#include "{tool}"\n'
        + "".join(f'_Static_assert({each}, "");\n' for each in checks)
        + "\n".join(signatures)
    )
    compile_ = [
        CLANG,
        "-D_GNU_SOURCE",
        "-O1",
        "-S",
        "-Werror",
        f"-I{probes.SOURCES}",
        f"-I{probes.GENERATED}",
        "-o",
        "-",
    ]
    real, own = (
        execute(*compile_, "-DOMPT_HEADER=<omp-tools.h>", "real.c"),
        execute(*compile_, tool),
    )
    assert real.status == 0, real.stderr
    assert real.lines[2:] == own.lines[2:]


def test_the_data_operations_of_openmp_6():
    execute("cc", f"-I{probes.SOURCES}", PROGRAMS / "openmp_6.c", "-o", "six")
    result = cli("run", "--log", "DataTransfer", "--", "./six", PROBES / LIBRARY)
    assert device_rows(result) == [(64, 64, 64, 0)]
    assert re.findall(r"copied (\d+ B from \w+)", result.stderr) == [
        "10 B from host",
        "20 B from device",
    ]


MILLISECOND = 1_000_000


def kernel(function, comment):
    return f"{function}:{line_of(comment)}"


def traced(scenario, flags=("-O2", "-g"), env=None, **choices):
    command = [offloading("offload", *flags), *scenario.split()]
    return gpusonde.run(command, env=os.environ | MANDATORY | (env or {}), **choices)


def column(table, name):
    return table[name].to_pylist()


def log_of(trace, event):
    return [row for row in trace.log.to_pylist() if row["event"] == event]


@pytest.mark.parametrize("flags", [("-O2", "-g"), ("-O2",)])
def test_each_region_that_runs_is_a_launch_with_the_name_that_the_log_has(flags):
    before = time.time_ns()
    trace = traced("basic 2", flags, timing=True)
    launches = trace.launches.to_pylist()
    first, second = kernel("basic", "first"), kernel("basic", "second")
    assert [(row["launch"], row["kernel"], row["x"], row["line"]) for row in launches] == [
        (1, first, 1, line_of("first")),
        (2, second, 2, line_of("second")),
        (3, first, 1, line_of("first")),
        (4, second, 2, line_of("second")),
    ]
    assert [(row["kernel"], row["duration"]) for row in launches] == [
        (row["kernel"], row["duration_ns"]) for row in log_of(trace, "kernel")
    ]
    moments = [before]
    for row in launches:
        moments += [row["submitted"], row["start"], row["start"] + row["duration"]]
    assert moments == sorted(moments)
    assert moments[-1] < time.time_ns()
    assert not trace.notices


def test_the_time_is_the_kernels_and_needs_timing_but_no_log():
    (duration,) = column(traced("sleeps 30", timing=True, log="0").launches, "duration")
    assert duration >= 30 * MILLISECOND
    (row,) = traced("sleeps 1").launches.to_pylist()
    assert (row["kernel"], row["start"], row["duration"]) == (
        kernel("sleeps", "sleeps"),
        None,
        None,
    )


def test_regions_with_no_line_stay_apart():
    assert len(set(column(traced("basic 2", ("-O2", "-s")).launches, "kernel"))) == 2


def test_a_region_that_is_inlined_twice_is_one_kernel():
    source = """int x; static inline __attribute__((always_inline)) void step(void) {
#pragma omp target map(x)
x++; }
int main(void) { step(); step(); }"""
    launches = gpusonde.run([built("twice.c", source, "-O2", "-g")]).launches
    assert column(launches, "kernel") == ["step:2"] * 2
    assert len(set(column(launches, "stack"))) == 2


def test_the_launches_of_many_threads_are_all_there_and_timed():
    launches = traced("threads 3000", timing=True, log="0").launches
    assert column(launches, "launch") == list(range(1, 8 * 3000 + 1))
    assert launches["duration"].null_count == 0
    assert Counter(column(launches, "queue")) == dict.fromkeys(range(8), 3000)
    assert Counter(column(launches, "device")) == {0: 4 * 3000, 1: 4 * 3000}


def test_a_forked_child_counts_its_own_launches():
    launches = traced("forks 2").launches
    assert sorted(column(launches, "launch")) == [1, 1, 2, 2, 3, 4]
    assert set(column(launches, "kernel")) == {kernel("basic", "first"), kernel("basic", "second")}


@pytest.mark.parametrize("option", ["--timing", "--output=trace"])
def test_the_kernel_that_was_killed_is_named(option):
    notices = offload("hang 3", option, status=137).notices
    assert sum(f"returned from {kernel('hang', 'hang')} (launch 7) " in e for e in notices) == 1


def test_the_trace_of_a_killed_run_has_the_launch_that_never_returned():
    with pytest.warns(RuntimeWarning, match="had not returned|was killed"):
        *finished, last = traced("hang 3", timing=True).launches.to_pylist()
    assert [row["duration"] > 0 for row in finished] == [True] * 6
    assert (last["launch"], last["kernel"], last["duration"]) == (7, kernel("hang", "hang"), None)


def as_a_gpu(scenario):
    source = PROGRAMS / "openmp_renamer.c"
    execute("cc", f"-I{probes.SOURCES}", "-shared", "-fPIC", source, "-o", "renamer.so")
    env = {"OMP_TOOL_LIBRARIES": "./renamer.so", "PROBE": str(PROBES / LIBRARY)}
    return traced(scenario, env=env, timing=True)


def test_llvm_has_no_device_tracing_and_its_nowait_regions_are_told_from_the_others():
    waited, not_waited = as_a_gpu("basic"), as_a_gpu("nowait 3")
    assert [each > 0 for each in column(waited.launches, "duration")] == [True] * 2
    assert column(not_waited.launches, "duration") == [None] * 3
    assert {row["text"] for row in log_of(not_waited, "kernel")} == {
        f"enqueued {place('nowait', 'nowait')} on device 0 with 1 team"
    }
    assert any("to the end of its construct" in each for each in waited.notices)


def imitated_gpu(tracing, regions, **choices):
    execute("cc", "-g", f"-I{probes.SOURCES}", PROGRAMS / "openmp_gpu.c", "-o", "gpu")
    return gpusonde.run(["./gpu", PROBES / LIBRARY, tracing, str(regions)], **choices)


@pytest.mark.parametrize("tracing", ["absent", "refused"])
def test_without_device_tracing_the_time_is_a_bound_and_says_so(tracing):
    trace = imitated_gpu(tracing, 2, timing=True)
    waited, not_waited = trace.launches.to_pylist()
    assert waited["duration"] >= 20 * MILLISECOND
    assert (not_waited["start"], not_waited["duration"], not_waited["x"]) == (None, None, None)
    (notice,) = trace.notices
    assert "to the end of its construct" in notice


def test_the_log_charges_no_kernel_to_a_copy_and_says_ran_only_after_the_wait():
    rows = [row for row in imitated_gpu("working", 2).log.to_pylist() if row["level"] == 1][1:-1]
    assert [re.sub(r"0x\w+|\d+\.\d{3} ms|main \(.*?\)", "_", row["text"]) for row in rows] == [
        "copied 64 B from device 0 to host _ behind its kernel, _",
        "ran _ on device 0 with the runtime's choice of teams in at most _",
        "copied 64 B from device 0 to host _ in _, an unknown place",
        "enqueued _ on device 0 with the runtime's choice of teams",
    ]
    assert [(row["event"], row["duration_ns"] is None) for row in rows] == [
        *(("from_device", True), ("kernel", False), ("from_device", False), ("kernel", True))
    ]


@pytest.mark.parametrize("regions", [1, 1000])
def test_device_tracing_gives_each_launch_its_own_time_on_the_hosts_clock(regions):
    trace = imitated_gpu("working", regions, timing=True, log="Kernel:2")
    launches, after = trace.launches.to_pylist(), time.time_ns()
    expected = [number * MILLISECOND for number in range(1, regions + 1)]
    assert [row["duration"] for row in launches] == pytest.approx(expected, abs=10)
    # The imitation's clock moves in steps of 250 ns.
    assert all(row["submitted"] - 250 <= row["start"] < after for row in launches)
    assert log_of(trace, "kernel_traced")[0]["text"].startswith("launch 1 took 1.000 ms")
    assert not trace.notices


@pytest.mark.parametrize("regions", [3, 20000])
def test_a_device_trace_that_never_comes_loses_no_launch_and_is_told(regions):
    with pytest.warns(RuntimeWarning, match=f"no time for {regions:,} kernels"):
        trace = imitated_gpu("silent", regions, timing=True)
    assert column(trace.launches, "duration") == [None] * regions


def test_each_rank_of_an_mpi_job_and_the_total():
    launcher = [
        "mpirun",
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,vader",
        "-n",
        "4",
    ]
    observed = [
        GPUSONDE,
        "run",
        "-o",
        "trace.{rank}",
        "--",
        offloading("offload", "-O2", "-g"),
        "ranks",
    ]
    result = execute(*launcher, *observed, env=MANDATORY)
    assert result.status == 0, result.stderr
    assert sorted(re.findall(r", rank (\d) ]]", result.stderr)) == list("0123")
    traces = [f"trace.{rank}" for rank in (3, 0, 1, 2)]
    report = cli("memory", *traces)
    assert re.findall(r"^rank (\d) \(trace.\1\):$", report.stdout, re.M) == list("0123")
    assert [row[1] // 20800 for row in device_rows(report)] == [1, 2, 3, 4, 10]
    counts = re.findall(
        rf"kernel +(\d+) .*:{line_of('first')}\)", cli("log", *traces, "--summary").stdout
    )
    assert counts == ["1", "2", "3", "4", "10"]
    kernels = rows_of("log", *traces, "--type", "Kernel")
    assert Counter(row["rank"] for row in kernels) == {0: 2, 1: 4, 2: 6, 3: 8}


@pytest.mark.parametrize("variable", ["PMI_RANK", "SLURM_PROCID"])
def test_the_messages_of_ranks_from_other_launchers(variable):
    for rank in (0, 1):
        run_compute(
            compute('debugPrintfEXT("%u", i);'),
            "-o",
            "t{rank}",
            env={variable: str(rank)},
            x=rank + 1,
        )
    assert cli("messages", "t0", "t1", "--no-prefix", "--sort").lines == [
        "rank 0 (t0):",
        "0",
        "rank 1 (t1):",
        "0",
        "1",
    ]
    rows = rows_of("messages", "t0", "t1", "--summary")
    assert [(row["rank"], row["count"]) for row in rows] == [(0, 1), (1, 2), (None, 3)]


def test_a_rank_with_no_launcher_is_refused():
    assert cli("run", "-o", "trace.{rank}", "true").is_refusal("mpirun")
    with pytest.raises(gpusonde.Error, match="needs a rank"):
        gpusonde.run(["true"], "trace.{rank}")


@pytest.mark.parametrize("flags", ["-O0", "-O2 -fno-pie -no-pie", "-O2 -fno-plt"])
def test_host_memory_is_in_the_hosts_row(flags):
    options = ("-o", "trace", "--log", "Alloc")
    result = offload("kinds", *options, flags=("-g", *flags.split()))
    assert result.rows == [("HOST_LOCAL", 1001, 1001, 1000, 1), ("DEVICE_LOCAL", 320, 320, 320, 0)]
    assert ["of host memory" in line for line in result.log[:4]] == [True, True, False, False]
    (leaked,) = [row for row in rows_of("memory", "trace") if row["leaked"]]
    assert (leaked["locality"], leaked["line"]) == ("HOST_LOCAL", line_of("pinned"))


def test_host_memory_from_an_allocator_and_from_a_library_that_is_loaded_later():
    library = offloading("offload", "-O2", "-fPIC", "-shared")
    script = f"import ctypes; ctypes.CDLL({str(library)!r}).from_allocator()"
    result = cli("run", "--", sys.executable, "-c", script, env=MANDATORY)
    assert [row[1] > 0 for row in result.rows] == [True, False]


# The runtime makes its table for an image that has this variable, as every GPU's image has.
INDIRECT = """#include <omp.h>
char __omp_rtl_device_environment[ENVIRONMENT_SIZE];
#pragma omp declare target enter(__omp_rtl_device_environment)
int seven(void) { return 7; }
#pragma omp declare target enter(seven) indirect
int x;
int main(void) {
FIRST
#pragma omp target map(x)
x = seven();
}"""


@pytest.mark.parametrize(
    ("first", "row"),
    [
        ("", (4, 4, 4, 0)),
        ("omp_target_free(omp_target_alloc(16, 0), 0);", (16, 20, 20, 0)),
        ("omp_target_alloc(16, 0);", (20, 20, 4, 16)),
        ("#pragma omp target enter data map(to: x)", (4, 4, 0, 4)),
    ],
)
def test_the_runtimes_table_of_indirect_calls_is_not_the_programs(first, row):
    source = INDIRECT.replace("FIRST", first)
    program = built("indirect.c", source, "-fopenmp-version=52", "-DENVIRONMENT_SIZE=56")
    result = cli("run", "--fail-on", "leak", "--log", "Alloc", "--", program, env=MANDATORY)
    assert (device_rows(result), result.status) == ([row], int(row[-1] > 0)), result.stderr
    assert "allocated 16 B for the runtime's own table" in result.log[0]


def test_regions_of_one_name_go_by_their_libraries_in_any_order():
    for name in ("one.so", "two.so"):
        Path(name).write_bytes(offloading("offload", "-O2", "-g", "-fPIC", "-shared").read_bytes())
    script = "import ctypes, sys\nfor each in sys.argv[1:]: ctypes.CDLL(each).from_library()"
    forwards, backwards = (
        gpusonde.run([sys.executable, "-c", script, *order], env=os.environ | MANDATORY)
        .launches["kernel"]
        .to_pylist()
        for order in (["./one.so", "./two.so"], ["./two.so", "./one.so"])
    )
    assert len(set(forwards)) == 4 and forwards == backwards[4:] + backwards[:4]
