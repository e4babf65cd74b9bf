"""The ways in which a program can reach a driver."""

import re
import shlex
from collections import Counter
from pathlib import Path

import pytest
from building import compute
from running import VALIDATION, cli, command, execute, faults, observe, run_compute

import gpusonde
from probes import build as probes

EXPECTED = ["i=0", "i=1", "i=2", "i=3"]
IMPORTING = pytest.mark.needs("imports_the_ring")
BEFORE_1_2 = pytest.mark.needs("has_addresses_before_vulkan_1_2")
SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")


@pytest.fixture
def code():
    body = 'data[i] = i + 1; debugPrintfEXT("i=%u", i);'
    return compute(body, "-g", "--target-env", "vulkan1.0", size=4)


def ran(path="out"):
    return Path(path).read_bytes()[:16] == b"\1\0\0\0\2\0\0\0\3\0\0\0\4\0\0\0"


@pytest.mark.parametrize(
    "settings",
    [
        "supply=inline with=maintenance5",
        "supply=inline with=library",
        "supply=object with=object",
        "secondary=1",
        "indirect=1",
        "every_set=1",
        "with=descriptor_buffer address=1",
        "own_validation=1",
        *(pytest.param(f"api={minor}", marks=BEFORE_1_2) for minor in (0, 1)),
        *(pytest.param(f"api={minor} features=none", marks=BEFORE_1_2) for minor in (0, 1)),
        pytest.param("api=1 features=features2", marks=BEFORE_1_2),
        *(f"api={minor}" for minor in (2, 3, 4)),
        "api=3 features=none",
        "api=2 features=features2",
        "api=2 features=pointer",
        "api=2 features=own-off",
        "api=3 features=own-on",
        "address=1",
    ],
)
def test_a_path_prints(code, settings):
    chosen = dict(each.split("=") for each in settings.split())
    result = run_compute(
        code, "--no-prefix", validate="own_validation" not in chosen, out="out", **chosen
    )
    assert (sorted(result.lines), result.notices, ran()) == (EXPECTED, [], True)


@pytest.mark.parametrize(
    ("settings", "copies", "devices"),
    [
        ({"reuse": 1, "submits": 3}, 3, 1),
        ({"threads": 4, "submits": 5}, 20, 1),
        ({"instances": 3, "threads": 2, "submits": 5}, 30, 3),
        ({"fork": 1}, 3, 3),
    ],
)
def test_many_at_once(code, settings, copies, devices):
    result = run_compute(code, "--no-prefix", validate=False, **settings)
    assert Counter(result.lines) == dict.fromkeys(EXPECTED, copies)
    assert (len(result.rows), result.notices) == (2 * devices, [])


def test_child_processes(code):
    one = shlex.join(command("compute", shader=code))
    observe(["sh", "-c", f"{one} & {one} & wait"], "-o", "trace")
    processes = Counter(gpusonde.open("trace").messages["process"].to_pylist())
    assert list(processes.values()) == [4, 4]


def test_a_second_queue_family_shares_the_ring(code):
    result = run_compute(code, "--no-prefix", family=1, env=faults("two-families"))
    assert sorted(result.lines) == EXPECTED
    assert "spy: a buffer is shared by 2 families" in result.stderr


@pytest.mark.parametrize(
    ("environment", "way"),
    [
        pytest.param(dict, "importing host memory", marks=IMPORTING),
        (lambda: {"GPUSONDE_SHARING": "copy"}, "a copying thread"),
        (lambda: {"GPUSONDE_SHARING": "dma-buf", **faults("dma-buf")}, "exporting a dma-buf"),
        (lambda: faults("refuse-import", "dma-buf"), "exporting a dma-buf"),
        pytest.param(lambda: faults("refuse-import"), "a copying thread", marks=IMPORTING),
        (lambda: faults("refuse-import", "dma-buf", "shifted-export"), "a copying thread"),
        (lambda: faults("refuse-import", "dma-buf", "intel"), "a copying thread"),
        pytest.param(
            lambda: faults("discrete", "dma-buf"), "importing host memory", marks=IMPORTING
        ),
        (lambda: faults("discrete", "dma-buf", "amd-coherent"), "exporting a dma-buf"),
    ],
)
def test_each_way_of_sharing_delivers_or_counts_everything(environment, way):
    code = compute('debugPrintfEXT("%u %v4u", i, uvec4(submit));', size=64)
    options = ["--no-prefix", "--log", "Tool", "--ring-size", "1M"]
    result = run_compute(code, *options, x=512, submits=3, env=environment())
    assert any(line.endswith(f"shared by {way}") for line in result.log)
    dropped = re.findall(r"([\d,]+) messages? dropped", result.stderr)
    assert len(set(result.lines)) == len(result.lines) >= 3 * 16384 - 2000
    assert len(result.lines) + sum(int(each.replace(",", "")) for each in dropped) == 3 * 32768
    assert re.search(f"ring shared by +{way}", cli("doctor", env=environment()).stdout)


