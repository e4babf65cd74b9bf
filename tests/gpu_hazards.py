"""The tests of tests/device that could hang or reset a GPU, which get the marker `endangers_gpu`.

A test may also carry the marker itself, with its reason.
"""

BY_REASON = {
    "its shader does not end, or not soon": (
        "test_hangs.py::test_the_launch_that_hangs_is_named",
        "test_hangs.py::test_a_plain_run_names_the_submit_and_its_kernels",
        "test_hangs.py::test_a_hang_is_named_behind_*",
        "test_hangs.py::test_work_that_a_wait_for_any_fence_*",
        "test_check_loops.py::test_a_loop_that_never_ends_*",
        "test_check_loops.py::test_a_loop_with_no_way_out_*",
        "test_check_loops.py::test_a_loop_past_the_default_limit_*",
        "test_check_loops.py::test_where_a_driver_cuts_loops_short_*",
        "test_compiler_crashes.py::test_a_kernel_that_the_device_has_not_reached_*",
        "test_faults.py::test_a_dispatch_that_is_still_running_*",
    ),
    "only some invocations reach a barrier": (
        "test_check_barrier.py::test_an_early_return_*",
        "test_check_barrier.py::test_ways_to_miss_a_barrier",
        "test_check_barrier.py::test_a_function_with_a_barrier_that_two_branches_call",
        "test_check_barrier.py::test_all_must_reach_a_barrier_*",
        "test_check_command.py::test_it_finds_every_kind_of_bug_*",
        "test_check_command.py::test_each_next_command_*",
        "test_check_command.py::test_checks_chooses_fewer",
        "test_check_options.py::test_one_run_finds_every_bug_*",
        "test_check_options.py::test_the_api_turns_on_only_what_it_names",
        "test_check_options.py::test_the_checks_work_however_the_ring_is_shared",
        "test_check_races.py::test_a_subgroup_barrier_that_some_lanes_skip_*",
        "test_check_race_orders.py::test_lanes_that_skip_a_subgroup_barrier_*",
        "test_verdicts.py::test_with_no_fault_each_planted_bug_is_found_*",
        "test_verdicts.py::test_no_cell_says_clean_of_a_planted_bug",
        "test_verdicts.py::test_no_verdict_depends_on_wording",
    ),
    "it goes out of bounds where nothing checks": (
        "test_check_bounds.py::test_an_address_of_a_type_that_may_only_be_stored[at-125]",
        "test_check_options.py::test_filters_narrow_a_check",
        "test_ring.py::test_a_ring_full_of_garbage_*",
    ),
    # Should the check fail on a new driver, a small overrun stays in mapped memory. These do not.
    "only the check under test keeps it from a wild address": (
        "test_check_bounds.py::*_null_address_*",
        "test_check_descriptors.py::test_a_write_past_an_array_of_images_*",
        "test_check_descriptors.py::test_an_element_that_is_passed_to_a_function[2-*",
    ),
    "its program ends while a shader runs": (
        "test_compiler_crashes.py::test_a_crash_after_the_shader_has_run_*",
        "test_doctor_full.py::*[kill*",
        "test_doctor_full.py::test_the_block_names_the_system_*",
        "test_faults.py::test_an_early_end_loses_nothing",
        "test_faults.py::test_a_copied_ring_that_is_cut_off_*",
        "test_paths.py::test_swiftshader_shares_a_ring_that_survives_a_kill",
        "test_verdicts.py::test_incomplete_is_125_*",
        "test_verdicts.py::test_each_way_of_waiting_*[timeline_early-*",
    ),
}

_ABRUPT_SETTINGS = ("ending=", "stuck=", "wait=other", "wait=timeline_early")
# With these, tests/programs/fault_layer.c hands the driver memory type 0 or queue family 0.
_CPU_ONLY_FAULTS = {"amd-coherent", "discrete", "dma-buf", "host-heap", "two-families"}


def hazard_of(arguments, environment):
    """Why starting this command could harm a GPU, for the hazards that a command line shows."""
    words = " ".join(map(str, arguments)).split()
    if any(word.startswith(_ABRUPT_SETTINGS) for word in words):
        return "its program ends while a shader runs"
    if _CPU_ONLY_FAULTS.intersection(environment.get("FAULTS", "").split(",")):
        return "it fakes memory types or queues in a way that is valid only on a CPU driver"
    if "with=matrix" in words:
        return "it uses cooperative matrices of a shape that a GPU may not have"
    return None
