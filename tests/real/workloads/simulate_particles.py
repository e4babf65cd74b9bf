"""Moves particles through a grid with Taichi. Its argument is a file for their places."""

import sys

import numpy as np
import taichi as ti

ti.init(ti.vulkan, enable_fallback=False, offline_cache=False)
COUNT, SIDE = 1000, 32
places = ti.Vector.field(2, float, COUNT)
density = ti.field(int, (SIDE, SIDE))
pressure, smoothed = (ti.field(float, (SIDE, SIDE)) for _ in range(2))
ranks = ti.field(int, COUNT)


@ti.kernel
def scatter():
    for cell in ti.grouped(density):
        density[cell] = 0
    for each in places:
        density[int(places[each] * (SIDE - 1))] += 1


@ti.kernel
def relax():
    for x, y in ti.ndrange((1, SIDE - 1), (1, SIDE - 1)):
        around = pressure[x - 1, y] + pressure[x + 1, y] + pressure[x, y - 1] + pressure[x, y + 1]
        smoothed[x, y] = (around + density[x, y]) / 4
    for cell in ti.grouped(pressure):
        pressure[cell] = smoothed[cell]


@ti.kernel
def move() -> int:
    crowded = 0
    for each in places:
        x, y = int(places[each] * (SIDE - 2))
        slope = ti.Vector([pressure[x + 1, y], pressure[x, y + 1]]) - pressure[x, y]
        places[each] = ti.math.clamp(places[each] - 0.01 * slope, 0, 1)
        ranks[each] = density[x, y]
        crowded += density[x, y] > 2
    return crowded


places.from_numpy(np.random.default_rng(1).random((COUNT, 2), np.float32))
for _ in range(3):
    scatter()
    relax()
    move()
ti.algorithms.parallel_sort(ranks)
np.append(places.to_numpy(), ranks.to_numpy()).astype(np.float32).tofile(sys.argv[1])
