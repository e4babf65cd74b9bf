"""What release 0.1.0 offers, and every later one must keep.

An addition passes these tests. A removal or a change fails them, and is mended in the product,
never here. They use nothing private but click's command objects, and no wording of a notice.
"""

import inspect
import json
import os
import re
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from boards import compile_command
from building import TESTS, compute
from running import cli, command, execute

import gpusonde
from gpusonde.cli.main import gpusonde as root_command

PRINTS = 'debugPrintfEXT("i=%u", i);'
# The zero comes from the buffer, so that no compiler can fold the division.
MAKES_NAN = "float zero = data[0]; data[1] = floatBitsToUint(zero / zero);"
MAKES_INF = "float zero = data[0]; data[1] = floatBitsToUint(1 / zero);"
FAILS_ASSERTION = 'debugPrintfEXT("assert: i=%u", i);'


def program_with(body, **settings):
    return command("compute", shader=compute(body, size=4), **settings)


# Commands and their parameters


@dataclass(frozen=True)
class Option:
    names: str
    is_flag: bool = False
    repeatable: bool = False
    required: bool = False
    default: object = None
    # Values that it must go on accepting.
    accepts: tuple[str, ...] = ()


def flag(names):
    return Option(names, is_flag=True)


ONE, ONE_OR_MORE = 1, -1
BOXES = ("3", "0..3", "1,2,3", ",2..4")
SIZES = ("4096", "64K", "64M", "1G")
LOG_FILTERS = (
    *("0", "1", "5", "all", "Alloc,Kernel:2,-Sync", "all,Sync:0", "vulkan,omptarget,iree,firmware"),
    "Init,Kernel,DataTransfer,Sync,Deinit,Error,Device,Interface,Alloc,Tool,Module",
)
WORDS = ("0", "4294967295")

OUTPUT = [Option("-o --output"), flag("--force")]
REQUIRED_OUTPUT = [Option("-o --output", required=True), flag("--force")]
EXPORT = [Option("--format", accepts=("text", "jsonl", "csv", "parquet", "CSV")), *OUTPUT]
CHECKS = [
    Option(
        "--fail-on", repeatable=True, accepts=("leak", "drop", "assert", "nan", "inf", "nan,inf")
    ),
    Option("--max-memory", accepts=SIZES),
]
LIVE_OUTPUT = [
    Option("--elf"),
    flag("--no-prefix"),
    flag("--summary"),
    flag("--no-messages"),
    Option("--log", accepts=LOG_FILTERS),
    flag("-q --quiet"),
    *OUTPUT,
    *CHECKS,
]
SAVED_MESSAGES = [
    Option("--site", repeatable=True, accepts=("blur.comp", "blur.comp:14")),
    Option("--only", accepts=BOXES),
    Option("--text"),
    flag("--summary"),
    flag("--sort"),
    flag("--no-prefix"),
    *EXPORT,
]
ARGUMENTS = {
    "run": [ONE_OR_MORE],
    "messages": [ONE_OR_MORE],
    "memory": [ONE_OR_MORE],
    "log": [ONE_OR_MORE],
    "shaders": [ONE_OR_MORE],
    "report": [ONE_OR_MORE],
    "export": [ONE_OR_MORE],
    "instrument": [ONE],
    "decode": [ONE],
    "import": [ONE],
    "doctor": [],
}
OPTIONS = {
    "run": [
        Option("--only", accepts=BOXES),
        Option("--group", accepts=BOXES),
        Option("--limit", accepts=("0", "2147483647")),
        Option("--ring-size", default="64M", accepts=SIZES),
        flag("--sync"),
        flag("--dispatch-ids"),
        Option("--watch", repeatable=True, accepts=("blur.comp:14", "blur.comp:14:a,b")),
        flag("--trap-nan"),
        flag("--trap-inf"),
        flag("--trap-outputs"),
        flag("--sort"),
        flag("--no-memory"),
        *LIVE_OUTPUT,
    ],
    "messages": SAVED_MESSAGES,
    "memory": [
        Option("--type", accepts=("host_local", "device_local", "HOST_LOCAL", "DEVICE_LOCAL")),
        Option("--text"),
        Option("--top", default=10, accepts=("1", "1000000")),
        Option("--frames", default=3, accepts=("0", "1000000")),
        *CHECKS,
        *EXPORT,
    ],
    "log": [
        Option("--type --log", repeatable=True, default=["5"], accepts=LOG_FILTERS),
        Option("--text"),
        flag("--times"),
        flag("--summary"),
        *EXPORT,
    ],
    "shaders": [Option("--shader"), flag("--no-source")],
    "report": REQUIRED_OUTPUT,
    "export": REQUIRED_OUTPUT,
    "instrument": [
        Option("-o --output", required=True),
        Option("--set", default=7, accepts=WORDS),
        Option("--binding", default=3, accepts=WORDS),
        Option("--shader-id", default=23, accepts=WORDS),
        flag("--strip"),
    ],
    "decode": [
        Option("--shader", repeatable=True, required=True, accepts=("a.spv", "1=a.spv")),
        Option("--layout", default="2023.1", accepts=("2020.2", "2023.1", "2023.6")),
        *SAVED_MESSAGES,
    ],
    "import": [Option("--baud", accepts=("1", "115200")), *LIVE_OUTPUT],
    "doctor": [],
}


