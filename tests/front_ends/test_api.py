import gc
import shlex
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from building import compute
from running import cli, command, execute, wait_for

import gpusonde

TYPED = """debugPrintfEXT("%d %v2f %lu %s", int8_t(i - 1), f16vec2(i, 0.5), ~0ul - i, "s");
debugPrintfEXT("a %u", i); debugPrintfEXT("b %f", 1.0);"""


def test_run_gives_tables_and_typed_arguments():
    trace = gpusonde.run(command("compute", shader=compute(TYPED, size=4)), only="0..1")
    assert (trace.status, trace.finished, trace.notices) == (0, True, [])
    assert trace.messages.column_names[:6] == ["text", "file", "line", "x", "y", "z"]
    assert set(trace.memory["event"].to_pylist()) >= {"allocate", "bind", "free", "heap"}
    assert "dispatch" in trace.log["event"].to_pylist()
    small, vector, large, text = trace.arguments("test.comp:1")
    assert (small.dtype, vector.dtype, large.dtype) == (np.int8, np.float16, np.uint64)
    assert (small.tolist(), vector.tolist()) == ([-1, 0], [[0, 0.5], [1, 0.5]])
    assert (large.tolist(), text.tolist()) == ([2**64 - 1, 2**64 - 2], ["s", "s"])
    with pytest.raises(gpusonde.Error, match=r"choose one of shader-\w+#\d+ \('a %u'\)") as error:
        trace.arguments("test.comp:2")
    assert trace.arguments(str(error.value).split("one of ")[1].split()[0])[0].tolist() == [0, 1]


def test_a_temporary_trace_goes_with_its_object_and_a_named_one_stays():
    path = gpusonde.run(["true"]).path
    gc.collect()
    assert not path.exists()
    gpusonde.run(["sh", "-c", "exit $CODE"], "kept", env={"CODE": "4"})
    assert gpusonde.open("kept").status == 4
    with pytest.raises(gpusonde.Error, match="force"):
        gpusonde.run(["true"], "kept")


def test_a_program_that_cannot_start_leaves_the_old_trace():
    old = gpusonde.run(command("compute", shader=compute(TYPED)), "trace")
    with pytest.raises(gpusonde.Error, match="not found"):
        gpusonde.run(["no-such-program"], "trace", force=True)
    assert len(gpusonde.open("trace").messages) == 3
    gpusonde.run(["true"], "trace", force=True)
    assert len(old.messages) == 3


def test_run_follows_a_child_that_outlives_its_launcher():
    child = shlex.join(command("compute", shader=compute(TYPED), pause=1))
    script = f"mkfifo ready; (sleep 1; echo) | {child} 2>ready & read line <ready"
    assert len(gpusonde.run(["sh", "-c", script]).messages) == 3


def test_run_waits_for_a_child_that_starts_in_the_background_after_another_has_ended():
    one = shlex.join(command("compute", shader=compute(TYPED)))
    assert len(gpusonde.run(["sh", "-c", f"{one}; (sleep 0.5; {one}) &"]).messages) == 6


def test_run_uses_the_environment_and_folder_that_it_is_given():
    Path("bin").mkdir()
    Path("bin/app").write_text("#!/bin/sh\npwd >seen\n")
    Path("bin/app").chmod(0o755)
    env = {"PATH": str(Path("bin").absolute()), "GPUSONDE_VULKAN_OFF": "1"}
    trace = gpusonde.run(["app"], env=env, cwd="bin")
    assert Path("bin/seen").read_text().strip() == str(Path("bin").resolve())
    assert "GPUSONDE_VULKAN_OFF is set" in trace.notices[0]


def test_an_interrupted_run_kills_its_program_and_says_so_in_the_trace():
    program = ["sh", "-c", "echo $$ >pid; exec sleep 500"]
    script = f"import gpusonde; gpusonde.run({program}, 'trace')"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as caller:
        wait_for(lambda: Path("pid").exists() and Path("pid").read_text())
        caller.send_signal(signal.SIGINT)
    assert not Path(f"/proc/{int(Path('pid').read_text())}").exists()
    with pytest.warns(RuntimeWarning, match="killed by signal 9"):
        assert gpusonde.open("trace").status == 137


