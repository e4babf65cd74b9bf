"""The client's generated bindings, against what the C compiler makes of Vulkan's header."""

import ctypes
import gc
import shutil
from pathlib import Path

import pytest
from building import TESTS, generated_headers
from running import execute

from gpusonde.client import vk
from gpusonde.client.ffi import Struct
from probes import build as probes
from probes.codegen.bindings import BINDINGS, USERS, write_bindings

STRUCTS = Struct.__subclasses__()


def require_true_in_c(claims):
    generated_headers()
    assertions = "".join(f'_Static_assert({each}, "{each}");\n' for each in claims)
    Path("claims.c").write_text(f'#include "vulkan_core.h"\n{assertions}')
    result = execute("cc", "-fsyntax-only", f"-I{probes.GENERATED}", "claims.c")
    assert result.status == 0, result.stderr


def test_each_structure_has_the_compilers_layout():
    claims = []
    for struct in STRUCTS:
        name = f"Vk{struct.__name__}"
        claims.append(f"sizeof({name}) == {ctypes.sizeof(struct)}")
        claims.append(f"_Alignof({name}) == {ctypes.alignment(struct)}")
        for member, _ in struct._fields_:
            field = getattr(struct, member)
            claims.append(f"offsetof({name}, {member}) == {field.offset}")
            claims.append(f"sizeof((({name} *)0)->{member}) == {field.size}")
    assert "offsetof(VkPhysicalDeviceProperties, deviceName) == 20" in claims
    require_true_in_c(claims)


def test_each_constant_has_the_headers_value():
    claims = [f"VK_{name} == {value}" for name, value in vars(vk).items() if type(value) is int]
    assert "VK_QUEUE_COMPUTE_BIT == 2" in claims
    require_true_in_c(claims)


def test_a_wrong_claim_is_noticed():
    with pytest.raises(AssertionError, match="sizeof"):
        require_true_in_c([f"sizeof(VkSubmitInfo) == {ctypes.sizeof(vk.SubmitInfo) + 8}"])


def test_only_what_the_client_names_is_generated():
    client = Path(BINDINGS).parent
    client.mkdir(parents=True)
    (client / "program.py").write_text("vk.QueueSubmit, vk.QUEUE_COMPUTE_BIT")
    write_bindings(Path())
    defined = {}
    exec(Path(BINDINGS).read_text(), defined)
    names = {name for name in defined if not name.startswith("_")}
    names -= {"ctypes", "Any", "Command", "Struct"}
    assert names == {"QueueSubmit", "SubmitInfo", "QUEUE_COMPUTE_BIT"}


def test_the_built_bindings_are_those_of_todays_client():
    for folder in (Path(BINDINGS).parents[1] / each for each in USERS):
        shutil.copytree(TESTS.parent / folder, folder)
    write_bindings(Path())
    assert Path(BINDINGS).read_text() == Path(vk.__file__).read_text()


def test_a_structure_sets_its_type_and_counts_and_keeps_what_it_points_to():
    info = vk.DeviceCreateInfo(
        pNext=vk.PhysicalDeviceShaderFloat16Int8Features(shaderInt8=True),
        pQueueCreateInfos=[vk.DeviceQueueCreateInfo(pQueuePriorities=[0.5, 0.25])],
        ppEnabledExtensionNames=[name.encode() for name in ("first", "second")],
    )
    gc.collect()
    # These would take the place of anything that was freed.
    _ = [(ctypes.c_char * size)() for size in range(1, 100) for _ in range(20)]
    queue = info.pQueueCreateInfos[0]
    assert (info.sType, info.queueCreateInfoCount, queue.sType) == (3, 1, 2)
    assert queue.pQueuePriorities[: queue.queueCount] == [0.5, 0.25]
    assert info.ppEnabledExtensionNames[: info.enabledExtensionCount] == [b"first", b"second"]
    assert vk.PhysicalDeviceShaderFloat16Int8Features.from_address(info.pNext).shaderInt8


def test_a_misspelt_member_and_a_wrong_structure_are_refused():
    with pytest.raises(AttributeError):
        vk.BufferCreateInfo(sise=4)
    with pytest.raises(TypeError):
        vk.InstanceCreateInfo(pApplicationInfo=vk.SubmitInfo())
