"""Usage: render_scene.py RESULT [nan]. Saves pygfx's pixels of a lit mesh, a line and points.

With `nan`, the last frame's mesh has a NaN among its normals.
"""

import sys

import numpy as np
import pygfx
from rendercanvas.offscreen import RenderCanvas

SIZE = (100, 70)
FRAMES = 2


def circle(radius, count):
    angles = np.linspace(0, 2 * np.pi, count, dtype=np.float32)
    places = radius * np.stack([np.cos(angles), np.sin(angles), np.sin(3 * angles) / 4], axis=1)
    return pygfx.Geometry(positions=places)


def main(result, planted=None):
    knot = pygfx.Mesh(
        pygfx.torus_knot_geometry(1, 0.3, 48, 8), pygfx.MeshPhongMaterial(color="#d08030")
    )
    scene = pygfx.Scene()
    scene.add(
        knot,
        pygfx.Line(circle(2.2, 24), pygfx.LineMaterial(thickness=3, color="#30a0e0")),
        pygfx.Points(circle(2.8, 12), pygfx.PointsMaterial(size=5, color="#60e060")),
        pygfx.AmbientLight(),
        pygfx.DirectionalLight(),
    )
    camera = pygfx.PerspectiveCamera(60)
    camera.local.z = 6
    canvas = RenderCanvas(size=SIZE)
    renderer = pygfx.WgpuRenderer(canvas)
    canvas.request_draw(lambda: renderer.render(scene, camera))
    frames = []
    for frame in range(FRAMES):
        knot.local.euler_y = frame / 2
        if planted and frame == FRAMES - 1:
            knot.geometry.normals.data[100] = np.nan
            knot.geometry.normals.update_full()
        frames.append(np.array(canvas.draw()))
    np.stack(frames).tofile(result)


main(*sys.argv[1:])
