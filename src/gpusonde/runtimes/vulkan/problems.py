"""Words for what the layer could not do."""

from gpusonde.runtimes.vulkan.names import result_name, stage_name
from gpusonde.wire.control import Problem

_NO_PRINTING = "shaders cannot print on {device}: "
_TEXTS = {
    Problem.INSTANCE_FAILED: (
        "the program could not create a Vulkan instance ({result}); "
        "check the driver with gpusonde doctor, and VK_DRIVER_FILES if it is set"
    ),
    Problem.DEVICE_FAILED: (
        "the program could not create a Vulkan device ({result}); "
        "check with vulkaninfo that the driver has what the program asks for"
    ),
    Problem.NO_BUFFER_ADDRESS: (
        _NO_PRINTING + "its driver lacks bufferDeviceAddress; a newer driver may have it"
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
    Problem.NO_RING: (
        _NO_PRINTING + "no memory could be shared with it ({result}); try a smaller --ring-size"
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
}


def describe_problem(problem: Problem, device: str, detail: int) -> str:
    return _TEXTS[problem].format(
        device=device,
        detail=detail,
        result=result_name(detail),
        stage=stage_name(detail),
    )
