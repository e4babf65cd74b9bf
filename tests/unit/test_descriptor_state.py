"""What Vulkan allows of sets and handles, though the drivers of these tests may never do it."""

import random
import struct
from itertools import count

from gpusonde.runtimes.vulkan.bindings import resources
from gpusonde.runtimes.vulkan.bindings.descriptors import Descriptor
from gpusonde.runtimes.vulkan.bindings.layouts import Layouts
from gpusonde.runtimes.vulkan.bindings.referrers import Referrers
from gpusonde.runtimes.vulkan.bindings.resources import Resource, Resources, object_type
from gpusonde.runtimes.vulkan.bindings.sets import DescriptorSets

IMAGE, BUFFER, VIEW, SAMPLER, LAYOUT, SET, POOL = range(1, 8)
COMBINED_IMAGE_SAMPLER, STORAGE_BUFFER = 1, 7


def declare(layouts):
    layouts.layout_binding(LAYOUT, 0, COMBINED_IMAGE_SAMPLER, 3, 1, 0, False)
    layouts.set_layout(LAYOUT, 0)
    layouts.pipeline_layout(LAYOUT, 0, LAYOUT.to_bytes(8, "little"))


def test_a_view_or_a_sampler_ends_with_the_last_of_its_handle():
    """A driver may give objects that are alike one handle."""
    numbers, layouts = count(1), Layouts()
    objects = Resources(lambda _kind, _handle: next(numbers))
    sets = DescriptorSets(layouts, objects)
    declare(layouts)
    sets.allocate_set(SET, POOL, LAYOUT, 0)
    sets.target_set(SET)
    objects.resource(resources.IMAGE, IMAGE, 0)
    objects.resource(resources.BUFFER, BUFFER, 64)

    def create():
        objects.image_view(VIEW, IMAGE, 0, 0)
        objects.buffer_view(VIEW, BUFFER, 0, 64)
        objects.sampler(SAMPLER)

    def states_after_destroying():
        objects.forget(resources.IMAGE_VIEW, VIEW)
        objects.forget(resources.BUFFER_VIEW, VIEW)
        objects.forget(resources.SAMPLER, SAMPLER)
        return [each.contents()[0] for each in sets.target.written.values()]

    create()
    create()
    sets.write_image(0, 0, VIEW, 0)
    sets.write_texel_buffer(0, 1, VIEW)
    sets.write_sampler(0, 2, SAMPLER)
    assert states_after_destroying() == ["bound"] * 3
    assert states_after_destroying() == ["destroyed"] * 3


def test_a_layout_ends_with_the_last_of_its_handle():
    layouts = Layouts()

    def known_after_destroying():
        layouts.forget(object_type("DESCRIPTOR_SET_LAYOUT"), LAYOUT)
        layouts.forget(object_type("PIPELINE_LAYOUT"), LAYOUT)
        return LAYOUT in layouts.of_sets, LAYOUT in layouts.of_pipelines

    declare(layouts)
    declare(layouts)
    assert known_after_destroying() == (True, True)
    assert known_after_destroying() == (False, False)


def test_an_update_that_begins_at_an_empty_binding_goes_to_the_next():
    layouts, objects = Layouts(), Resources(lambda _kind, _handle: 1)
    sets = DescriptorSets(layouts, objects)
    for binding, descriptors in enumerate([1, 0, 0, 2]):
        layouts.layout_binding(LAYOUT, binding, STORAGE_BUFFER, descriptors, 1, 0, False)
    layouts.set_layout(LAYOUT, 0)
    objects.resource(resources.BUFFER, BUFFER, 64)
    sets.allocate_set(SET, POOL, LAYOUT, 0)
    sets.target_set(SET)
    sets.write_buffer(1, 0, BUFFER, 16, 4)
    sets.copy(2, 1, SET, 1, 0, 1)
    assert {place: each.offset for place, each in sets.target.written.items()} == {1: 16, 2: 16}


def test_a_layout_of_a_library_may_leave_a_set_out():
    layouts, other, whole, partial, different = Layouts(), 10, 11, 12, 13
    declare(layouts)
    layouts.set_layout(other, 0)
    for handle, first in ((whole, LAYOUT), (partial, 0), (different, other)):
        layouts.pipeline_layout(handle, 0, struct.pack("2Q", first, LAYOUT))
    made = layouts.of_pipelines
    assert made[whole].is_compatible(made[partial], 1)
    assert not made[whole].is_compatible(made[different], 1)


def test_a_structure_that_was_made_at_an_address_can_be_written():
    layouts, objects = Layouts(), Resources(lambda _kind, _handle: 1)
    sets = DescriptorSets(layouts, objects)
    declare(layouts)
    sets.allocate_set(SET, POOL, LAYOUT, 0)
    sets.target_set(SET)
    objects.structure(VIEW, 0, 0, 256)
    sets.write_structure(0, 0, VIEW)
    # No event tells of it, so it must take no number of the memory table.
    assert sets.target.written[0].contents()[:2] == ("bound", 0)


def test_the_referrers_of_an_object_are_found_however_often_they_were_rewritten():
    choice, buffers = random.Random(1).choice, [Resource() for _ in range(5)]
    written, places = {0: Descriptor(buffers[0])}, range(1, 20)
    referrers = Referrers(written, places)
    for _ in range(500):
        place, changed = choice(places), choice(buffers)
        written[place] = Descriptor(choice(buffers))
        referrers.note(place)
        found = set(referrers.take([changed]))
        exact = {at for at in places if at in written and written[at].resource is changed}
        assert exact <= found <= set(places)
        for each in found:
            referrers.note(each)


def test_a_change_that_is_forgotten_stands_for_every_object():
    objects = Resources(lambda _kind, handle: handle)
    for handle in range(2000):
        objects.resource(resources.BUFFER, handle, 4)
        objects.buffers[handle].is_in_array = True
        objects.forget(resources.BUFFER, handle)
    assert [each.number for each in objects.changed_since(1998)] == [1999, 1998]
    assert objects.changed_since(0) is None
