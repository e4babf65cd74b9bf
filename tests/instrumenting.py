"""Runs the passes over a module, with no device."""

from dataclasses import replace
from pathlib import Path

from running import execute

from gpusonde.events.sites import SiteTable
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Inspection
from gpusonde.passes.instrument import instrument_for_ring
from gpusonde.passes.linking import RingTarget
from gpusonde.passes.shader import Shader
from gpusonde.wire.device_memory import LONG_ATOMICS

_TARGET = RingTarget(1 << 40, 1 << 41, 1 << 10)


def instrument(code, inspection=None, filters=None):
    """Returns what the passes made of a module, given as bytes or a path, and the sites in it."""
    shader = Shader(code.read_bytes() if isinstance(code, Path) else code)
    table = SiteTable()
    inspection = Inspection() if inspection is None else inspection
    # As on almost any device, so that every test of the passes has the code for races on buffers.
    inspection = replace(inspection, features=inspection.features | {LONG_ATOMICS})
    made = instrument_for_ring(shader, _TARGET, filters or Filters(), table, inspection)
    return made, table.sites


def disassemble(code, *options):
    done = execute("spirv-dis", *options, "-", input=code)
    assert done.status == 0, done.stderr
    return done.stdout