@pytest.mark.parametrize(
    ("fault", "settings", "phrase"),
    [
        ("no-address", {}, "lacks bufferDeviceAddress"),
        ("refuse-features", {}, "refused the features that printing needs"),
        ("refuse-instrumented", {}, "refused an instrumented shader (VK_ERROR_UNKNOWN)"),
        ("refuse-ring", {}, "(VK_ERROR_OUT_OF_DEVICE_MEMORY); try a smaller --ring-size"),
        ("no-ring-type", {}, "(VK_ERROR_FEATURE_NOT_PRESENT); --log Tool shows how each way"),
        ("protected", {"queue_flags": 1}, "it has a protected queue"),
        ("", {"with": "ext_address"}, "enables VK_EXT_buffer_device_address"),
        ("", {"features": "unknown"}, "a structure of type 1999999000"),
        ("", {"supply": "identifier", "with": "identifier"}, "given by module identifier"),
        ("", {"capture": 1, "with": "pipeline_binary"}, "whose binary the program may save"),
    ],
)
def test_an_obstacle_is_named_once_and_the_program_runs_on(code, fault, settings, phrase):
    result = run_compute(code, out="out", submits=2, env=faults(fault), **settings)
    assert (result.stdout, ran()) == ("", True)
    assert [phrase in each for each in result.notices] == [True, False]
    assert "the reason given above" in result.notices[1]


@pytest.mark.skipif(not SWIFTSHADER.exists(), reason="needs Chromium's SwiftShader")
def test_swiftshader_shares_a_ring_that_survives_a_kill():
    code = compute('debugPrintfEXT("x"); atomicAdd(data[0], 1);')
    env = dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(SWIFTSHADER))
    result = run_compute(code, "--no-prefix", "--log", "Tool", ending="kill", status=137, env=env)
    assert any(line.endswith("shared by exporting a memory file") for line in result.log)
    assert (result.lines, result.validation_errors) == (["x"], set())


BY_IDENTIFIER = {"supply": "identifier_first", "with": "identifier"}


@pytest.mark.parametrize("options", [[], ["--trap-nan"], ["--kernel", "test.comp"]])
def test_a_program_that_gives_an_identifier_is_made_to_supply_the_code(code, options):
    result = run_compute(code, "--no-prefix", *options, out="out", env=faults(), **BY_IDENTIFIER)
    assert "the identifier was not enough" in result.stderr
    assert (sorted(result.lines), ran()) == (EXPECTED, True)
    assert not any("cannot print" in each for each in result.notices)


@pytest.mark.parametrize(("options", "fault"), [(["--no-messages"], ""), ([], "no-address")])
def test_an_identifier_is_left_alone_where_nothing_could_print(code, options, fault):
    result = run_compute(code, *options, out="out", env=faults(fault), **BY_IDENTIFIER)
    assert ("the identifier sufficed" in result.stderr, ran()) == (True, True)


def test_the_program_gets_no_command_of_an_extension_that_only_the_layer_enabled():
    program = command("memory", do="not_enabled", api=1, features="none")
    assert observe(program, validate=False).lines == execute(*program).lines == []


def test_the_loaders_structures_agree_with_its_header():
    places = {
        ("LoaderNegotiation", "VkNegotiateLayerInterface"): {
            "version": "loaderLayerInterfaceVersion",
            "get_instance_proc": "pfnGetInstanceProcAddr",
            "get_device_proc": "pfnGetDeviceProcAddr",
            "get_physical_device_proc": "pfnGetPhysicalDeviceProcAddr",
        },
        ("LoaderLink", "VkLayerInstanceLink"): {"get_instance_proc": "pfnNextGetInstanceProcAddr"},
        ("LoaderLink", "VkLayerDeviceLink"): {"get_device_proc": "pfnNextGetDeviceProcAddr"},
        ("LoaderCreateInfo", "VkLayerInstanceCreateInfo"): {"function": "function", "link": "u"},
        ("LoaderCreateInfo", "VkLayerDeviceCreateInfo"): {"function": "function", "link": "u"},
    }
    facts = [
        f"offsetof({ours}, {own}) == offsetof({theirs}, {other})"
        for (ours, theirs), members in places.items()
        for own, other in members.items()
    ]
    facts += ["offsetof(LoaderCreateInfo, second_callback) == sizeof(VkLayerDeviceCreateInfo)"]
    facts += ["LOADER_LINK_INFO == VK_LAYER_LINK_INFO"]
    source = f'#include <vulkan/vk_layer.h>\n#include "{probes.SOURCES}/vulkan/core/loader.h"\n'
    source += "".join(f'_Static_assert({each}, "");\n' for each in facts)
    result = execute(
        "cc", "-fsyntax-only", "-I/usr/include/vulkan", "-xc", "-", input=source.encode()
    )
    assert result.status == 0, result.stderr


