"""What the analyses say of modules that glslang made."""

import pytest
from building import compute

from gpusonde.spirv.analysis.accesses import Accesses, Mode
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.analysis.loops import loops_of
from gpusonde.spirv.analysis.modes import workgroup_size
from gpusonde.spirv.analysis.pointers import Pointers
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op, OpClass, StorageClass
from gpusonde.spirv.source.names import Names
from gpusonde.spirv.source.places import place_texts


def module_of(body, declarations="", size=1):
    return Module(compute(body, declarations=declarations, size=size).read_bytes())


def named(module, name):
    [found] = [each for each in module.values if Names.of(module).name(each) == name]
    return found


def text_of(module, path):
    return "".join(place_texts(module, path, ()))


def test_an_analysis_is_made_once_for_each_module():
    first, second = module_of("data[0] = 1;"), module_of("data[0] = 2;")
    assert Pointers.of(first) is Pointers.of(first)
    assert Pointers.of(first) is not Pointers.of(second)


def test_operands_have_the_names_and_opcodes_the_classes_of_the_grammar():
    module = module_of("atomicAdd(data[i], 5u);")
    [atomic] = [each for each in module.code if each.opcode in OpClass.Atomic]
    assert module.constant(atomic.value) == 5
    assert module.values[atomic.pointer].opcode == Op.AccessChain


@pytest.mark.parametrize(
    ("layout", "member", "size"),
    [
        ("std430", "vec3 m", 12),
        ("std430", "float m[4]", 16),
        ("std140", "float m[4]", 3 * 16 + 4),
        ("std430", "mat2 m", 16),
        ("std140", "mat2 m", 16 + 8),
        ("std430", "mat2x3 m", 16 + 12),
        ("std430, row_major", "mat2x3 m", 2 * 8 + 8),
        ("std140, row_major", "mat2x3 m", 2 * 16 + 8),
        ("std430", "mat3 m[2]", 48 + 2 * 16 + 12),
        ("std430", "float first; double m", 16),
    ],
)
def test_a_size_follows_the_strides_and_leaves_out_the_last_padding(layout, member, size):
    declaration = f"layout({layout}, binding = 1) buffer Block {{ {member}; }} block;"
    module = module_of("block.m = block.m;", declaration)
    block = module.pointee(module.type_of(named(module, "block")))
    assert Layouts.of(module).size(block) == size


def test_an_access_has_its_mode_its_place_and_its_binding():
    declarations = """
    struct Particle { vec3 at; float mass; };
    layout(set = 2, binding = 3) buffer Particles { Particle particles[]; };
    """
    module = module_of("particles[3].at.y = float(atomicAdd(data[7], 1u));", declarations)
    seen = [
        (each.mode, text_of(module, each.path), Pointers.of(module).binding(each.path.pointer))
        for each in Accesses.of(module).all
        if each.path.storage == StorageClass.StorageBuffer
    ]
    assert seen == [(Mode.ATOMIC, "data[7]", (0, 0)), (Mode.WRITE, "particles[3].at.y", (2, 3))]


def test_an_image_is_traced_to_its_descriptor():
    declaration = "layout(set = 1, binding = 4, r32ui) uniform uimage2D pictures[2];"
    module = module_of("imageStore(pictures[1], ivec2(0), uvec4(0));", declaration)
    [write] = module.all(Op.ImageWrite)
    assert Pointers.of(module).origin(write.image) == named(module, "pictures")
    assert Pointers.of(module).binding(write.image) == (1, 4)
    assert Decorations.of(module).binding(named(module, "i")) is None


@pytest.mark.parametrize(
    ("more", "is_stored_once"),
    [("", True), ("v = vec2(2);", False), ("v.x = 2;", False), ("modf(vec2(i), v);", False)],
)
def test_stored_once_means_that_nothing_else_can_write(more, is_stored_once):
    module = module_of(f"vec2 v = vec2(i); {more} data[0] = uint(v.x);")
    assert bool(Accesses.of(module).only_store(named(module, "v"))) == is_stored_once


def test_the_call_graph_reaches_through_calls():
    functions = "void leaf() { data[0] = 1; } void branch() { leaf(); leaf(); }"
    module = module_of("branch();", functions)
    main, leaf, branch = (each.result for each in module.all(Op.Function))
    calls = Calls.of(module)
    assert calls.reached_from(main) == {main, branch, leaf}
    assert calls.reached_from(branch) == {branch, leaf}
    assert [calls.function_of(each) for each in calls.to(leaf)] == [branch, branch]


def test_a_loop_holds_its_body_and_one_that_cannot_repeat_is_none():
    module = module_of(
        "while (data[0] > 0) atomicAdd(data[1], 1u); atomicOr(data[2], 1u); for (;;) break;"
    )
    [loop] = loops_of(module)
    assert [loop.holds(each) for each in module.all(Op.AtomicIAdd, Op.AtomicOr)] == [True, False]


def test_the_workgroup_size():
    module = module_of("data[0] = 1;", size=48)
    axes, are_ids = workgroup_size(module, module.entry_points[0])
    assert [module.constant(each) if are_ids else each for each in axes] == [48, 1, 1]
