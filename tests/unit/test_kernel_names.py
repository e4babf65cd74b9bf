"""Kernels' suffixes and labels, and what selects and pairs them."""

from itertools import permutations

import pytest

from gpusonde.analysis.comparison.kernel_keys import kernel_keys, plain_name
from gpusonde.events.kernel_labels import is_nameless, own_label
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.origins import Kernel
from gpusonde.runtimes.kernel_book import KernelBook, ShaderNames
from gpusonde.runtimes.kernel_names import KernelNames
from gpusonde.runtimes.vulkan.frameworks import Framework

VERTEX, FRAGMENT, COMPUTE = 0x1, 0x10, 0x20


def named(suffixes):
    names = KernelNames()
    for suffix in suffixes:
        names.add(1, ["blur"], suffix)
    return names


def shown(names):
    return [each.name for each in names.by_number.values()]


def declared(*stages, constants=()):
    book = KernelBook(KernelNames(), 1)
    for stage in stages:
        book.add_stage(1, *stage)
    for constant in constants:
        book.add_constant(1, *constant)
    book.declare(1)
    return book.find(1)


def test_every_order_gives_the_same_names():
    expected = {
        "aaaa0000": "blur~aaaa0000",
        "aaaa1111": "blur~aaaa1111",
        "bbbb0000": "blur~bbbb",
        "bbbb0000-cccc0000": "blur~bbbb-cccc",
    }
    for order in permutations([*expected, "bbbb0000"]):
        assert shown(named(order)) == [expected[each] for each in order]


def test_a_kernel_that_is_alone_or_only_has_copies_has_the_plain_name():
    assert shown(named(["aaaa0000"] * 3)) == ["blur"] * 3
    names = named(["aaaa0000", "bbbb0000", "cccc0000"])
    names.add(2, ["blur"], "dddd0000")
    names.rename(1, "soften")
    assert shown(names) == ["soften", "blur~bbbb", "blur~cccc", "blur"]
    names.rename(3, "soften")
    assert shown(names) == ["soften~aaaa", "blur", "soften~cccc", "blur"]


@pytest.mark.parametrize(
    ("globs", "kept"),
    [
        ("blur", [1, 2, 3]),
        ("blur~af16", [1]),
        ("blur~af160000", [1]),
        ("blur~bbbb", [2]),
        ("blur~bbbb*", [2, 3]),
        ("*~bbbb-cccc", [3]),
        ("*f16", []),
        ("!*f16", [1, 2, 3]),
        ("!blur", []),
        ("!blur~bbbb", [1, 3]),
        ("blur !blur~bbbb-cccc", [1, 2]),
    ],
)
def test_a_glob_keeps_the_same_kernels_whether_or_not_they_have_namesakes(globs, kept):
    suffixes = ["af160000", "bbbb0000", "bbbb0000-cccc0000"]
    wanted = LaunchFilter(tuple(globs.split()))
    for kernels in (
        named(suffixes).by_number.values(),
        [named([e]).by_number[1] for e in suffixes],
    ):
        assert [n for n, each in enumerate(kernels, 1) if wanted.keeps_kernel(each)] == kept


def test_a_suffix_goes_by_shaders_entry_points_and_constants():
    one, two = ShaderNames("11111111"), ShaderNames("22222222")
    constants = [(0, b"\1\0\0\0"), (1, b"\2\0\0\0")]
    kernels = [
        declared((COMPUTE, one, "main")),
        declared((COMPUTE, two, "main")),
        declared((COMPUTE, one, "rows")),
        declared((COMPUTE, one, "main"), constants=constants),
        declared((COMPUTE, one, "main"), constants=[(0, b"\2\0\0\0"), (1, b"\1\0\0\0")]),
        declared((VERTEX, one, "main"), (FRAGMENT, two, "main")),
        declared((VERTEX, two, "main"), (FRAGMENT, one, "main")),
    ]
    alike = {
        0: declared((COMPUTE, ShaderNames("33333333", original=one), "main")),
        3: declared((COMPUTE, one, "main"), constants=constants[::-1]),
        5: declared((FRAGMENT, two, "main"), (VERTEX, one, "main")),
    }
    assert len({each.suffix for each in kernels}) == len(kernels)
    assert all(each.suffix == kernels[place].suffix for place, each in alike.items())


@pytest.mark.parametrize(
    ("label", "own"),
    [
        ("Dawn_ShaderModule", ""),
        ("DawnDbg=1;Dawn_ComputePipeline", ""),
        ("DawnDbg=12;Dawn_RenderPipeline_sky", "sky"),
        ("Dawn_ComputePipeline_Mat_Mul", "Mat_Mul"),
        (" ", ""),
        ("Dawn_sky", "Dawn_sky"),
        ("(wgpu internal) Indirect dispatch", "(wgpu internal) Indirect dispatch"),
    ],
)
def test_a_label_keeps_what_the_program_chose(label, own):
    assert own_label(label) == own


def test_a_kernel_is_nameless_if_no_stage_says_more_than_what_it_is():
    shader = ShaderNames("11111111")
    assert declared((COMPUTE, shader, "dawn_entry_point")).name == "shader-11111111"
    assert is_nameless(declared((COMPUTE, shader, "dawn_entry_point")))
    assert is_nameless(declared((VERTEX, shader, "vs_main"), (FRAGMENT, shader, "fs_main")))
    assert not is_nameless(declared((VERTEX, shader, "vs_main"), (FRAGMENT, shader, "fs_sky")))


def test_an_edited_kernel_pairs_with_its_original_whatever_the_order():
    def run(*shaders):
        return [Kernel(n, 1, "", ("blur",), (e,), (), e) for n, e in enumerate(shaders, 1)]

    first, second = kernel_keys(run("a", "b", "c"), run("edited", "c", "a"))
    assert [first[1], first[2], first[3]] == [second[3], second[1], second[2]]
    assert len(set(first.values())) == 3


@pytest.mark.parametrize(
    ("names", "shaders", "today"),
    [
        ("blur shader-1", "1", "blur"),
        ("dawn_entry_point shader-1", "1", "shader-1"),
        ("dawn_entry_point shader-1 shader-2", "12", "shader-1+shader-2"),
        ("Dawn_ComputePipeline Dawn_ShaderModule:dawn_entry_point shader-1", "1", "shader-1"),
        ("Dawn_ComputePipeline Dawn_ShaderModule_sum:dawn_entry_point shader-1", "1", "sum"),
    ],
)
def test_a_kernel_of_an_older_trace_pairs_and_is_selected_by_its_names(names, shaders, today):
    names = tuple(names.split())
    kernel = Kernel(1, 1, f"{names[0]}~2", names, tuple(shaders))
    assert plain_name(kernel) == today
    assert LaunchFilter((kernel.name,)).keeps_kernel(kernel)
    assert not LaunchFilter((f"{names[0]}~3",)).keeps_kernel(kernel)


def test_a_framework_is_advised_only_where_that_would_help():
    def advice(application, has_debug_utils=False, name="shader-1"):
        framework = Framework()
        framework.note_instance(application, "", has_debug_utils)
        return framework.advice([Kernel(1, 1, name, (name,), ("1",))])

    assert "GGML_VK_DEBUG_MARKERS=1" in advice("ggml-vulkan").text
    assert advice("ggml-vulkan", has_debug_utils=True) is None
    assert advice("ggml-vulkan", name="soft_max_f32") is None
    assert advice("a game") is None
