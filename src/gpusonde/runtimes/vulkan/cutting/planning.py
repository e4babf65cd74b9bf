"""Decides what a dispatch's snapshot holds, and drafts the manifest of its case."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from gpusonde.cases import formats, manifest
from gpusonde.cases.addresses import ADDRESS_BYTES
from gpusonde.cases.consistency import faults
from gpusonde.runtimes.kernel_book import ComputeStage
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch
from gpusonde.runtimes.vulkan.bindings.resources import Resource, Resources
from gpusonde.runtimes.vulkan.cutting.buffer_plan import BufferPlan, Reach
from gpusonde.runtimes.vulkan.cutting.facts import ComputeFacts
from gpusonde.runtimes.vulkan.cutting.gathering import Element, Gathered, gather
from gpusonde.runtimes.vulkan.cutting.image_plan import GENERAL_LAYOUT, ImagePlan, Sight, sight_of
from gpusonde.runtimes.vulkan.cutting.refusal import RefusalError
from gpusonde.runtimes.vulkan.cutting.room import Room
from gpusonde.runtimes.vulkan.cutting.samplers import ANY_SAMPLER, case_sampler
from gpusonde.runtimes.vulkan.cutting.shaders import ShaderFacts
from gpusonde.spirv.source.push_member import ADDRESS
from gpusonde.text import one_line
from gpusonde.wire.snapshots import PlanRequest, SnapshotCopy

GROUP_COUNT_BYTES = 12
# By VkPipelineRobustnessBufferBehavior and ImageBehavior.
_ROBUST_BUFFERS = {
    1: (),
    2: ("robustBufferAccess",),
    3: ("robustBufferAccess", "robustBufferAccess2"),
}
_ROBUST_IMAGES = {1: (), 2: ("robustImageAccess",), 3: ("robustImageAccess2",)}
# An array with no size in the shader keeps at least so many of its invalid descriptors.
_LEAST_TRIMMED = 1024


class Dispatch(NamedTuple):
    """All that is known of one when it is recorded."""

    request: PlanRequest
    recorded: RecordedLaunch
    stage: ComputeStage
    shader: ShaderFacts
    facts: ComputeFacts
    device: manifest.Device
    enabled: Set[str]  # on the device


@dataclass
class Plan:
    """Its manifest lacks the launch's number and name, and the size of an indirect dispatch."""

    manifest: manifest.Manifest
    code: bytes
    room: Room
    gathered: list[Gathered]
    inline: list[bytes]  # the contents of the first buffers, which are in no memory
    sure_buffers: int  # the later ones count only if an address leads to them
    loads_addresses: bool
    addressed: Set[Resource]  # the buffers that had an address by then, if it loads any
    groups_at: int  # in the snapshot, for an indirect dispatch


def plan(dispatch: Dispatch, resources: Resources) -> Plan:
    """Raises RefusalError."""
    if dispatch.request.is_in_pass:
        raise RefusalError("it lies in a render pass, where nothing can be copied")
    if dispatch.request.is_conditional:
        raise RefusalError("it is under conditional rendering, so it may not run at all")
    made = _Planner(dispatch, resources).plan()
    if fault := next(faults(made.manifest), ""):
        raise RefusalError(f"a case cannot hold it: {fault}")
    return made


