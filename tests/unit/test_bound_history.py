"""What the collector remembers of recent launches' descriptors."""

import numpy as np

from gpusonde.events.bindings import WHOLE_ARRAY, ArrayElement, Binding, BindingRows, Kind, State
from gpusonde.events.sightings import Span, Writer
from gpusonde.runtimes.launches.history import RECORDED, CommandList, Submitted
from gpusonde.runtimes.vulkan import bound_history
from gpusonde.runtimes.vulkan.bound_history import BoundHistory
from gpusonde.runtimes.vulkan.write_log import WriteLog

KERNEL = 7


def submit(history, launch, array, changes):
    """One launch that writes through a large array. `changes` has a resource for each element."""
    recorded = np.zeros(1, RECORDED)
    recorded["kernel"] = KERNEL
    use = (0, 0, "all", Kind.STORAGE_BUFFER, True, True)
    rows = BindingRows([Binding(1, launch, *use, WHOLE_ARRAY, 100, array, State.BOUND)])
    for element, resource in changes.items():
        rows.array_elements.append(
            ArrayElement(1, launch, array, element, State.BOUND, resource, block=resource, range=64)
        )
    return history.add([Submitted(CommandList(recorded), launch, 0, 0, launch, 1, 0)], rows)


def test_an_element_is_what_it_was_at_the_launch_or_else_unknown():
    history = BoundHistory()
    for launch, changes in enumerate([{}, {3: 10}, {}, {3: 11}, {3: 12}], 1):
        submit(history, launch, 1, changes)

    def held():
        rows = (history.element(1, 3, launch) for launch in range(1, 6))
        return [each and each.resource for each in rows]

    assert held() == [None, 10, 10, 11, 12]
    history.forget_before(5)
    assert held() == [None, None, None, 11, 12]


def test_a_program_that_never_waits_and_always_makes_new_arrays_takes_bounded_memory(monkeypatch):
    monkeypatch.setattr(bound_history, "_MOST_ROWS", 100)
    monkeypatch.setattr(bound_history, "_MOST_ELEMENTS", 50)
    history = BoundHistory()
    for launch in range(1, 1001):
        # Every other launch uses the first array, which therefore stays.
        submit(
            history,
            launch,
            1 if launch % 2 else launch,
            {} if launch % 2 and launch > 1 else {0: launch},
        )
    assert len(history.batches) <= 50
    assert history.rows_of(1000)
    kept = [array for array in range(1, 1001) if history.element(array, 0, 1000)]
    assert kept == [1, *range(904, 1001, 2)]


def test_a_launch_may_have_written_what_its_array_held_then():
    history = BoundHistory()
    log = WriteLog(history)
    log.add(submit(history, 1, 1, {0: 10}))
    log.note_bad_value(1)
    log.add(submit(history, 2, 1, {0: 11}))
    assert log.writers(Span(10, 4, 5), 10, launch=3) == (Writer(KERNEL, (1,)),)
    assert log.writers(Span(11, 4, 5), 11, launch=3) == (Writer(KERNEL, (2,)),)
    assert log.writers(Span(11, 4, 5), 11, launch=2) == ()
    assert log.writers(Span(11, 64, 65), 11, launch=3) == ()
