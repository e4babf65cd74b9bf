"""The includes of the Vulkan layer go one way."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter

from probes.build import SOURCES

# Each may include only from itself and from those before it.
FOLDERS = ["core", "ring", "shaders", "commands", "fills", "state", "events", "layer"]


def includes():
    """By `folder/name`, which stands for a header and its source, the others that it includes."""
    found = defaultdict(set)
    layer = SOURCES / "vulkan"
    for path in layer.rglob("*.[ch]"):
        own = str(path.relative_to(layer).with_suffix(""))
        found[own] |= set(re.findall(r'#include "vulkan/(.+)\.h"', path.read_text())) - {own}
    return found


def place(name):
    return FOLDERS.index(name.split("/")[0])


def test_a_folder_includes_only_from_those_before_it():
    graph = includes()
    assert {place(name) for name in graph} == set(range(len(FOLDERS)))
    assert [(own, e) for own in graph for e in graph[own] if place(e) > place(own)] == []


def test_no_files_include_each_other_in_a_circle():
    # It raises CycleError, which names the circle.
    order = list(TopologicalSorter(includes()).static_order())
    assert order.index("core/dispatch") < order.index("layer/layer")