def context_of(name):
    root = root_command.make_context("gpusonde", [name])
    assert name in root_command.list_commands(root)
    return click.Context(root_command.get_command(root, name), parent=root)


def require_options(context, released):
    present = [
        each for each in context.command.get_params(context) if isinstance(each, click.Option)
    ]
    by_name = {name: option for option in present for name in option.opts}
    for old in [*released, flag("-h --help")]:
        names = old.names.split()
        assert set(names) <= by_name.keys()
        option = by_name[names[0]]
        assert set(names) <= set(option.opts)
        assert (option.is_flag, option.nargs) == (old.is_flag, 1), old
        assert option.multiple or not old.repeatable, old
        default = option.to_info_dict()["default"]
        if old.default is None:
            assert default is None or default is False or default in ("", ()), old
        else:
            assert default == old.default, old
        for value in old.accepts:
            option.type.convert(value, option, context)
    were_required = {old.names.split()[0] for old in released if old.required}
    for option in present:
        assert not option.required or were_required.intersection(option.opts), option.opts


def test_the_options_before_a_command():
    context = root_command.make_context("gpusonde", ["run"])
    require_options(context, [flag("--version"), flag("--include-dir")])


@pytest.mark.parametrize("name", OPTIONS)
def test_a_commands_options(name):
    require_options(context_of(name), OPTIONS[name])


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_commands_arguments(name):
    present = [each for each in context_of(name).command.params if isinstance(each, click.Argument)]
    released = ARGUMENTS[name]
    assert [each.nargs for each in present[: len(released)]] == released
    assert not any(each.required for each in present[len(released) :])


def test_options_after_the_programs_name_are_the_programs():
    assert cli("run", "echo", "--sort", "-q").lines == ["--sort -q"]


# Exit statuses


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["run", "--", "true"], 0),
        (["run", "--", "sh", "-c", "exit 42"], 42),
        (["run", "--", "sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM),
        (["run", "--", "sh", "-c", "kill -KILL $$"], 128 + signal.SIGKILL),
        (["run", "--", "./missing"], 127),
        (["run", "--", "./plain-file"], 126),
        (["run", "--no-such-option", "--", "true"], 125),
        (["run", "-o", "plain-file/trace", "--", "true"], 125),
        (["run", "--fail-on", "leak", "--", "true"], 125),
        (["messages", "missing"], 125),
        (["no-such-command"], 125),
    ],
)
def test_exit_statuses(arguments, status):
    Path("plain-file").write_text("text\n")
    assert cli(*arguments).status == status


@pytest.mark.parametrize(
    ("options", "body", "settings"),
    [
        ("--fail-on nan", MAKES_NAN, {}),
        ("--fail-on inf", MAKES_INF, {}),
        ("--fail-on assert", FAILS_ASSERTION, {}),
        ("--fail-on drop --ring-size 1K", PRINTS, {"x": 10000}),
        ("--max-memory 1K", PRINTS, {}),
    ],
    ids=["nan", "inf", "assert", "drop", "max-memory"],
)
def test_a_finding_exits_with_1(options, body, settings):
    assert cli("run", *options.split(), "--", *program_with(body, **settings)).status == 1


