"""Makes the record of a hazard from its two accesses."""

from dataclasses import replace

from gpusonde.events import hazards
from gpusonde.events.hazards import CountedHazard, Hazard, NearestBarrier, Party, SharedMemory
from gpusonde.events.memory_uses import Pattern
from gpusonde.events.resource_ranges import BUFFER, IMAGE, Resource
from gpusonde.events.sites import Site
from gpusonde.runtimes.kernel_book import KernelBook
from gpusonde.runtimes.vulkan.hazards.accesses import Access, Made
from gpusonde.runtimes.vulkan.hazards.batches import Suspect
from gpusonde.runtimes.vulkan.hazards.commands import SEMAPHORE_WAIT, SUBPASS
from gpusonde.runtimes.vulkan.hazards.explaining import nearest, needed_masks
from gpusonde.runtimes.vulkan.hazards.footprints import runs_by_pattern
from gpusonde.runtimes.vulkan.hazards.judging import Conflict
from gpusonde.runtimes.vulkan.hazards.runs import Runs
from gpusonde.wire.vulkan_calls import Recorded

_UNRECORDED = {SUBPASS: "a subpass dependency", SEMAPHORE_WAIT: hazards.SEMAPHORE_WAIT}


def command_name(kind: int) -> str:
    return _UNRECORDED.get(kind) or f"vkCmd{Recorded(kind).name.title().replace('_', '')}"


def site_of(access: Access, common: Runs) -> Site | None:
    """The first line of a shader that touched what is common. None for any other command."""
    if not access.use:
        return None
    has_words = (
        access.grant and access.grant.footprints and access.grant.footprints.words is not None
    )
    touched = runs_by_pattern(access) if has_words else ()
    fitting: list[Pattern] = [each for each, runs in touched if runs is None or runs & common]
    return (fitting or [each for _, each in access.patterns])[0].site


def describe(
    suspect: Suspect,
    conflict: Conflict,
    sites: tuple[Site | None, Site | None],
    kernels: KernelBook,
) -> CountedHazard:
    """`sites` are those of the earlier access and of the later."""
    earlier, later, common = conflict.earlier, suspect.made, conflict.common
    stacks, barrier = [earlier.step.stack, later.step.stack, b""], None
    if found := nearest(suspect.passed, earlier, later, common):
        passed, faults = found
        barrier, stacks[2] = (
            NearestBarrier(command_name(passed.step.kind), tuple(faults)),
            passed.step.stack,
        )
    first, second = map(_party, (earlier, later), sites)
    memory = _memory(later.access, common)
    if earlier.access.resource is not later.access.resource:
        memory = replace(memory, alias=_resource(earlier.access))
    masks = needed_masks(earlier.access.way, later.access.way)
    hazard = Hazard(first, second, memory, barrier, masks)
    numbers = [kernels.declared(each.step.kernel) for each in (earlier, later)]
    return CountedHazard(hazard, sites, tuple(stacks), tuple(e.number if e else 0 for e in numbers))


def _party(made: Made, site: Site | None) -> Party:
    """Its notice adds the name of its kernel, which may yet change, and its calls."""
    step, way = made.step, made.access.way
    return Party(
        writes=way.writes,
        action=site.format.replace("%%", "%") if site else "",
        command="" if step.launch else command_name(step.kind),
        launch=step.launch or None,
        frame=step.frame,
        queue=step.queue,
        submit=step.submit,
        stage=way.stage.name.removesuffix("_SHADER").replace("_", " ").lower() if site else "",
        location=site.location if site else "",
        code=site.source if site else "",
    )


def _resource(access: Access) -> Resource:
    own = access.resource
    return Resource(own.number, IMAGE if own.shape else BUFFER, own.name, own.size)


def _memory(access: Access, common: Runs) -> SharedMemory:
    start, end = common.hull
    if shape := access.resource.shape:
        return SharedMemory(_resource(access), common.size, texel=shape.texel_at(start))
    _, origin = access.resource.place
    return SharedMemory(_resource(access), common.size, start - origin, end - origin)