def test_losses_are_warnings():
    flood = command("compute", shader=compute('debugPrintfEXT("x");', size=64), x=999)
    with pytest.warns(RuntimeWarning) as warned:
        gpusonde.run(flood, ring_size="1K")
    assert "dropped" in str(warned[0].message)
    assert warned[0].filename == __file__


@pytest.mark.parametrize(
    ("arguments", "options", "phrase"),
    [
        ("true", {}, "as a list"),
        (["no-such-program"], {}, "not found"),
        (["true"], {"only": "a"}, "not a number"),
        (["true"], {"log": "Kernal"}, "Kernel"),
    ],
)
def test_bad_arguments(arguments, options, phrase):
    with pytest.raises(gpusonde.Error, match=phrase):
        gpusonde.run(arguments, "trace", **options)
    assert not Path("trace").exists()


def test_importing_a_submodule_shadows_no_function():
    import gpusonde.cli.commands.instrument
    import gpusonde.cli.commands.run

    assert all(callable(getattr(gpusonde, name)) for name in gpusonde.__all__)


def python(script):
    """Runs a script in a process of its own, since a process can start Vulkan only once."""
    prelude = """
        import gpusonde, wgpu
        from gpusonde.doctor import self_test

        def wgpu_device():
            return wgpu.gpu.request_adapter_sync().request_device_sync()

        def sizes(trace):
            return [row["size"] for row in trace.memory.to_pylist() if row["event"] == "allocate"]
    """
    script = textwrap.dedent(prelude) + textwrap.dedent(script)
    result = execute(sys.executable, "-c", script, env={"WGPU_BACKEND_TYPE": "Vulkan"})
    assert result.status == 0, result.stderr
    return result


def test_capture_more_than_once_with_one_device():
    result = python("""
        with gpusonde.capture() as first:
            device = wgpu_device()
            early = device.create_buffer(size=150 << 20, usage="STORAGE")
        between = device.create_buffer(size=200 << 20, usage="STORAGE")
        with gpusonde.capture("second") as second:
            early.destroy()
            device.create_buffer(size=250 << 20, usage="STORAGE")
        freed = {row["block"] for row in second.memory.to_pylist() if row["event"] == "free"}
        born = {row["block"] for row in second.memory.to_pylist() if row["event"] == "allocate"}
        print(max(sizes(first)) >= 150 << 20, [size >= 250 << 20 for size in sizes(second)])
        print(freed <= born)
    """)
    assert result.lines == ["True [True]", "True"]
    assert "Live at the DEVICE_LOCAL peak" in cli("memory", "second").stdout


def test_each_capture_has_its_own_messages():
    result = python("""
        for _ in range(2):
            with gpusonde.capture() as trace:
                self_test.main_on(0)
            print(trace.messages["text"].to_pylist(), sizes(trace))
            self_test.main_on(0)
    """)
    assert result.lines == [f"{['doctor 42'] * 4} [4096]"] * 2
    assert "Warning" not in result.stderr


def test_capture_after_the_instance_exists_says_so():
    result = python("""
        device = wgpu_device()
        with gpusonde.capture():
            pass
    """)
    assert "Vulkan was started before capture()" in result.stderr


def test_a_capture_may_end_in_an_exit_handler():
    result = python("""
        import atexit, contextlib
        stack = contextlib.ExitStack()
        atexit.register(stack.close)
        stack.enter_context(gpusonde.capture("trace"))
        self_test.main_on(0)
    """)
    assert "Traceback" not in result.stderr
    assert (len(gpusonde.open("trace").messages), gpusonde.open("trace").notices) == (4, [])


def test_misuse_of_capture():
    result = python("""
        with gpusonde.capture(only=1):
            pass

        def attempt(action):
            try:
                action()
            except gpusonde.Error as error:
                print(error)

        with gpusonde.capture() as trace:
            self_test.main_on(0)
            attempt(lambda: trace.messages)
            attempt(gpusonde.capture().__enter__)
        attempt(gpusonde.capture(only=3).__enter__)
    """)
    phrases = ["after the with block", "cannot nest", "the first one's options"]
    assert [phrase in line for phrase, line in zip(phrases, result.lines, strict=True)] == [
        True
    ] * 3