def test_a_leak_exits_with_1_from_the_run_and_from_its_trace():
    leaky = command("memory", do="story")
    assert cli("run", "--fail-on", "leak", "-o", "trace", "--", *leaky).status == 1
    assert cli("memory", "trace", "--fail-on", "leak").status == 1
    assert cli("memory", "trace", "--max-memory", "1K").status == 1
    assert cli("memory", "trace").status == 0


def test_checks_that_find_nothing_exit_with_0():
    checks = ["--fail-on", "leak,drop,assert,nan,inf", "--max-memory", "1G"]
    clean = program_with("float zero = data[0]; data[1] = floatBitsToUint(zero + 1);")
    assert cli("run", *checks, "--", *clean).status == 0


def test_the_programs_own_status_comes_before_a_finding():
    failing = ["sh", "-c", '"$@"; exit 42', "sh", *program_with(MAKES_NAN)]
    assert cli("run", "--fail-on", "nan", "--", *failing).status == 42


def test_the_statuses_of_import():
    folder = TESTS / "traces" / "firmware-1"
    importing = ["import", folder / "capture.bin", "--elf", folder / "app.elf"]
    assert cli(*importing).status == 0
    assert cli(*importing, "--max-memory", "1").status == 1
    assert cli("import", "missing").status == 125


# Environment variables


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


# Columns and rows

MESSAGE_COLUMNS = """text:string file:string line:uint32 x:uint32 y:uint32 z:uint32 stage:string
    site:string values:list<double> process:uint32 dispatch:uint32 label:string"""
MESSAGE_SUMMARY_COLUMNS = """site:string format:string argument:string type:string count:int64
    min:double max:double mean:double nans:int64"""
ALLOCATION_COLUMNS = """block:uint64 process:uint32 device:uint32 locality:string heap:uint8
    size:uint64 bound:uint64 name:string resources:list<string> allocated_ns:int64 freed_ns:int64
    at_peak:bool leaked:bool within_frame:bool function:string file:string line:uint32
    stack:uint32"""
MEMORY_EVENT_COLUMNS = """time_ns:int64 process:uint32 device:uint32 event:string block:uint64
    resource:uint64 locality:string heap:uint8 size:uint64 offset:uint64 stack:uint32 name:string"""
LOG_COLUMNS = """time_ns:int64 process:uint32 thread:uint32 device:uint32 component:string
    type:string level:uint8 event:string text:string duration_ns:uint64 bytes:uint64 kernel:string
    label:string dispatch:uint32 stack:uint32 host_address:uint64"""
LOG_SUMMARY_COLUMNS = """place:string event:string kernel:string label:string count:uint64
    bytes:uint64 duration_ns:uint64"""
EXPORTS = {
    "messages": MESSAGE_COLUMNS,
    "messages --summary": MESSAGE_SUMMARY_COLUMNS,
    "memory": ALLOCATION_COLUMNS,
    "log": LOG_COLUMNS,
    "log --summary": LOG_SUMMARY_COLUMNS,
}


def require_start(present, released):
    assert list(present)[: len(released)] == released


def require_columns(schema, released):
    present = []
    for field in schema:
        if pa.types.is_list(field.type):
            present.append(f"{field.name}:list<{field.type.value_type}>")
        else:
            present.append(f"{field.name}:{field.type}")
    require_start(present, released.split())


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    """A folder with traces of one program: `plain`, and `rank0` and `rank1` as from an MPI job."""
    folder = tmp_path_factory.mktemp("released")
    environments = {"plain": {}, "rank0": {"PMI_RANK": "0"}, "rank1": {"PMI_RANK": "1"}}
    for name, env in environments.items():
        result = cli("run", "--log=all", "-o", folder / name, "--", *program_with(PRINTS), env=env)
        assert result.status == 0, result.stderr
    return folder


@pytest.mark.parametrize("export", EXPORTS)
def test_exported_columns(traces, export):
    cli(*export.split(), traces / "plain", "-o", "table.parquet")
    require_columns(pq.read_schema("table.parquet"), EXPORTS[export])
    names = [column.split(":")[0] for column in EXPORTS[export].split()]
    header = cli(*export.split(), traces / "plain", "--format", "csv").lines[0]
    require_start(header.replace('"', "").split(","), names)
    first_row = cli(*export.split(), traces / "plain", "--format", "jsonl").lines[0]
    require_start(json.loads(first_row), names)


