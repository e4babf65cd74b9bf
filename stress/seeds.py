"""Sound inputs for each fuzzer to start from."""

import struct
import tempfile
from pathlib import Path

from boards import LOG
from building import compute
from running import run_compute

import gpusonde
from gpusonde.wire import ring
from stress.targets import (
    FIRMWARE,
    FULL_TRACE,
    SUPPRESSIONS,
    case_seeds,
    printing_shader,
    varied_shader,
)

_SHADER = """float x = sqrt(float(data[i])) / i;
P p = P(vec3(x), mat2(x)); for (int n = 0; n < 2; n++) if (x > n) p.v[n] += twice(x);
debugPrintfEXT("%f %v3f %lu", x, p.v, uint64_t(i)); data[0] = floatBitsToUint(p.m[0][1]);"""
_DECLARATIONS = "struct P { vec3 v; mat2 m; }; float twice(float a) { return 2 * a; }"
_GLSL = b"""#version 450
layout(binding = 0) buffer Data { uint data[]; };
void main() { data[0] = 1; }"""


def _dumped_buffer() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        shader, dump = Path(folder, "bound.spv"), Path(folder, "dump")
        shader.write_bytes(gpusonde.instrument(printing_shader()))
        run_compute(shader, records=dump, records_size=200, x=3)
        return dump.read_bytes()


def seeds(target: str) -> list[bytes]:
    capture = (FIRMWARE / "capture.bin").read_bytes()
    values = struct.pack("<8f4d", 0.5, -2.5, 1e-5, 999999.5, 1e30, 0, 1, 7, 0.1, 1e22, -9.5, 1e-300)
    return {
        "spirv": lambda: [
            compute(_SHADER, flag, declarations=_DECLARATIONS).read_bytes()
            for flag in ("-g", "-gV")
        ],
        "formats": lambda: [
            bytes(types) + values + text
            for types in ((10, 11, 5, 8), (208, 9, 1, 12))
            for text in (b"%f %g %08x %lu", b"%+12.3v4e|%-5a|%#o|%p%%", b"%*d %.2s %c %_")
        ],
        "rings": lambda: [
            struct.pack(
                "<" + "BBI" * 5,
                0,
                0,
                ring.FIRST_SLOT,
                0,
                1,
                ring.FIRST_SLOT | 1 << ring.REMAINING_SHIFT | 1,
                0,
                2,
                1,
                5,
                3,
                0,
                2,
                0,
                0,
            )
        ],
        "filters": lambda: [
            b"0..3,,7",
            b"all:2,-Sync Kernel:0",
            b"a.comp:3:x,p.v[2]",
            b"1.5MiB",
            b"leak,nan",
            b"7..9",
            b"blur=a=b.comp",
            b"5e1f09ab#12",
        ],
        "conditions": lambda: [
            b"x > 1e4 && !(v.y == 0xff || b)",
            b"d != nan || a[1] <= -inf || v < 2u",
        ],
        "replacements": lambda: [varied_shader(), _GLSL, b"// entry point 'main'\n" + _GLSL],
        "modules": lambda: [varied_shader(), printing_shader()],
        "frames": lambda: [
            capture,
            capture.replace(b"\xf6", b"\xf5\xf6").replace(b"\xf7", b"\xf5\xf7"),
        ],
        "elf": lambda: [(FIRMWARE / "app.elf").read_bytes()],
        "logs": lambda: [LOG.encode()],
        "journals": lambda: [(FULL_TRACE / "journal.jsonl").read_bytes()],
        "suppressions": lambda: [
            SUPPRESSIONS.read_bytes(),
            b'suppress = [{check = "nan", line = 0x10, reason = "a"}, {chek = 1}]',
        ],
        "cases": case_seeds,
        "manifests": lambda: [b"", struct.pack("<BHBH", 7, 1, 20, 64)],
        "buffers": lambda: [_dumped_buffer()],
    }[target]()
