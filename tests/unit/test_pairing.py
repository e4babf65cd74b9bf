"""How `diff` pairs launches, on sequences that are longer than its window."""

import numpy as np
import pytest

from gpusonde.analysis.comparison.alignment import Launches
from gpusonde.analysis.comparison.pairing import pair


def model_run(count):
    """A few kernels in a short cycle, as in a model's layers. No two launches store the same."""
    names = np.resize([0, 1, 1, 2, 1, 3, 0], count)
    return Launches(names, np.arange(count) * 10 + names)


@pytest.mark.parametrize("seed", range(5))
def test_launches_that_either_run_lacks_leave_all_others_with_their_own_partners(seed):
    random, whole = np.random.default_rng(seed), model_run(15000)
    own, other = (random.random(15000) > 0.01 for _ in range(2))
    own[6000:6700] = False
    partners, is_moved = pair(whole.select(own), whole.select(other))
    in_both = other[own]
    assert np.array_equal(np.flatnonzero(other)[partners[in_both]], np.flatnonzero(own & other))
    assert not is_moved[in_both].any()


def test_kernels_alone_pair_launches_that_all_differ():
    own = model_run(9000)
    names = np.insert(own.names, [10] * 6000 + [8000], [9] * 6000 + [3])
    partners, _ = pair(own, Launches(names, -1 - np.arange(len(names))))
    assert np.array_equal(names[partners], own.names)
    assert (partners[9], partners[10], partners[-1]) == (9, 6010, len(names) - 1)


def test_a_launch_that_moved_finds_its_partner():
    own = model_run(50)
    order = np.array([*range(3), *range(4, 41), 3, *range(41, 50)])
    partners, is_moved = pair(own, own.select(order))
    assert np.array_equal(order[partners], np.arange(50))
    assert np.flatnonzero(is_moved).tolist() == [3]


@pytest.mark.parametrize("has_equal_contents", [True, False])
def test_kernels_that_take_turns_otherwise_are_each_paired_in_their_own_order(has_equal_contents):
    random, own = np.random.default_rng(1), model_run(20_000)
    order, names = np.empty(20_000, int), random.permutation(own.names)
    order[np.argsort(names, kind="stable")] = np.argsort(own.names, kind="stable")
    other = own.select(order) if has_equal_contents else Launches(names, -1 - np.arange(20_000))
    partners, is_moved = pair(own, other)
    assert np.array_equal(order[partners], np.arange(20_000))
    assert (np.diff(partners[~is_moved]) > 0).all() and is_moved.any()


def test_a_missing_launch_in_another_order_leaves_the_others_with_their_own_partners():
    own = Launches(np.resize([0, 1], 40), np.arange(40))
    order = np.delete(np.arange(40) ^ 1, 11)
    partners, _ = pair(own, own.select(order))
    assert partners[10] == -1
    assert np.array_equal(order[np.delete(partners, 10)], np.delete(np.arange(40), 10))


def test_values_that_come_one_launch_early_are_no_change_of_order():
    names = np.resize([0, 1], 10)
    partners, _ = pair(Launches(names, np.arange(10)), Launches(1 - names, 2 + (np.arange(10) ^ 1)))
    assert np.array_equal(partners, np.arange(10) ^ 1)