@pytest.mark.parametrize("export", EXPORTS)
def test_the_rank_column_comes_first(traces, export):
    cli(*export.split(), traces / "rank0", traces / "rank1", "-o", "table.parquet")
    table = pq.read_table("table.parquet")
    require_columns(table.schema, f"rank:uint32 {EXPORTS[export]}")
    assert {0, 1} <= set(table["rank"].to_pylist())


def test_the_tables_of_a_trace(traces):
    trace = gpusonde.open(traces / "plain")
    require_columns(trace.messages.schema, MESSAGE_COLUMNS)
    require_columns(trace.memory.schema, MEMORY_EVENT_COLUMNS)
    require_columns(trace.allocations.schema, ALLOCATION_COLUMNS)
    require_columns(trace.log.schema, LOG_COLUMNS)


def test_the_rows_of_the_memory_table():
    lines = cli("memory", TESTS / "traces" / "version-1" / "trace").lines
    assert [line for line in lines if "B peak /" in line][:2] == [
        "  HOST_LOCAL:            0B peak /            0B allocated /"
        "            0B freed /            0B live",
        "DEVICE_LOCAL:         2048B peak /         2048B allocated /"
        "         2048B freed /            0B live",
    ]
    live = cli("run", "--", *program_with(PRINTS))
    require_start([name for name, *_ in live.rows], ["HOST_LOCAL", "DEVICE_LOCAL"])


# Python

FUNCTIONS = {
    "run": lambda command, path=None, *, force=False, env=None, cwd=None: ...,
    "capture": lambda path=None, *, force=False: ...,
    "open": lambda path: ...,
    "instrument": lambda code, *, set=7, binding=3, shader_id=23, strip=False: ...,
    "decode": lambda buffer, shaders, *, layout="2023.1": ...,
    "load_iree": lambda *modules, device="local-task": ...,
}
METHODS = {
    "arguments": lambda self, site: ...,
    "image": lambda self, site, argument=0, *, z=0: ...,
}
RUN_OPTIONS = {
    "only": "0..2",
    "group": "0",
    "limit": 100,
    "ring_size": "1M",
    "dispatch_ids": True,
    "log": "Kernel",
    "watch": ["test.comp:1:i"],
    "trap_nan": True,
    "trap_inf": True,
    "trap_outputs": True,
}


def require_signature(function, released):
    old = inspect.signature(released).parameters
    new = inspect.signature(function).parameters
    for place, (name, was) in enumerate(old.items()):
        assert (new[name].kind, new[name].default) == (was.kind, was.default), name
        if was.kind != was.KEYWORD_ONLY:
            assert list(new)[place] == name
    for name in new.keys() - old.keys():
        added = new[name]
        assert added.default is not added.empty or added.kind == added.VAR_KEYWORD, name


def test_the_names_of_the_package():
    assert {*FUNCTIONS, "Decoded", "Error", "Trace"} <= set(gpusonde.__all__)
    with pytest.raises(gpusonde.Error):
        gpusonde.open("missing")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_functions_signature(name):
    require_signature(getattr(gpusonde, name), FUNCTIONS[name])


@pytest.mark.parametrize("owner", ["Trace", "Decoded"])
@pytest.mark.parametrize("name", METHODS)
def test_a_methods_signature(owner, name):
    require_signature(getattr(getattr(gpusonde, owner), name), METHODS[name])


def test_the_members_of_a_trace(traces):
    trace = gpusonde.open(traces / "plain")
    assert isinstance(trace, gpusonde.Trace)
    assert (trace.path, trace.status) == (traces / "plain", 0)
    assert trace.finished is True
    (printed,) = trace.arguments("test.comp:1")
    assert sorted(printed) == [0, 1, 2, 3]
    assert trace.image("test.comp:1").tolist() == [[0, 1, 2, 3]]
    notices = gpusonde.run(["true"]).notices
    assert isinstance(notices, list)
    assert {type(each) for each in notices} == {str}


