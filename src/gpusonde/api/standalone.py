import warnings
from collections.abc import Iterable, Mapping, Sequence

from gpusonde.api.message_set import MessageSet
from gpusonde.errors import Error
from gpusonde.events.messages import Messages
from gpusonde.events.sites import Site
from gpusonde.passes import instrument as passes
from gpusonde.passes.device.buffer_emitter import BufferTarget
from gpusonde.passes.shader import Shader
from gpusonde.runtimes.bound_buffer import Dump
from gpusonde.spirv.ir.module import DataGraphError, ModuleError
from gpusonde.wire.bound_buffer import WRITTEN_LAYOUT


def instrument(
    code: bytes,
    *,
    set: int = BufferTarget.set,
    binding: int = BufferTarget.binding,
    shader_id: int = BufferTarget.shader_id,
    strip: bool = False,
) -> bytes:
    """Returns a SPIR-V module that writes its prints to a buffer which the caller binds."""
    if not all(0 <= each < 1 << 32 for each in (set, binding, shader_id)):
        raise Error("set, binding and shader_id must each fit in 32 unsigned bits")
    try:
        shader = Shader(bytes(memoryview(code)))
        if strip:
            return passes.strip(shader)
        return passes.instrument_for_buffer(shader, BufferTarget(set, binding, shader_id))
    except DataGraphError:
        return bytes(memoryview(code))
    except ModuleError as error:
        raise Error(f"cannot instrument the module: {error}") from error


class Decoded(MessageSet):
    """The messages in a dumped buffer. Get one from `gpusonde.decode`."""

    def __init__(self, dump: Dump) -> None:
        self._dump = dump

    @property
    def notices(self) -> list[str]:
        """What did not fit in the buffer, and what could not be read."""
        return [notice.text for notice in self._dump.notices()]

    @property
    def missing_words(self) -> int:
        """How many 32-bit words of records did not fit."""
        return self._dump.missing_words

    def _sites(self) -> Sequence[Site]:
        return self._dump.sites

    def _batches(self) -> Iterable[Messages]:
        return self._dump.messages()


def decode(
    buffer: bytes, shaders: bytes | Mapping[int, bytes], *, layout: str = WRITTEN_LAYOUT
) -> Decoded:
    """`shaders` is the module as it was before instrumenting, or several by their ids.

    Warns if anything did not fit or could not be read.
    """
    by_id = shaders if isinstance(shaders, Mapping) else {BufferTarget.shader_id: shaders}
    try:
        parsed = {key: Shader(bytes(memoryview(code))) for key, code in by_id.items()}
    except ModuleError as error:
        raise Error(f"cannot read the shader: {error}") from error
    decoded = Decoded(Dump(bytes(memoryview(buffer)), parsed, layout))
    for text in decoded.notices:
        warnings.warn(f"gpusonde: {text}", RuntimeWarning, stacklevel=2)
    return decoded