def test_a_shader_with_no_printf_reaches_the_driver_untouched():
    code = compute("data[i] = 1;")
    spied = re.findall("spy: (.*)", run_compute(code, env=faults("spy")).stderr)
    assert spied == [f"module of {code.stat().st_size} bytes", "pipeline instrumented=0 cached=1"]


def test_a_pipeline_cache_never_holds_an_instrumented_shader(code):
    for _ in range(2):
        result = run_compute(code, "--no-prefix", cache="cache", env=faults("spy"))
        assert sorted(result.lines) == EXPECTED
        assert re.findall("spy: pipeline (.*)", result.stderr) == ["instrumented=1 cached=0"]
    assert execute(*command("compute", shader=code, cache="cache", out="out")).status == 0
    assert ran()


def test_a_saved_shader_binary_is_the_plain_one(code):
    settings = {"supply": "object", "with": "object"}
    assert sorted(run_compute(code, "--no-prefix", binary="saved", **settings).lines) == EXPECTED
    execute(*command("compute", shader=code, binary="plain", **settings))
    assert Path("saved").read_bytes() == Path("plain").read_bytes()
    again = run_compute(code, binary="saved", out="out", **settings)
    assert ran()
    assert "made from a binary cannot print" in again.notices[0]


def test_a_malformed_module_goes_to_the_driver_unchanged(code):
    Path("cut.spv").write_bytes(code.read_bytes()[:-8])
    result = run_compute("cut.spv", supply="unused", env=faults("spy"))
    assert "goes to the driver unchanged" in result.notices[0]
    assert re.findall("spy: (.*)", result.stderr) == [f"module of {code.stat().st_size - 8} bytes"]


@pytest.mark.parametrize("settings", [{}, {"secondary": 1}, {"indirect": 1}])
def test_dispatch_ids(settings):
    code = compute('debugPrintfEXT("%u", submit * 3 + dispatch + 1);', size=2)
    options = ["--dispatch-ids", "--sort", "-o", "trace"]
    result = run_compute(code, *options, dispatches=3, submits=2, label="pass", **settings)
    expected = [
        f"test.comp:1 [{x},0,0] {n} in the compute stage of test.comp, launch {n}, "
        f'under "pass {(n - 1) % 3}"'
        for n in range(1, 7)
        for x in range(2)
    ]
    assert result.lines == cli("messages", "trace", "--sort").lines == expected
    for row in gpusonde.open("trace").messages.to_pylist():
        assert row["label"] == f"pass {(row['launch'] - 1) % 3}"


@pytest.mark.parametrize("sharing", ["import", "copy"])
def test_sync_interleaves_with_the_programs_own_prints(sharing):
    code, env = compute('debugPrintfEXT("device %u", submit);'), {"GPUSONDE_SHARING": sharing}
    result = run_compute(code, "--sync", "--no-prefix", submits=30, say=1, env=env)
    assert result.lines == [f"{who} {n}" for n in range(30) for who in ("device", "host")]


def test_vkcube_runs_and_its_frames_are_marked():
    cube = ["xvfb-run", "-a", "vkcube", "--c", "5"]
    result = observe(
        cube, "--log", "Interface,Kernel", "-o", "trace", env={"VK_INSTANCE_LAYERS": VALIDATION}
    )
    assert sum("presented" in line for line in result.log) == 5
    assert any("draw of 36 vertices x 1" in line for line in result.log)
    alone = execute(*cube, env={"VK_INSTANCE_LAYERS": VALIDATION})
    ours, its_own = (set(re.findall(r"VUID-[\w-]+", each.stdout)) for each in (result, alone))
    assert ours <= its_own
    assert "(5 presents mark them)" in cli("memory", "trace").stdout


def test_doctor_proves_printing_and_says_what_fails():
    well = cli("doctor", env={"VK_INSTANCE_LAYERS": VALIDATION})
    assert (well.status, "Validation Error" in well.stdout) == (0, False)
    assert re.search("printf +works: 4 of 4", well.stdout)
    ill = cli("doctor", env=faults("no-address"))
    assert ill.status == 1
    assert re.search("printf +FAILS: .*lacks bufferDeviceAddress", ill.stdout)
    nothing = {"VK_DRIVER_FILES": "/none.json", "VK_ICD_FILENAMES": "/none.json"}
    assert cli("doctor", env=nothing).is_refusal("install a driver")