def test_the_members_of_a_decoded_buffer():
    code = compute(PRINTS, size=4).read_bytes()
    Path("printing.spv").write_bytes(gpusonde.instrument(code))
    execute(*command("compute", shader="printing.spv", records="dump", records_size=4096))
    decoded = gpusonde.decode(Path("dump").read_bytes(), code)
    assert isinstance(decoded, gpusonde.Decoded)
    require_columns(decoded.messages.schema, MESSAGE_COLUMNS)
    assert decoded.image("test.comp:1").tolist() == [[0, 1, 2, 3]]
    assert (decoded.notices, decoded.missing_words) == ([], 0)


def require_effects_of_the_options(trace):
    assert set(trace.messages["x"].to_pylist()) == {0, 1, 2}
    assert trace.messages["dispatch"].null_count == 0
    assert set(trace.log["type"].to_pylist()) == {"Kernel"}
    # A print and a watch for each invocation.
    assert len(trace.messages) == 6


def test_the_options_of_run():
    require_effects_of_the_options(gpusonde.run(program_with(PRINTS), **RUN_OPTIONS))
    with pytest.raises(TypeError):
        gpusonde.run(["true"], no_such_option=True)


def test_the_options_of_capture():
    # In a process of its own, since a capture sets variables and fixes its options for good.
    script = f"""import gpusonde, subprocess
with gpusonde.capture("trace", **{RUN_OPTIONS!r}) as trace:
    subprocess.run({program_with(PRINTS)!r}, check=True)
assert isinstance(trace, gpusonde.Trace) and trace.status is None"""
    result = execute(sys.executable, "-c", script)
    assert result.status == 0, result.stderr
    require_effects_of_the_options(gpusonde.open("trace"))


# pytest

PYTEST_INI = """[pytest]
gpusonde_early = true
gpusonde_options =
    only = 0..2
    group = 0
    limit = 100
    ring_size = 1M
    dispatch_ids
    log = Kernel:2
    watch = test.comp:1:i
    trap_nan
    trap_inf = true
    trap_outputs = false
"""
PYTEST_SUITE = """
import subprocess, pytest
from gpusonde import Trace

def test_fixture(gpusonde):
    subprocess.run({prints}, check=True)
    assert isinstance(gpusonde, Trace)
    assert set(gpusonde.messages["x"].to_pylist()) == {{0, 1, 2}}

@pytest.mark.gpusonde
def test_bare_marker():
    pass

@pytest.mark.gpusonde(fail_on="leak,nan,inf,assert,drop", max_memory="64M")
def test_clean():
    subprocess.run({prints}, check=True)

@pytest.mark.gpusonde(fail_on=["nan", "inf"], max_memory=64 << 20)
def test_a_list_and_a_number():
    subprocess.run({prints}, check=True)

@pytest.mark.gpusonde(fail_on="nan")
def test_nan():
    subprocess.run({makes_nan})

@pytest.mark.gpusonde(max_memory="1K")
def test_too_much_memory():
    subprocess.run({prints})
"""


def test_the_pytest_fixture_marker_and_settings():
    Path("pytest.ini").write_text(PYTEST_INI)
    Path("conftest.py").write_text("import os\nassert 'GPUSONDE_SOCKET' in os.environ\n")
    suite = PYTEST_SUITE.format(prints=program_with(PRINTS), makes_nan=program_with(MAKES_NAN))
    Path("test_suite.py").write_text(suite)
    result = execute(sys.executable, "-m", "pytest", "-v", "--strict-config", "--strict-markers")
    outcomes = re.findall(r"^test_suite.py::(\w+) ([A-Z]+)", result.stdout, re.MULTILINE)
    assert outcomes == [
        ("test_fixture", "PASSED"),
        ("test_bare_marker", "PASSED"),
        ("test_clean", "PASSED"),
        ("test_a_list_and_a_number", "PASSED"),
        ("test_nan", "FAILED"),
        ("test_too_much_memory", "FAILED"),
    ], result.stdout + result.stderr


# The firmware library and the shader includes

