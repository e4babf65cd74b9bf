"""Shaders that lose a number on their second line, and carry it to a buffer by some path.

In the first dispatch `big` is 0, and nothing is lost: that is the correct twin. In the second it is
4096, beside which a half has no room for 0.75.
"""

from building import compute
from checking import RESULTS

# No compiler knows that `big` and `same` are equal.
_START = (
    "float x = 0.75 + float(submit), big = 4096.0 * float(dispatch), same = big + float(submit);\n"
)
HALVES = "float16_t lost = (float16_t(x) + float16_t(big)) - float16_t(same);\n"
RELAXED = "mediump float a = x, b = big, c = same, lost = (a + b) - c;\n"
_SUBGROUPS = "".join(
    f"#extension GL_KHR_shader_subgroup_{each} : require\n" for each in ("arithmetic", "shuffle")
)
# Each has the declarations, and code that makes `r` of `lost`. T is the type of `lost`.
PATHS = {
    "arithmetic": ("", "float r = -(float(lost) * 3.0 / x + 0.0 * x);"),
    "glsl": ("", "float r = sqrt(fma(abs(lost), T(x), min(lost, T(8)))) * mix(lost, T(1), T(x));"),
    "vectors": (
        "",
        "vec4 v = vec4(0, lost, 0, 0).yxzw; v[submit + 1] = v[submit];"
        "float r = dot(v, vec4(x)) + length(cross(v.xyz, vec3(0, 0, x)));",
    ),
    "matrices": (
        "",
        "mat2 m = transpose(mat2(lost, 0, 0, lost)) * mat2(x); float r = (m * vec2(x)).y;",
    ),
    "choices": (
        "",
        "float r = x; if (submit == 0) r = submit < 7 ? float(lost) : x;"
        "for (uint n = 0; n < submit + 2; n++) r += r;",
    ),
    "composites": (
        "struct S { uint tag; float parts[3]; }; S kept;",
        "S s = S(1, float[](x, x, x)); s.parts[submit + 1] = lost; kept = s;"
        "float r = kept.parts[1];",
    ),
    "calls": (
        "float twice(float v) { return v + v; } void add(inout float sum, float v) { sum += v; }",
        "float r = 0; add(r, twice(lost)); add(r, twice(0.0 * x));",
    ),
    "subgroups": (_SUBGROUPS, "float r = subgroupAdd(subgroupShuffleXor(float(lost), 1));"),
    "shared scalars": (
        "shared float cells[8];",
        "cells[i] = lost; barrier(); float r = cells[7 - i];",
    ),
    "shared vectors": (
        "struct S { uint tag; vec2 v[2]; }; shared S cells[8];",
        "cells[i] = S(i, vec2[](vec2(x), vec2(x, lost))); barrier();"
        "vec2 v = cells[7 - i].v[1]; float r = v.y;",
    ),
}


def losing(rest, start=HALVES, declarations="", flags=()):
    """Eight invocations run `rest`, from the third line on, and store its `r`."""
    own = "#define T float16_t\n" if start == HALVES else "#define T float\n"
    body = f"{_START}{start}{rest}\nresults[i] = r;"
    return compute(body, *flags, size=8, declarations=f"{declarations}\n{RESULTS}{own}")


def along(path, start=HALVES):
    declarations, rest = PATHS[path]
    return losing(rest, start, declarations)


TILES = """#define ACCUMULATOR(type) coopmat<type, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>
#define FACTOR(use) coopmat<float16_t, gl_ScopeSubgroup, 8, 8, use>
layout(binding = 0) buffer Results { float results[]; };
shared f16vec4 staged[16];
"""
# Each of 16 products adds 0.5 to an accumulator, which starts from `big`.
_PRODUCTS = """ACCUMULATOR(float16_t) sum = ACCUMULATOR(float16_t)(big);
for (uint n = 0; n < 16 + submit; n++) sum = coopMatMulAdd(FACTOR(gl_MatrixUseA)(x), \
FACTOR(gl_MatrixUseB)(x), sum);
sum = sum - ACCUMULATOR(float16_t)(same);
"""
TILE_PATHS = {
    "stored": "coopMatStore(ACCUMULATOR(float)(-sum * float16_t(2)), results, 0, 8, ROWS);",
    "elements": "sum[0] = sum[1] + sum[0]; results[i] = sum[0];",
    "staged": "coopMatStore(sum, staged, 0, 2, ROWS); barrier(); results[i] = staged[2 * i].w;",
    "reloaded": """coopMatStore(sum, staged, 0, 2, ROWS); barrier();
        FACTOR(gl_MatrixUseA) a; coopMatLoad(a, staged, 0, 2, ROWS);
        coopMatStore(coopMatMulAdd(a, FACTOR(gl_MatrixUseB)(x), ACCUMULATOR(float)(0)),
                     results, 0, 8, ROWS);""",
}


def with_tiles(path, prelude):
    start = _START.replace("0.75", "0.25").rstrip("\n")
    body = f"{start} {_PRODUCTS}{TILE_PATHS[path]}"
    return compute(body, "-g", "--target-env", "vulkan1.3", size=8, declarations=prelude + TILES)
