"""What the runtimes share in following launches."""

import numpy as np

from gpusonde.events.launches import UNKNOWN, new_launches
from gpusonde.events.sink import Sink
from gpusonde.runtimes.launches.held import MOST_AWAITED, HeldLaunches
from gpusonde.runtimes.level_zero.queues import Queues, describe


class Sent(Sink):
    def __init__(self):
        self.durations = []

    def launches(self, rows):
        self.durations += rows[["launch", "duration"]].tolist()


def numbers(*values):
    return np.array(values, np.uint64)


def holding(*blocks):
    held = HeldLaunches()
    for block in blocks:
        rows = new_launches(len(block))
        rows["launch"] = block
        held.hold(block[0], block[-1], rows.copy)
        held.await_times(rows["launch"])
    return held


def test_each_launch_is_sent_once_with_its_own_time():
    held, sent = holding([1, 3, 5], [2, 4]), Sent()
    held.set_times(numbers(4, 9, 1, 5), numbers(0, 0, 0, 0), numbers(40, 90, 10, 50))
    held.release(numbers(4, 3, 1, 9), sent)
    held.release(numbers(1, 4), sent)
    assert sent.durations == [(1, 10), (3, UNKNOWN), (4, 40)]
    held.release_all(sent)
    assert sent.durations[3:] == [(5, 50), (2, UNKNOWN)]
    assert held.untimed == 2


def test_times_that_never_come_hold_only_so_many_launches_back():
    held, sent = holding(range(1, MOST_AWAITED + 1)), Sent()
    assert not len(held.release_overdue(sent))
    held = holding(range(1, MOST_AWAITED + 2))
    oldest = list(range(1, MOST_AWAITED // 2 + 2))
    assert held.release_overdue(sent).tolist() == oldest
    assert [launch for launch, _ in sent.durations] == oldest
    assert held.untimed == MOST_AWAITED + 1


def test_rows_are_made_only_when_one_of_them_is_needed():
    held, made = holding([1], [9]), []
    held.hold(2, 8, lambda: made.append(True))
    held.release(numbers(1, 9), Sent())
    assert not made


def test_a_hang_on_level_zero_is_named_behind_thousands_of_later_launches():
    queues = Queues()
    queues.use(7).add(1, "spin")
    for launch in range(2, 40_000):
        queues.use(7).add(launch, "later")
    fields = describe(queues.unfinished(7))
    assert (fields["first"], fields["kernels"]) == (1, ["spin", "later"])
    assert fields["count"] < 20_000
