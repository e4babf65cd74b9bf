import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator

import click

from gpusonde import api
from gpusonde.client.instance import DeviceFacts
from gpusonde.collector.proofs.memory import recall
from gpusonde.doctor import self_test
from gpusonde.doctor.conformance.report import run_conformance
from gpusonde.doctor.identities import own_target
from gpusonde.doctor.proof.plants import CHECKS
from gpusonde.errors import Error
from gpusonde.report.console import say
from gpusonde.report.output import STDOUT, Output
from gpusonde.runtimes.registry import require_probes
from gpusonde.runtimes.vulkan.layer import layer_obstacle
from gpusonde.runtimes.vulkan.names import version_name
from gpusonde.text import one_line

_PROGRAM = [sys.executable, "-m", self_test.__name__]
_LISTING_SECONDS = 15
_OPTIONAL = {
    "vertex to geometry shaders": "vertexPipelineStoresAndAtomics",
    "fragment shaders": "fragmentStoresAndAtomics",
    "task and mesh shaders": "VK_EXT_mesh_shader",
    "ray tracing shaders": "VK_KHR_ray_tracing_pipeline",
    "shader objects": "VK_EXT_shader_object",
}


@click.command()
@click.option(
    "--full",
    is_flag=True,
    help="Run every conformance case, in under two minutes, and print a block for a bug report.",
)
def doctor(full: bool) -> int:
    """Check what works on each device, by printing from a built-in shader.

    The exit status is 1 if no device can print, or with --full if a case fails.

    \b
    Examples:
      gpusonde doctor
      gpusonde doctor --full
    """
    require_probes()
    if full:
        devices = _devices(timeout=_LISTING_SECONDS)
        say("testing each device; paste all that follows into a bug report")
        return 0 if run_conformance(devices, _print) else 1
    any_prints = False
    for index, device in enumerate(_devices()):
        _print(f"device {index}: {device.name}, Vulkan {version_name(device.api)}")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            trace = api.run([*_PROGRAM, str(index)], cwd="/")
        expected = [self_test.FORMAT % self_test.VALUE] * self_test.INVOCATIONS
        prints = trace.messages["text"].to_pylist() == expected
        any_prints |= prints
        findings = list(_proved(trace, prints))
        if prints:
            findings += _offered(device)
        findings += _remembered(device)
        for subject, finding in findings:
            _print(f"  {subject:<32}{finding}")
    return 0 if any_prints else 1


def _print(line: str) -> None:
    output = Output(STDOUT)
    output.write(f"{one_line(line)}\n".encode())
    output.check("the report")


def _devices(timeout: float | None = None) -> list[DeviceFacts]:
    try:
        listing = subprocess.run(
            _PROGRAM, capture_output=True, text=True, cwd="/", check=False, timeout=timeout
        )
    except subprocess.TimeoutExpired as error:
        raise Error(
            f"Vulkan is unusable: listing its devices took over {timeout} s; "
            "choose one driver with VK_DRIVER_FILES"
        ) from error
    # A layer or a driver may print lines of its own.
    found = [line for line in listing.stdout.splitlines() if line.startswith("[{")]
    if not found:
        errors = listing.stderr.splitlines()
        cause = errors[-1] if errors else "the loader lists no device"
        raise Error(
            f"Vulkan is unusable: {cause}; install a driver (on Debian, mesa-vulkan-drivers), "
            "and check VK_DRIVER_FILES if it is set"
        )
    return [DeviceFacts(**each) for each in json.loads(found[-1])]


def _proved(trace: api.Trace, prints: bool) -> Iterator[tuple[str, str]]:
    """Each subject that the test run tried, and what came of it."""
    if not len(trace.log) and not trace.status:
        yield "layer", f"FAILS: {layer_obstacle(os.environ) or 'the Vulkan loader did not load it'}"
        return
    arrived = f"{len(trace.messages)} of {self_test.INVOCATIONS} test messages arrived"
    if prints:
        yield "printf", f"works: {arrived}"
    elif trace.status:
        yield "printf", f"FAILS: the test program ended with status {trace.status}"
    elif trace.notices:
        yield "printf", f"FAILS: {trace.notices[0]}"
    else:
        yield "printf", f"FAILS: {arrived}"
    for row in trace.log.to_pylist():
        if row["event"] == "ring":
            yield "ring shared by", row["text"].partition("shared by ")[2]
        elif row["event"] == "sharing_failed":
            yield "ring", row["text"]
    memory = [(row["event"], row["size"]) for row in trace.memory.to_pylist()]
    counts = ("allocate", self_test.ALLOCATION_BYTES) in memory
    yield "memory statistics", "works" if counts else "FAILS: a test allocation was not seen"
    has_budget = any(event == "budget" for event, _ in memory)
    yield "heap budgets", "works" if has_budget else "no: the driver lacks VK_EXT_memory_budget"
    yield "runtime log", "works" if len(trace.log) else "FAILS: the layer was not loaded"


def _remembered(device: DeviceFacts) -> Iterator[tuple[str, str]]:
    """What came of the bugs that earlier runs planted on it."""
    results = recall(own_target(device))
    subjects = {
        True: "planted bugs found",
        False: "planted bugs MISSED",
        None: "planted bugs not yet tried",
    }
    for result, subject in subjects.items():
        if checks := [each for each in CHECKS if results.get(each) is result]:
            yield subject, ", ".join(checks)


def _offered(device: DeviceFacts) -> Iterator[tuple[str, str]]:
    """Each kind of shader that was not tried, and whether the driver has what it needs."""
    for subject, name in _OPTIONAL.items():
        if name in device.features or name in device.extensions:
            yield subject, f"can print: the driver has {name}"
        else:
            yield subject, f"no: the driver lacks {name}"
