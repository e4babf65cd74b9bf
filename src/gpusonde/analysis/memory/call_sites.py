"""Chooses the frames of a call stack that are worth showing."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, pairwise

from gpusonde.events.origins import Place
from gpusonde.text import one_line
from gpusonde.trace.journal import Journal

_SHOWN_FRAMES = 3
# Frames from here outwards belong to the C library's start-up code.
_OUTERMOST = ("main", "start_thread")
_START_UP = ("libc.so", "__libc_start")
_POOL_FUNCTION = re.compile(r"\b([Vv]ma[A-Z]|gpu_alloc(ator)?::|wgpu(_\w+)?::|libwgpu_native)")
_WRAPPER_FUNCTION = re.compile(
    r"vk::|vkb::|ash::|wgpu[A-Z]|std::|core::(ops|iter|option|result|ptr)::|__gnu_cxx::"
    r"|\w*ffi_call|libffi|_cffi_backend|_ctypes|cdata_call|_call_function_pointer|PyCFuncPtr_call"
    r"|ggml_vk_create_buffer|ggml_\w*alloc|ggml_backend_\w*reserve|libggml-base|alloc_tensor_range"
)
_WRAPPER_FILE = re.compile(
    r"vk_mem_alloc\.h|/vulkan/vulkan\w*\.hpp|/include/c\+\+/|/\.cargo/registry/|^/rustc/"
    r"|/wgpu/(backends/|_\w+\.py|utils/)|-packages/(vulkan|cffi|_pytest|pluggy)/|^<frozen "
    r"|/lib/python3[.0-9]*/(?!(site|dist)-packages/)"
)
_PACKAGE_FILE = re.compile(r"/(site|dist)-packages/")
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
# What wgpu makes for itself, with a device or for an upload.
_OWN_WORK = re.compile(r"wgpu_core::.*(Device::new|create_device|StagingBuffer)")


def _is_pool(function: str) -> bool:
    """A function of the program's may take a pool as a parameter."""
    return bool(_POOL_FUNCTION.search(function.partition("(")[0]))


@lru_cache(maxsize=1 << 14)
def _is_wrapper(place: Place) -> bool:
    function, file, _ = place
    name, count = function.partition("(")[0], 1
    while count:
        name, count = _TEMPLATE_ARGUMENTS.subn("", name)
    # A template's name begins with the type that it returns.
    name = name.rpartition(" ")[2]
    return bool(_is_pool(function) or _WRAPPER_FUNCTION.match(name) or _WRAPPER_FILE.search(file))


def is_from_pool(journal: Journal, stack: int) -> bool:
    """Whether a sub-allocator that is known by name made the call."""
    return any(_is_pool(function) for function, _, _ in journal.places(stack))


def is_internal(journal: Journal, stack: int) -> bool:
    """Whether a library made the resource for itself, so that the program cannot destroy it."""
    return any(_OWN_WORK.search(function) for function, _, _ in journal.places(stack))


def all_places(journal: Journal, stack: int) -> Iterator[Place]:
    for depth, place in enumerate(journal.places(stack)):
        if depth and place[0].startswith(_START_UP):
            return
        yield place
        if place[0] in _OUTERMOST:
            return


def own_places(journal: Journal, stack: int) -> tuple[Place, ...]:
    """Those of the program itself, or all if it has none."""
    places = tuple(all_places(journal, stack))
    own = [each for each in places if not _is_wrapper(each)]
    # Of installed packages, only the innermost frame: the program may be one itself.
    outside = [each for each in own[1:] if not _PACKAGE_FILE.search(each[1])]
    return (own[0], *outside) if own else places


def creating_call(journal: Journal, stack: int) -> str:
    """The program's innermost frame, as `model.c:120`, or its function if it has no line."""
    return "".join(map(short_place, own_places(journal, stack)[:1]))


def short_place(place: Place) -> str:
    function, file, line = place
    base_name = file.replace("\\", "/").rpartition("/")[2]
    return one_line(f"{base_name}:{line}" if base_name and line else function.partition("(")[0])


class CallSites:
    """Shows each of some stacks by the frames that tell it from the others."""

    def __init__(self, journal: Journal, stacks: Iterable[int], frames: int | None = None) -> None:
        """With `frames`, it shows so many of the innermost instead."""
        self._journal, self._frames = journal, frames
        distinct = {own_places(journal, stack) for stack in set(stacks)}
        self._sharers = Counter(e[:depth] for e in distinct for depth in range(1, len(e) + 1))

    def shown(self, stack: int) -> list[Place | None]:
        """Innermost first. None stands for frames that are left out."""
        if self._frames is not None:
            return list(islice(all_places(self._journal, stack), self._frames))
        places = own_places(self._journal, stack)
        shared = sum(self._sharers[places[:depth]] > 1 for depth in range(1, len(places)))
        depths = [0, *range(shared if shared >= _SHOWN_FRAMES else 1, len(places))][:_SHOWN_FRAMES]
        python = self._journal.python_frames.get(stack, ())
        if not any(places[depth] in python for depth in depths if depth < len(places)):
            depths += [depth for depth, place in enumerate(places) if place in python][:1]
        shown: list[Place | None] = []
        for before, depth in pairwise([-1, *sorted(depths)] if places else ()):
            shown += [places[depth]] if depth == before + 1 else [None, places[depth]]
        return shown
