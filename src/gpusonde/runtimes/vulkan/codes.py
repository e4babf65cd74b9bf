"""The notices that only Vulkan raises."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

from gpusonde.events.notices import Code, Missed, Weight
from gpusonde.events.site_kinds import HAZARDS, RACES, UNINIT
from gpusonde.runtimes.vulkan.binding_doubts import Doubt
from gpusonde.runtimes.vulkan.names import result_name, stage_name
from gpusonde.text import counted
from gpusonde.wire.control import Problem

_SHADER_WORK = (Missed.SHADER_WORK,)
_SHOWN_KERNELS = 4
_NO_PRINTING = "shaders cannot print on {device}: "
_LACK_OF_ROOM = (
    "VK_ERROR_OUT_OF_DEVICE_MEMORY",
    "VK_ERROR_OUT_OF_HOST_MEMORY",
    "VK_ERROR_MEMORY_MAP_FAILED",
)

_FAILURES = {
    Problem.INSTANCE_FAILED: (
        "the program could not create a Vulkan instance ({result}); "
        "check the driver with gpusonde doctor, and VK_DRIVER_FILES if it is set"
    ),
    Problem.DEVICE_FAILED: (
        "the program could not create a Vulkan device ({result}); "
        "check with vulkaninfo that the driver has what the program asks for"
    ),
}
# Work that did not run to its end.
_MISHAPS = {
    Problem.DEVICE_LOST: (
        "{device} was lost (VK_ERROR_DEVICE_LOST), so its last work did not finish, and messages "
        "may be missing; the usual causes are a shader that runs too long, and a bad address or "
        "index"
    ),
    Problem.PIPELINE_FAILED: (
        "the program could not create a pipeline or a shader on {device} ({result}), so its code "
        "never ran; --log Error names the call"
    ),
    Problem.SUBMIT_FAILED: (
        "a submit to {device} failed ({result}), so its work never ran; --log Error names the call"
    ),
}
# Shaders that run as the program supplied them.
_OBSTACLES = {
    Problem.NO_BUFFER_ADDRESS: (
        _NO_PRINTING
        + "its driver lacks bufferDeviceAddress at the Vulkan version that the program "
        "asks for; Vulkan 1.2 or a newer driver may have it"
    ),
    Problem.EXT_BUFFER_ADDRESS: (
        _NO_PRINTING + "the program enables VK_EXT_buffer_device_address, which rules out the "
        "feature that gpusonde needs; use VK_KHR_buffer_device_address instead"
    ),
    Problem.NO_DEVICE_SCOPE: (
        _NO_PRINTING + "the program enables vulkanMemoryModel, and the driver lacks "
        "vulkanMemoryModelDeviceScope; a newer driver may have it"
    ),
    Problem.DEVICE_GROUP: _NO_PRINTING + "it is a group of several devices; use a single one",
    Problem.PROTECTED_QUEUE: (
        _NO_PRINTING + "it has a protected queue, whose work may write nothing that can be read"
    ),
    Problem.UNKNOWN_STRUCTURE: (
        _NO_PRINTING + "the program passes a structure of type {detail}, which gpusonde cannot "
        "copy; if it is a new one, reinstall gpusonde from source to learn of it"
    ),
    Problem.FEATURES_REFUSED: (
        _NO_PRINTING + "the driver refused the features that printing needs ({result})"
    ),
    Problem.TOO_MANY_SITES: (
        "some shaders cannot print on {device}: its heap is small, so gpusonde keeps counters for "
        "only {detail:,} sites there; instrument fewer shaders with --kernel"
    ),
    Problem.STAGE_CANNOT_STORE: (
        "{stage} shaders cannot print on {device}: that stage cannot write to memory there"
    ),
    Problem.DRIVER_REFUSED_SHADER: (
        "the driver for {device} refused an instrumented shader ({result}), "
        "so the original runs and prints nothing"
    ),
    Problem.MODULE_IDENTIFIER: (
        "a shader given by module identifier cannot print on {device}; "
        "clear the program's pipeline cache, so that it supplies SPIR-V"
    ),
    Problem.SHADER_BINARY: (
        "a shader object made from a binary cannot print on {device}; "
        "clear the program's shader cache, so that it supplies SPIR-V"
    ),
    Problem.PIPELINE_BINARY: (
        "a pipeline made from binaries cannot print on {device}; "
        "turn off the program's use of VK_KHR_pipeline_binary"
    ),
    Problem.PIPELINE_CAPTURED: (
        "a pipeline whose binary the program may save cannot print on {device}, since that binary "
        "would fault in a later run; turn off the program's use of VK_KHR_pipeline_binary"
    ),
    Problem.UNKNOWN_PIPELINE: (
        "the shaders of a vendor's own kind of pipeline, such as VK_NV_ray_tracing's, cannot print "
        "on {device}; use the KHR or EXT form"
    ),
    Problem.NAMED_TOO_LATE: (
        "a pipeline got a name that --kernel asks for too late to be instrumented on {device}; "
        "choose it by its shader instead, which gpusonde kernels --each lists"
    ),
    Problem.REPLACEMENT_FAILED: (
        "--replace: a pipeline could not be made with its replacement on {device} ({result}), "
        "so the original runs"
    ),
    Problem.NO_CODE_TO_REPLACE: (
        "--replace cannot reach a shader that the program gives {device} as a binary or an "
        "identifier; clear the program's shader cache, so that it supplies SPIR-V"
    ),
    Problem.NO_WORKSPACE: (
        "device addresses and workgroups cannot be checked on {device}, nor digests made: there "
        "was no memory for gpusonde's own use ({result})"
    ),
    Problem.TOO_MANY_BUFFERS: (
        "device addresses are no longer checked on {device}: gpusonde can follow {detail:,} live "
        "buffers that have one"
    ),
    Problem.OUT_OF_MEMORY: (
        "a shader cannot print on {device}, since gpusonde's layer ran out of host memory"
    ),
}


def _no_ring(device: str, result: str, **_: object) -> str:
    text = _NO_PRINTING.format(device=device) + f"no memory could be shared with it ({result}); "
    if result in _LACK_OF_ROOM:
        return text + "try a smaller --ring-size, or free some of the device's memory"
    return text + "--log Tool shows how each way of sharing failed"


def _no_room(name: str, check: str, need: str) -> Code:
    text = f"a submit to {{device}} was not checked for {check}: there was no memory for {need}"
    return Code(name, Weight.PROBLEM, text, _SHADER_WORK, only_for=(check,))


PROBLEMS = {
    Problem.NO_SUBGROUP_SIZE: Code(
        "no_subgroup_size",
        Weight.PROBLEM,
        "--subgroup-size did not take effect: {device} has no subgroups of {detail} for it",
        _SHADER_WORK,
        lasts=True,
    ),
    Problem.NOT_FILLED: Code(
        "not_filled",
        Weight.PROBLEM,
        "reads of unwritten memory may be missed on {device}: gpusonde could not mark "
        "{detail:size} of new memory as unwritten, and perhaps more",
        _SHADER_WORK,
        lasts=True,
        only_for=(UNINIT.name,),
    ),
    Problem.NO_FOOTPRINTS: _no_room("no_footprints", HAZARDS.name, "what its launches touch"),
    Problem.NO_STAMPS: _no_room("no_stamps", RACES.name, "the shadows of its buffers and images"),
    Problem.NO_RING: Code("no_ring", Weight.PROBLEM, _no_ring, _SHADER_WORK, lasts=True),
    **{
        key: Code(key.name.lower(), Weight.PROBLEM, text, (Missed.SHADER_WORK, Missed.ALLOCATIONS))
        for key, text in _FAILURES.items()
    },
    **{
        key: Code(key.name.lower(), Weight.PROBLEM, text, _SHADER_WORK)
        for key, text in _MISHAPS.items()
    },
    **{
        key: Code(key.name.lower(), Weight.PROBLEM, text, _SHADER_WORK, lasts=True)
        for key, text in _OBSTACLES.items()
    },
}


class Activity(Enum):
    """What is known of the launch that a device has reached."""

    BEGUN = "begun"
    RUNNING = "running"
    NOT_STARTED = "not_started"


_ACTIVITIES = {
    Activity.BEGUN: "the device {has} reached {begun}",
    Activity.RUNNING: "the device {is} running {begun}",
    Activity.NOT_STARTED: (
        "the device {has} reached {begun}, but not started it: the driver {is} most likely "
        "compiling it"
    ),
}


def _culprit(fields: Mapping[str, Any], is_past: bool) -> str:
    """Such as `submit 3, with blur, sum; the device is running sum, launch 7`."""
    first, last = fields["submits"]
    text = f"submit {first}" if first == last else f"submits {first} to {last}"
    if kernels := fields["kernels"][:_SHOWN_KERNELS]:
        text += f", with {', '.join(kernels)}"
    if (more := fields["kernel_count"] - len(kernels)) > 0:
        text += f" and {counted(more, 'more kernel')}"
    if "begun" in fields:
        verbs = {"is": "was", "has": "had"} if is_past else {"is": "is", "has": "has"}
        activity = _ACTIVITIES[Activity(fields["activity"])]
        return f"{text}; {activity.format(begun=fields['begun'], **verbs)}"
    return text if fields["is_numbered"] else f"{text}; --dispatch-ids tells which launch"


def _still_waiting(process: int, seconds: int, **fields: Any) -> str:
    return f"after {seconds} s, process {process} still waits for {_culprit(fields, is_past=False)}"


def _work_unfinished(process: int, count: int, **fields: Any) -> str:
    return (
        f"process {process} had not waited for {counted(count, 'submit')} when its run or capture "
        "ended, so that work may not have finished; wait for the device first. It is "
        + _culprit(fields, is_past=True)
    )


def _lost_during(process: int, **fields: Any) -> str:
    return f"process {process} lost its device during {_culprit(fields, is_past=True)}"


_USE_SETS = "; run it with descriptor sets, if the program has that choice"
_DOUBTS = {
    Doubt.NO_CODE: (
        "gpusonde has no SPIR-V that it can read for one of its shaders; if the program keeps "
        "shader binaries, clear that cache"
    ),
    Doubt.GENERATED: "the device generates its commands; record them on the host instead",
    Doubt.UNFOLLOWED: (
        "it is bound or launched in a way that gpusonde does not follow, such as a vendor's "
        "extension; turn that off"
    ),
    Doubt.NOT_BOUND: (
        "one of its descriptors has no place in a bound descriptor buffer or heap; check the "
        "offsets, mappings and push data with the validation layer"
    ),
    Doubt.NOT_MAPPED: (
        "its descriptors lie in memory that is not mapped; keep that memory mapped at each submit"
    ),
    Doubt.DEVICE_WRITES: (
        "a transfer or a shader may write where its descriptors lie; write them from the host"
    ),
    Doubt.HELD_BACK: (
        "its submit waits for a timeline value that nothing has been submitted to signal, so the "
        "host may still change its descriptors; signal first"
    ),
    Doubt.STRANGE_BYTES: (
        "a descriptor in a buffer or a heap is of no live resource that gpusonde knows; write it "
        "before the submit, and again when its resource is destroyed"
    ),
    Doubt.SHARED_BYTES: "several live resources give the same descriptor" + _USE_SETS,
    Doubt.STRANGE_LAYOUT: (
        "its descriptor buffer has mutable descriptors, or an array of combined images that this "
        "driver splits" + _USE_SETS
    ),
    Doubt.TOO_LARGE: "an array of its descriptors is too large to read at each submit" + _USE_SETS,
    Doubt.INDEXES_HEAP: (
        "a shader indexes a descriptor heap directly, or through an array with no constant length; "
        "map bindings of a fixed size instead"
    ),
    Doubt.INDIRECT: (
        "a binding is mapped through device memory or a shader record; map it by a constant offset "
        "or by push data instead"
    ),
    Doubt.SEVERAL_PLACES: (
        "its shaders map one set and binding to several places in a heap; give each a binding of "
        "its own"
    ),
    Doubt.STRANGE_ADDRESS: (
        "a binding is mapped to an address that lies in no live buffer, or in several; check what "
        "the program pushes"
    ),
}


def _bindings_unknown(kernel: str, doubt: str, **_: object) -> str:
    return f"gpusonde cannot tell all that {kernel} binds: {_DOUBTS[Doubt(doubt)]}"


WORK_UNFINISHED = Code("work_unfinished", Weight.PROBLEM, _work_unfinished, _SHADER_WORK)
LOST_DURING = Code("lost_during", Weight.PROBLEM, _lost_during)
STILL_WAITING = Code("still_waiting", Weight.ADVICE, _still_waiting, is_urgent=True)
STILL_COMPILING = Code(
    "still_compiling",
    Weight.ADVICE,
    "after {seconds} s, the driver is still compiling {kernel} for process {process}",
    is_urgent=True,
)
_OVERLAP = (
    "process {process} had launches wait for a timeline semaphore that nothing had been submitted "
    "to signal, and they may have run beside those of another queue with the same launch words, "
)
LAUNCHES_IN_DOUBT = Code(
    "launches_in_doubt", Weight.ADVICE, _OVERLAP + "so their messages have no launch number"
)
FILTER_IN_DOUBT = Code(
    "filter_in_doubt",
    Weight.PROBLEM,
    _OVERLAP + "so --launch and --frame may have kept the wrong messages; use --kernel instead",
    _SHADER_WORK,
)
DIGESTS_IN_DOUBT = Code(
    "digests_in_doubt",
    Weight.PROBLEM,
    _OVERLAP + "so their digests may be mixed up or missing; submit the signal first",
    _SHADER_WORK,
)
BINDINGS_UNKNOWN = Code("bindings_unknown", Weight.PROBLEM, _bindings_unknown, _SHADER_WORK)
DESCRIPTORS_UNCHECKED = Code(
    "descriptors_unchecked",
    Weight.PROBLEM,
    "some descriptors of process {process} were not checked, since {reason}",
    _SHADER_WORK,
)
MEMORY_UNCHECKED = Code(
    "memory_unchecked",
    Weight.PROBLEM,
    "some buffers or images were not checked for {checks:list}: {reason}",
    _SHADER_WORK,
)
HAZARDS_UNJUDGED = Code(
    "hazards_unjudged",
    Weight.PROBLEM,
    "what some launches of process {process} touched did not arrive, so they were not checked for "
    "hazards; let it wait for a fence or destroy its device before it ends",
    _SHADER_WORK,
)
DIGESTS_UNREAD = Code(
    "digests_unread",
    Weight.LOSS,
    "the digests of {count:count batch} did not arrive from process {process}; let it wait for a "
    "fence or destroy its device before it ends",
    _SHADER_WORK,
)
DIGESTS_DAMAGED = Code(
    "digests_damaged",
    Weight.LOSS,
    "something wrote over the digests of process {process}, such as a shader with a bad address",
    _SHADER_WORK,
)
ERRORS_UNREAD = Code(
    "errors_unread",
    Weight.LOSS,
    "the rounding errors of {count:count batch} did not arrive from process {process}; let it wait "
    "for a fence or destroy its device before it ends",
    _SHADER_WORK,
)
ERRORS_DAMAGED = Code(
    "errors_damaged",
    Weight.LOSS,
    "something wrote over the sums of rounding errors of process {process}, such as a shader with "
    "a bad address",
    _SHADER_WORK,
)
ERRORS_IN_DOUBT = Code(
    "errors_in_doubt",
    Weight.PROBLEM,
    _OVERLAP + "so their rounding errors may be mixed up or missing; submit the signal first",
    _SHADER_WORK,
)
KERNELS_NAMELESS = Code(
    "kernels_nameless", Weight.ADVICE, "some kernels are known only by a hash; {way}"
)
SILENT_WITHOUT_DEVICE = Code(
    "silent_without_device",
    Weight.ADVICE,
    "no messages: no Vulkan device was created (gpusonde doctor lists those that can be used)",
    explains_silence=True,
)
SILENT_WITHOUT_LAYER = Code(
    "silent_without_layer", Weight.ADVICE, "no messages: {obstacle}", explains_silence=True
)


def describe_detail(detail: int) -> dict[str, object]:
    """A problem's detail is a result, a stage or a plain number, and its sentence knows which."""
    return {"detail": detail, "result": result_name(detail), "stage": stage_name(detail)}
