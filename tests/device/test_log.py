import json
import re

import pytest
from building import compute, shader
from running import cli, command, observe, run_compute


def test_the_variable_is_the_default_for_the_option():
    idle, env = command("memory"), {"GPUSONDE_DEBUG": "Deinit"}
    assert {line.split()[0] for line in observe(idle, env=env).log} == {"[Deinit]"}
    assert {line.split()[0] for line in observe(idle, "--log=Init", env=env).log} == {"[Init]"}
    assert cli("run", "true", env={"GPUSONDE_DEBUG": "Synk"}).is_refusal("GPUSONDE_DEBUG", "Sync?")


def test_a_compute_run_in_order():
    code = compute('debugPrintfEXT("x");')
    log = run_compute(code, "--log", "all", x=3, y=2, name="blur", label="pass").log
    time = r"\d+\.\d{3} ms"
    expected = [
        rf'\[Init\] instance created in {time} for Vulkan 1.3.0, application "test"',
        rf"\[Device\] device 0 created in {time}: .+, Vulkan 1",
        r"\[Alloc\] allocated memory 0x\w+: 1048576 B from heap \d",
        rf"\[Module\] created shader module 0x\w+ of {code.stat().st_size} B in {time}",
        r"\[Tool\] made a ring",
        rf"\[Tool\] instrumented a shader in {time}",
        rf"\[Module\] created compute pipeline 0x\w+; the call made 1 in {time}",
        r'\[Interface\] recorded in .*: label "pass 0" begins',
        r'\[Kernel\] recorded in .*: dispatch of 3x2x1 groups with pipeline "blur", under "pass 0"',
        rf"\[Sync\] submitted to queue 0x\w+ in {time}; command buffers: 1",
        rf"\[Sync\] waited {time} for a fence: VK_SUCCESS",
        r"\[Alloc\] freed memory 0x\w+: 1048576 B",
        r"\[Deinit\] device 0 destroyed",
    ]
    rest = iter(log)
    for pattern in expected:
        assert any(re.match(pattern, line) for line in rest), pattern


def test_copies_have_their_bytes_names_and_innermost_label():
    lead = '[DataTransfer] recorded in command buffer "uploads": '
    assert observe(command("memory", do="copies"), "--log", "DataTransfer,Error").log == [
        lead + 'fill of 4000 B of buffer "from", under "outer"',
        lead + 'copy of 100 B from buffer "from" to buffer "to", under "inner"',
        lead + 'copy of 28 B from buffer "from" to buffer "to", under "inner"',
        lead + 'update of 8 B of buffer "to", under "outer"',
        lead + 'fill of 16 B of buffer "to"',
        "[Error] vkGetPhysicalDeviceImageFormatProperties returned VK_ERROR_FORMAT_NOT_SUPPORTED",
    ]


def test_draws_and_image_copies():
    stages = {name: shader(f"stage.{name}") for name in ("vert", "frag")}
    drawing = command("graphics", instances=2, **stages)
    draw, copy = observe(drawing, "--no-messages", "--log", "Kernel,DataTransfer").log
    assert 'draw of 3 vertices x 2 with pipeline "stage.vert+stage.frag"' in draw
    assert 'copy of 65536 B from image "target" to buffer' in copy


def test_a_reused_handle_does_not_keep_its_old_name():
    log = observe(command("memory", do="story"), "--log", "Alloc", validate=False).log
    freed = re.findall(r'freed memory ("\w+"|0x)', "\n".join(log))
    assert freed == ['"early"', '"arena"', "0x"]


def test_labels_and_names_hold_across_batches():
    settings = {"dispatches": 3000, "submits": 8, "label": "pass", "name": "blur"}
    log = run_compute(compute(""), "--log", "Kernel", validate=False, **settings).log
    assert [line.partition(" with ")[2] for line in log] == [
        f'pipeline "blur", under "pass {index}"' for index in range(3000)
    ] * 8


@pytest.mark.parametrize(
    ("options", "hooked"),
    [
        ("", set()),
        ("--log Kernel", {"vkCmdDraw", "vkCreateComputePipelines"}),
        ("--log Sync", set()),
        ("--log DataTransfer", {"vkCmdCopyBuffer"}),
        (
            "--log Error",
            {"vkAllocateMemory", "vkQueueSubmit", "vkCreateFence", "vkCreateComputePipelines"},
        ),
    ],
)
def test_only_calls_that_a_selected_type_needs_are_intercepted(options, hooked):
    result = observe(
        command("memory", do="hooks"), "--no-messages", "--no-memory", *options.split()
    )
    # A submit can always report a lost device.
    assert set(result.lines) == hooked | {"vkQueueSubmit"}


def test_a_trace_keeps_level_1_unless_told_otherwise():
    copies = command("memory", do="copies")
    assert observe(copies, "-o", "plain").log == []
    live = observe(copies, "-o", "chosen", "--log", "Alloc:2").log
    assert [f"vulkan --> {line}" for line in live] == cli("log", "chosen").lines
    rows = list(map(json.loads, cli("log", "plain", "--format", "jsonl").lines))
    assert {row["level"] for row in rows} == {1}
    assert sum(row["bytes"] for row in rows if row["event"] == "copy_buffer") == 128
    (line,) = cli(
        "log", "plain", "chosen", "--type", "DataTransfer", "--text", "update", "--times"
    ).lines
    assert re.match(r"\d\d:\d\d:\d\d\.\d{6} \d+/\d+ vulkan --> \[DataTransfer\]", line)