C_CONSTANTS = {
    "GPUSONDE_INIT": 1,
    "GPUSONDE_KERNEL": 2,
    "GPUSONDE_DATA_TRANSFER": 3,
    "GPUSONDE_SYNC": 4,
    "GPUSONDE_DEINIT": 5,
    "GPUSONDE_ERROR": 6,
    "GPUSONDE_DEVICE": 7,
    "GPUSONDE_INTERFACE": 8,
    "GPUSONDE_ALLOC": 9,
    "GPUSONDE_TOOL": 10,
    "GPUSONDE_MODULE": 11,
    "GPUSONDE_HOST_LOCAL": 0,
    "GPUSONDE_DEVICE_LOCAL": 1,
    "GPUSONDE_STATISTICS_ENABLE": 1,
    "GPUSONDE_LOG_LEVEL": 5,
}
C_USES = """
int (*exits)(int) = gpusonde_exit;
void (*writes)(const void *, size_t) = gpusonde_port_write;
uint64_t (*tells_time)(void) = gpusonde_port_nanoseconds;
uintptr_t (*enters)(void) = gpusonde_port_enter;
void (*leaves)(uintptr_t) = gpusonde_port_leave;
enum gpusonde_log_type type = GPUSONDE_KERNEL;

void use(enum gpusonde_locality locality, void *address, size_t size) {
    GPUSONDE_PRINTF("plain");
    GPUSONDE_PRINTF("%d %s", 1, "text");
    GPUSONDE_LOG(GPUSONDE_KERNEL, 1, "plain");
    GPUSONDE_LOG(GPUSONDE_MODULE, 5, "%d", 1);
    GPUSONDE_ALLOCATED(locality, address, size);
    GPUSONDE_FREED(locality, address);
}
"""
GLSL_ASSERTION = """#version 450
#extension GL_GOOGLE_include_directive : require
#include "{include}"
void main() {{ gpusonde_assert(gl_GlobalInvocationID.x > 0, ("x=%u", gl_GlobalInvocationID.x)); }}
"""
HLSL_ASSERTION = """#include "{include}"
[numthreads(1, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {{ gpusonde_assert(id.x > 0, ("x=%u", id.x)); }}
"""


@pytest.fixture(scope="module")
def includes():
    return Path(cli("--include-dir").stdout.strip())


def compiled(includes, *arguments):
    compiler, *flags = compile_command()
    result = execute(compiler, f"-I{includes}", *flags, "-Wall", "-Werror", *arguments)
    assert result.status == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "settings", [{}, {"GPUSONDE_STATISTICS_ENABLE": 0, "GPUSONDE_LOG_LEVEL": 2}]
)
def test_the_names_in_gpusonde_h(includes, settings):
    lines = ["#include <gpusonde.h>", C_USES]
    for name, value in (C_CONSTANTS | settings).items():
        lines.append(f'_Static_assert({name} == {value}, "{name}");')
    Path("use.c").write_text("\n".join(lines))
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    compiled(includes, *definitions, "-c", "use.c", includes / "gpusonde.c")


def test_the_shims_and_their_settings(includes):
    settings = ["-DGPUSONDE_HEAP_LOCALITY=our_locality", "-DGPUSONDE_THREAD_LOCAL=our_storage"]
    words = set(
        re.findall(r"\w+", compiled(includes, *settings, "-E", includes / "gpusonde_wrap.c"))
    )
    assert {"our_locality", "our_storage"} <= words
    for name in (
        "malloc",
        "calloc",
        "realloc",
        "aligned_alloc",
        "memalign",
        "posix_memalign",
        "free",
    ):
        assert f"__wrap_{name}" in words


@pytest.mark.parametrize(
    ("include", "name", "source"),
    [
        ("gpusonde.glsl", "a.comp", GLSL_ASSERTION),
        ("gpusonde.hlsli", "a.comp.hlsl", HLSL_ASSERTION),
        ("gpusonde.slang", "a.comp.hlsl", HLSL_ASSERTION),
    ],
    ids=["glsl", "hlsl", "slang"],
)
def test_the_shader_includes(includes, include, name, source):
    # Not through the cache of built shaders, which would miss a change to an include.
    Path(name).write_text(source.format(include=include))
    built = execute("glslangValidator", "-V", "-e", "main", f"-I{includes}", name, "-o", "a.spv")
    assert built.status == 0, built.stdout
    result = cli("run", "--fail-on", "assert", "--", *command("compute", shader="a.spv"))
    assert result.status == 1
    assert "assert: x=0" in result.stdout
