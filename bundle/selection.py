"""Which driver tests the bundle cannot run, and the order of the others."""

import shutil
from collections import Counter
from pathlib import Path

from id_patterns import look_up

# These cannot even be imported.
ABSENT_FILES = {
    "test_docs.py": "needs the docs and every tool that they use",
    "test_iree.py": "needs IREE",
}
# By what the bundle does not bring.
ABSENT = {
    "needs Slang": ("test_real_programs.py::*slang*", "test_watch_languages.py::*slang*"),
    "needs ncnn": ("test_real_programs.py::*[ncnn_net.py]",),
    "needs a display": (
        "test_kernels.py::test_the_log_of_one_frame",
        "test_launch_messages.py::test_one_frame_of_a_real_program",
        "test_paths.py::test_vkcube_*",
        "test_resources.py::test_a_swapchain_*",
    ),
    "needs LLVM's OpenMP offloading": (
        "test_call_stacks.py::test_a_program_that_is_started_through_the_dynamic_loader_*",
        "test_call_stacks.py::test_a_library_with_a_relative_path_*",
    ),
    "clears the variables that choose the device": (
        "test_run.py::test_a_check_with_nothing_to_check_fails",
    ),
    "needs another driver": ("test_paths.py::test_swiftshader_*",),
    "puts a faulty driver in the place of the one under test": ("test_proofs.py::*",),
    # They also need os.memfd_create, which conda's Python lacks.
    "uses no device": (
        "test_card_memory.py::test_records_beyond_a_long_hole_*",
        "test_ring.py::test_counters_wrap",
        "test_ring.py::test_the_last_lap_*",
        "test_ring.py::test_a_tag_*",
        "test_ring.py::test_the_tail_moves_*",
        "test_ring.py::test_half_a_record_*",
        "test_ring.py::test_holes_are_skipped_*",
        "test_ring.py::test_no_garbage_*",
    ),
    "needs the Vulkan Memory Allocator": ("test_resources.py::*_the_real_vma",),
    "needs the compiler's sanitizers": ("test_faults.py::test_the_probe_under_the_sanitizers",),
    "needs spirv-opt 2023.1": ("test_standalone.py::test_spirv_opt_leaves_*",),
}
# By a program that the machine may have.
PROGRAMS = {
    "bash": (
        "test_diff.py::test_from_the_first_launch_to_the_element_*",
        "test_diff.py::test_repeats_name_the_first_launch_*",
        "test_diff.py::test_the_next_commands_overwrite_*",
        "test_run.py::test_head_ends_it_quietly_*",
        "test_run.py::test_a_launcher_that_ignores_sigchld_*",
    ),
    "g++": ("test_memory.py::test_symbols_of_cxx_*",),
    "objcopy": ("test_call_stacks.py::test_a_debug_*",),
    "pgrep": ("test_call_stacks.py::test_a_helper_symbolises_*",),
    "spirv-cross": (
        "test_diff.py::test_different_input_is_told_from_*",
        "test_shader_code.py::*",
        "test_replace.py::test_a_module_with_several_entry_points",
        "test_replace.py::*decompiled*",
        "test_replace.py::test_the_round_trip_script_*",
        "test_replace.py::test_a_workgroup_size_that_no_pipeline_sets_*",
        "test_watch_instructions.py::*",
    ),
}

# What a GPU does otherwise than a CPU driver: memory, atomics, subgroups, stages, floats and time.
MOST_TELLING = (
    *("test_printf.py", "test_paths.py", "test_ring.py", "test_stages.py", "test_trap.py"),
    *("test_check_races.py", "test_check_bounds.py", "test_check_uninit.py", "test_digest.py"),
    *("test_launches.py", "test_launch_messages.py", "test_real_programs.py"),
    *("test_check_options.py", "test_check_descriptors.py", "test_trap_reports.py"),
    *("test_ring_peers.py", "test_shadows.py", "test_trap_overflows.py", "test_planted_bugs.py"),
    *("test_bound_descriptors.py", "test_descriptor_memory.py", "test_bad_descriptors.py"),
)
# The other files get one turn for so many of theirs.
_HEAD_START = 4


def lacking(test: str) -> str | None:
    """Why this machine cannot run the test."""
    program = look_up(PROGRAMS, test)
    if program and not shutil.which(program):
        return f"needs {program}"
    return look_up(ABSENT, test)


def ordered(items: list) -> list:
    """The files take turns, and each function runs once before any runs with more parameters.

    So a run that is cut off has still tried a little of everything.
    """
    in_function, in_file, keys = Counter(), Counter(), {}
    for item in items:
        file = Path(item.path).name
        is_repeat = in_function[file, item.originalname] > 0
        in_function[file, item.originalname] += 1
        turn = in_file[file, is_repeat]
        in_file[file, is_repeat] += 1
        is_telling = file in MOST_TELLING
        is_independent = not is_telling and bool(item.get_closest_marker("driver_independent"))
        keys[item] = (is_independent, is_repeat, turn if is_telling else (turn + 1) * _HEAD_START)
    return sorted(items, key=keys.get)
