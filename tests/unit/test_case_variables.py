"""The names and the NumPy types that a case's variables get."""

import numpy as np
import pytest
from written_cases import case_of, code_of

from gpusonde.api.cases import Case
from gpusonde.cases.manifest import Binding, Descriptor, Range

# Each word is its own index, so that a value tells where it was read.
WORDS = np.arange(64, dtype="f4")


def output(members, body, *flags, structs="", layout="std430"):
    declarations = f"{structs} layout(binding = 0, {layout}) buffer B {{ {members} }};"
    return outputs_of(code_of(declarations, body, *flags))["data"]


def outputs_of(code, **parts):
    return Case(case_of(code, WORDS, **parts), None).outputs


@pytest.mark.parametrize(
    ("glsl", "expected"),
    [
        *(("float", "f4"), ("vec3", "f4"), ("mat3", "f4"), ("double", "f8"), ("f16vec4", "f2")),
        *(("int", "i4"), ("uvec2", "u4"), ("int8_t", "i1"), ("uint16_t", "u2"), ("int64_t", "i8")),
    ],
)
def test_a_buffer_with_one_type_of_number_is_flat(glsl, expected):
    array = output(f"{glsl} data[];", "data[i] = data[0];")
    assert (array.dtype, array.ndim, array.tobytes()) == (expected, 1, WORDS.tobytes())


@pytest.mark.parametrize(("length", "count"), [("", 8), ("3", 3), ("100", 8)])
def test_an_array_of_structs_has_fields_and_keeps_its_padding(length, count):
    structs = "struct P { vec3 position; float16_t mass; vec2 speed; };"
    array = output(f"P data[{length}];", "data[i].speed.x = 1;", structs=structs)
    assert (array.shape, array.itemsize, array["mass"].dtype) == ((count,), 32, "f2")
    assert array["position"][1].tolist() == [8, 9, 10]
    assert array["speed"][2].tolist() == [20, 21]


def members(declared, body, *flags, layout="std430", name=""):
    declarations = f"layout(binding = 0, {layout}) buffer B {{ {declared} }} {name};"
    return outputs_of(code_of(declarations, body, *flags))


def test_each_member_of_a_block_is_a_variable():
    own = members("uint count; vec3 points[];", "points[count].x = 1;")
    assert (own["count"].tolist(), own["points"].shape) == ([0], (60,))
    assert own["points"][4:7].tolist() == [8, 9, 10]


def test_the_members_of_a_named_block_have_its_name_and_end_where_they_do():
    own = members("uint count; float sum;", "data.sum = data.count;", name="data")
    assert {name: each.tolist() for name, each in own.items()} == {
        "data.count": [0],
        "data.sum": [1],
    }


def test_a_block_with_no_names_is_one_element():
    [block] = members("uint count; vec3 points[];", "points[count].x = 1;", "-g0")["data"]
    assert block["member_1"]["value"].shape == (15, 3)
    assert block["member_1"]["value"][1].tolist() == [8, 9, 10]


def test_a_scalar_layout_has_no_padding():
    own = members("uint count; vec3 points[];", "points[count].x = 1;", layout="scalar")
    assert own["points"][:6].tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("column_major", [[4, 5, 6, 7], [8, 9, 10, 11]]),
        ("row_major", [[2, 3], [4, 5], [6, 7], [8, 9]]),
    ],
)
def test_a_matrix_lies_as_in_memory(order, expected):
    declared = f"uint count; layout({order}) mat2x4 turn;"
    [block] = members(declared, "turn[0][0] = count;", "-g0")["data"]
    assert block["member_1"].tolist() == expected


def test_the_fields_of_a_stripped_shader_are_numbered():
    array = output("uint count; float sum;", "sum = count;", "-g0")
    assert array.dtype.names == ("member_0", "member_1")


def test_structs_that_multiply_their_fields_are_words():
    structs = "struct S0 { uint a; float b; };"
    structs += "".join(f"struct S{at + 1} {{ S{at} a, b; }};" for at in range(12))
    assert output("uint count; S12 data[];", "count = 1;", structs=structs).dtype == "u4"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("floats[i] = vectors[i].x; vectors[0].y = 1;", "f4"),
        ("halves[i] = float16_t(floats[i]);", "f2"),
        ("halves[i] = 1.0hf; floats[9] = 1;", "u4"),
    ],
)
def test_of_several_variables_on_one_binding_those_written_decide(body, expected):
    members = "float floats[];", "vec4 vectors[];", "float16_t halves[];"
    blocks = (f"layout(binding = 0) buffer B{at} {{ {e} }};" for at, e in enumerate(members))
    assert outputs_of(code_of("".join(blocks), body))["data"].dtype == expected


@pytest.mark.parametrize(
    ("texels", "expected"),
    [
        ("R8G8B8A8_SNORM", ("i1", (64, 4))),
        ("R16G16_SFLOAT", ("f2", (64, 2))),
        ("R32G32B32A32_UINT", ("u4", (16, 4))),
        ("A2B10G10R10_UNORM_PACK32", ("u4", (64, 1))),
    ],
)
def test_texels_have_the_type_of_their_format(texels, expected):
    array = outputs_of(code_of("", ""), texels=texels)["data"]
    assert (array.dtype, array.shape) == expected


def test_no_two_variables_have_one_name():
    own = Descriptor(range=Range(0, 0, 4))
    names = "", "twin", "twin", "binding_0", "binding_0~2"
    bindings = [
        Binding(0, at, "storage buffer", (own,), name, writes=True) for at, name in enumerate(names)
    ]
    bindings.append(Binding(2, 1, "storage buffer", (own,), count=2, writes=True))
    outputs = outputs_of(code_of("", ""), bindings=tuple(bindings))
    assert list(outputs) == [
        *("binding_0", "binding_1", "binding_2", "binding_0~3", "binding_0~2", "set_2_binding_1[0]")
    ]
    with pytest.raises(KeyError, match="there is no 'twin'; the names are: binding_0, binding_1"):
        outputs["twin"]