class _Planner:
    def __init__(self, dispatch: Dispatch, resources: Resources) -> None:
        self._dispatch = dispatch
        self._resources = resources
        self._room = Room()
        self._gathered = gather(dispatch.recorded, dispatch.shader.uses)
        self._inline = [each.inline for each in self._gathered if each.inline]
        size = dispatch.shader.push_bytes
        self._pushed = dispatch.recorded.push_constants[:size].ljust(size, b"\0")
        self._samplers: dict[manifest.Sampler, int] = {}
        self._addresses = (
            dict(self._pushed_addresses()) if dispatch.shader.follows_addresses else {}
        )
        seen = [self._seen_by(own, each) for own in self._gathered for each in own.elements]
        reaches = [each for each in seen if isinstance(each, Reach)] + [*self._addressed()]
        self._buffers = BufferPlan(reaches, len(self._inline), self._room)
        sights = [each for each in seen if isinstance(each, Sight)]
        has_separate_layouts = "separateDepthStencilLayouts" in dispatch.enabled
        self._images = ImagePlan(sights, self._room, has_separate_layouts)

    def plan(self) -> Plan:
        request, _, stage, shader, facts, device, _ = self._dispatch
        inline_numbers = iter(range(len(self._inline)))
        bindings = tuple(self._binding(each, inline_numbers) for each in self._gathered)
        draft = manifest.Manifest(
            format=manifest.FORMAT,
            version=manifest.VERSION,
            kernel="",
            launch=0,
            device=device,
            entry=stage.entry,
            groups=tuple(request.groups),
            has_outputs=False,
            base_group=tuple(request.base_group),
            constants={number: value.hex() for number, value in sorted(stage.constants.items())},
            push_constants=self._pushed.hex(),
            pushed_addresses=tuple(self._addresses),
            required_subgroup_size=facts.subgroup_size,
            subgroup_size_may_vary=bool(facts.may_vary),
            has_full_subgroups=bool(facts.is_full),
            features=self._robustness(),
            bindings=bindings,
            buffers=(
                *(manifest.Buffer(len(each)) for each in self._inline),
                *self._buffers.buffers,
            ),
            images=tuple(self._images.images),
            samplers=tuple(self._samplers),
        )
        sure = len(self._inline) + self._buffers.sure_count
        own = self._room, self._gathered, self._inline, sure, shader.loads_addresses
        addressed = frozenset(self._resources.by_address if shader.loads_addresses else ())
        return Plan(draft, stage.code, *own, addressed, self._place_groups())

    def _seen_by(self, own: Gathered, element: Element) -> Reach | Sight | None:
        descriptor, resource = element.descriptor, element.descriptor.resource
        if resource is None:
            return None
        if own.is_loose:
            self._room.hold(resource)
        if "image" in get_args(manifest.DescriptorType)[own.type]:
            if own.why_unsure and descriptor.layout != GENERAL_LAYOUT:
                # An unused image may be in any layout, and a change from a wrong one spoils it.
                reason = f"{own.why_unsure}, so the layouts of its images are not known"
                raise RefusalError(f"its {_place(own)} {reason}")
            return sight_of(
                descriptor, own.use.writes, self._dispatch.request.can_draw, _place(own)
            )
        size = min(descriptor.range, resource.size - element.offset)
        if descriptor.view:
            size -= size % formats.FORMATS[formats.NAMES[descriptor.view.format]].block_bytes
        if size <= 0:
            raise RefusalError(f"its {_place(own)} has no bytes inside its buffer")
        return Reach(resource, element.offset, size, own.use.writes)

    def _pushed_addresses(self) -> Iterator[tuple[manifest.PushedAddress, Reach]]:
        shader, end = self._dispatch.shader, 0
        for member in sorted(shader.uses.members, key=lambda each: each.offset):
            if not member.is_used or member.type.startswith("float") or member.offset % 4:
                continue
            for offset in range(max(member.offset, end), member.offset + member.size, 4):
                word = self._pushed[offset : offset + ADDRESS_BYTES]
                address, name = int.from_bytes(word, "little"), one_line(member.name)
                buffer = self._resources.buffer_at(address) if offset >= end else None
                if buffer and len(word) == ADDRESS_BYTES:
                    end = offset + ADDRESS_BYTES
                    reach = Reach(buffer, 0, buffer.size, shader.writes_by_address, True)
                    yield manifest.PushedAddress(offset, name), reach
                elif address and member.type == ADDRESS and offset == member.offset:
                    own = name or f"at byte {offset}"
                    raise RefusalError(
                        f"its pushed address {own}, {address:#x}, is in no live buffer"
                    )

    def _addressed(self) -> Iterator[Reach]:
        shader, reaches = self._dispatch.shader, list(self._addresses.values())
        if not shader.follows_addresses:
            return
        for value in self._dispatch.stage.constants.values():
            if len(value) == ADDRESS_BYTES and self._resources.buffer_at(
                int.from_bytes(value, "little")
            ):
                raise RefusalError("it has a device address in a specialisation constant")
        if shader.loads_addresses:
            writes = shader.writes_by_address
            reaches += [
                Reach(e, 0, e.size, writes, True, False) for e in self._resources.by_address
            ]
        is_null = any(each.type == ADDRESS for each in shader.uses.members)
        if not (reaches or is_null or shader.loads_addresses):
            raise RefusalError(
                "it follows a device address that is nowhere whole in its push constants"
            )
        for each in reaches:
            is_bound = each.resource.block is None or not each.resource.block.is_destroyed
            if is_bound:
                self._room.hold(each.resource)
                yield each

    def _binding(self, own: Gathered, inline_numbers: Iterator[int]) -> manifest.Binding:
        descriptors = [self._descriptor(own, each) for each in own.elements]
        if own.inline:
            whole = manifest.Range(next(inline_numbers), 0, len(own.inline))
            descriptors = [manifest.Descriptor(range=whole)]
        # A bindless array may have more descriptors than a plain set is allowed.
        least = max([_LEAST_TRIMMED, *(each.element + 1 for each in descriptors)])
        is_unsized = (own.use.set, own.use.binding) in self._dispatch.shader.unsized
        return manifest.Binding(
            set=own.use.set,
            binding=own.use.binding,
            type=get_args(manifest.DescriptorType)[own.type],
            descriptors=tuple(descriptors),
            name=own.use.variable,
            count=min(own.count, least) if is_unsized else own.count,
            writes=own.use.writes,
        )

    def _descriptor(self, own: Gathered, element: Element) -> manifest.Descriptor:
        seen, sampler = self._seen_by(own, element), None
        if get_args(manifest.DescriptorType)[own.type].endswith("sampler"):
            made = (
                case_sampler(element.sampler.facts, _place(own)) if element.sampler else ANY_SAMPLER
            )
            sampler = self._samplers.setdefault(made, len(self._samplers))
        if isinstance(seen, Reach):
            view = element.descriptor.view
            texels = formats.NAMES[view.format] if view else ""
            held = manifest.Range(*self._buffers.places[seen], seen.size, texels)
            return manifest.Descriptor(element.number, range=held)
        return manifest.Descriptor(
            element.number, None, self._images.views[seen] if seen else None, sampler
        )

    def _robustness(self) -> tuple[Any, ...]:
        facts, enabled = self._dispatch.facts, self._dispatch.enabled
        of_device = [each for each in get_args(manifest.Robustness) if each in enabled]
        buffers = _ROBUST_BUFFERS.get(max(facts.storage, facts.uniform))
        images = _ROBUST_IMAGES.get(facts.images)
        return (
            *([each for each in of_device if "Buffer" in each] if buffers is None else buffers),
            *([each for each in of_device if "Image" in each] if images is None else images),
        )

    def _place_groups(self) -> int:
        request = self._dispatch.request
        if not request.indirect_buffer:
            return 0
        copy = SnapshotCopy(request.indirect_buffer, request.indirect_offset, GROUP_COUNT_BYTES)
        return self._room.place(GROUP_COUNT_BYTES, False, [copy]).before


def _place(own: Gathered) -> str:
    return f"set {own.use.set}, binding {own.use.binding}"
