"""Whatever the page summarises keeps its extremes."""

import numpy as np

from gpusonde.analysis.pictures.chunks import Chunk
from gpusonde.analysis.pictures.picture import Picture
from gpusonde.analysis.prominence import prominence_ranks

KEY = (0, 0)


def random_chunk(random, sides, launches):
    count = int(random.integers(1, 200))
    places = {axis: random.integers(-side // 8, side, count) for axis, side in sides.items()}
    values = random.choice([*random.normal(size=50), np.nan, np.inf], count).astype(np.float32)
    ones = np.ones(count, np.uint32)
    return Chunk(places, random.choice(launches, count), ones, ones, {KEY: values})


def test_each_value_is_in_one_tile_that_has_its_range_and_the_tiles_keep_to_their_room():
    random = np.random.default_rng(8)
    for _ in range(300):
        sides = {axis: int(2 ** random.uniform(0, 32 * random.random())) for axis in "xyz"}
        launches = random.integers(0, 1000, 40).astype(np.uint64) * (random.random() < 0.7)
        chunks = [random_chunk(random, sides, launches) for _ in range(3)]
        picture, most = Picture([KEY], 0), int(2 ** random.uniform(4, 12))
        for chunk in chunks:
            picture.measure(chunk)
        picture.lay_out([KEY], most)
        for chunk in chunks:
            picture.add(chunk)
        places, values = picture.tile_rows()
        assert picture.tiling.size <= most and places["count"].sum() == picture.count
        rows, tiles = picture.notable_rows(KEY), values[KEY]
        everything = np.concatenate([each.values[KEY] for each in chunks])
        finite = everything[np.isfinite(everything)]
        assert {finite.min(), finite.max()} <= set(rows["value"])
        for row, value in enumerate(rows["value"]):
            has_it = (places["first"] <= rows["number"][row]) & (
                rows["number"][row] <= places["last"]
            )
            for axis in "xyz":
                offsets = rows[axis][row] - places[axis]
                has_it &= (offsets >= 0) & (offsets < 1 << picture.tiling.shifts[axis])
            (tile,) = np.flatnonzero(has_it)
            if np.isfinite(value):
                assert tiles["low"][tile] <= value <= tiles["high"][tile]
            else:
                assert tiles["kinds"][tile] & (1 if np.isnan(value) else 2)


def test_the_rows_up_to_any_rank_are_the_greatest_of_equal_stretches():
    random = np.random.default_rng(9)
    for count in (1, 2, 3, 64, 100, 777):
        values, levels = random.normal(size=count), (count - 1).bit_length()
        ranks = prominence_ranks(values)
        for rank in range(levels + 1):
            length = 1 << levels - rank
            greatest = [values[start : start + length].max() for start in range(0, count, length)]
            assert values[ranks <= rank].tolist() == greatest
