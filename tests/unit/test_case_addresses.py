"""Device addresses among a case's bytes move with their buffers."""

import numpy as np

from gpusonde.cases.addresses import AddressRanges

OLD, NEW = AddressRanges([0x1000, 0], [64, 64]), AddressRanges([0x5000, 0], [64, 64])


def moved(numbers, **options):
    data = np.array(numbers, np.uint64)
    OLD.move(data.view(np.uint8), NEW, **options)
    return data.tolist()


def test_an_address_moves_up_to_the_end_of_its_buffer():
    assert moved([0, 0xFFF, 0x1000, 0x1040, 0x1041]) == [0, 0xFFF, 0x5000, 0x5040, 0x1041]


def test_only_the_chosen_offsets_move():
    assert moved([0x1000, 0x1008], only=np.array([8])) == [0x1000, 0x5008]


def test_a_number_that_the_program_wrote_too_is_not_taken_for_an_address():
    recorded = np.array([0x1000, 0x5008], np.uint64).view(np.uint8)
    assert moved([0x1000, 0x1008], unless_in=recorded) == [0x1000, 0x5008]
