"""Runs gpusonde as a user would."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from building import BUILT, FAULT_LAYER, fault_layer, program

GPUSONDE = str(Path(sys.executable).with_name("gpusonde"))
VALIDATION = "VK_LAYER_KHRONOS_validation"
_SYNCHRONIZATION_VALIDATION = {
    "VK_LAYER_VALIDATE_SYNC": "1",
    # The name that validation layer 1.3.239 knows.
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    # Later ones would warn of that name on the program's stdout.
    "VK_LAYER_MESSAGE_ID_FILTER": "VALIDATION-SETTINGS",
}
VALIDATING = {"VK_INSTANCE_LAYERS": VALIDATION, **_SYNCHRONIZATION_VALIDATION}
TIMEOUT_SECONDS = 180
LACKS_FEATURE = 77
LACKED = re.compile(r"VK_[A-Z]+_[a-z0-9_]+|the feature \w+")
_ROW = re.compile(
    r"^ *(\w+_LOCAL): +(\d+)B peak / +(\d+)B allocated / +(\d+)B freed / +(\d+)B live$",
    re.MULTILINE,
)
# All tests share what is proved of each driver, so that few pay for it and none writes to the home.
os.environ["GPUSONDE_CACHE"] = str(BUILT / "cache")


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return self.stdout.splitlines()

    @property
    def findings(self):
        """The lines, without the binding and the launch that end them."""
        return [re.sub(r"( \(set .*\))? in the \w+ stage of .*", "", line) for line in self.lines]

    @property
    def notices(self):
        """Without those that a busy machine may cause."""
        return re.findall(r"^gpusonde: (?!after \d+ s, )(.*)", self.stderr, re.MULTILINE)

    @property
    def sites(self):
        """The location and the count of each site that the closing findings show in full."""
        sites = []
        for line in self.stderr.splitlines():
            if headline := re.match(r"(\S+): error: ", line):
                origin = headline[1]
            elif count := re.match(r"   .* ([\d,]+) (?:invocation|time)s?( in all)?$", line):
                leads_to = re.match(r"    it leads to: (\S+): ", line)
                sites.append((leads_to[1] if leads_to else origin, int(count[1].replace(",", ""))))
        return sites

    @property
    def log(self):
        return re.findall(r"^\w+ --> (.*)", self.stderr, re.MULTILINE)

    @property
    def rows(self):
        """Each row of the memory tables, as its name, peak, allocated, freed and live."""
        return [
            (name, *map(int, sizes)) for name, *sizes in _ROW.findall(self.stderr + self.stdout)
        ]

    @property
    def validation_errors(self):
        return set(re.findall(r"^VALIDATION (\S+)", self.stderr, re.MULTILINE))

    def is_refusal(self, *phrases, status=125):
        """One line that names the cause, and so no traceback."""
        assert (self.status, self.stderr.count("\n")) == (status, 1), self.stderr
        assert all(phrase in self.stderr for phrase in phrases), self.stderr
        return True


def execute(*command, env=None, timeout=TIMEOUT_SECONDS, **options):
    done = subprocess.run(
        [*map(str, command)],
        capture_output=True,
        env={**os.environ, **(env or {})},
        timeout=timeout,
        **options,
    )
    return Result(done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace"))


def cli(*arguments, **options):
    return execute(GPUSONDE, *arguments, **options)


def command(name, /, **settings):
    """One of tests/programs. Its source lists its settings."""
    return [str(program(name)), *(f"{key}={value}" for key, value in settings.items())]


def faults(*names):
    """The environment that puts tests/programs/fault_layer.c below gpusonde's layer."""
    path = (
        f"{fault_layer()}:{os.environ.get('VK_LAYER_PATH', '/usr/share/vulkan/explicit_layer.d')}"
    )
    return {"VK_LAYER_PATH": path, "VK_INSTANCE_LAYERS": FAULT_LAYER, "FAULTS": ",".join(names)}


def observe(program_command, *options, env=None, status=0, validate=True):
    """Runs a program under gpusonde. Unless layers are given, the validation layer lies below."""
    env = {
        "VK_INSTANCE_LAYERS": VALIDATION * validate,
        **_SYNCHRONIZATION_VALIDATION,
        **(env or {}),
    }
    result = cli("run", *options, "--", *program_command, env=env)
    if result.status == LACKS_FEATURE:
        pytest.skip(f"the driver lacks {LACKED.search(result.stderr)[0]}")
    assert result.status == status, result.stderr
    if result.validation_errors:
        alone = execute(*program_command, env=env)
        assert result.validation_errors <= alone.validation_errors, result.stderr
    return result


def run_compute(shader, *options, env=None, status=0, validate=True, **settings):
    program_command = command("compute", shader=shader, **settings)
    return observe(program_command, *options, env=env, status=status, validate=validate)


@contextmanager
def started(*arguments, env=None, **options):
    """gpusonde in the background, in a process group that is killed afterwards."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [GPUSONDE, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        text=True,
        start_new_session=True,
        **pipes | options,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)


def wait_for(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def oldest_vulkan(code):
    """For gpusonde's own shaders. One with subgroups has SPIR-V 1.3, which came with Vulkan 1.1."""
    return "vulkan1.1" if code[5] == 3 else "vulkan1.0"


def require_valid(code, environment="vulkan1.3"):
    checked = execute("spirv-val", "--target-env", environment, "-", input=code)
    assert checked.status == 0, checked.stderr


@cache
def device_name():
    table = cli("run", "--", program("memory")).stderr
    return [*re.findall(r"statistics: (.*), process", table), "none"][0]
