"""A shader for each stage with work for every pass: it loads a float, computes and stores one."""

from dataclasses import dataclass

from building import compile_source

WATCHED_LINE = 100

_SOURCE = """#version 460
#extension GL_EXT_debug_printf : require
{declarations}
void main() {{
    float x = {loaded};
    float y = 0;
    for (int step = 0; step < int(x); step++) {{
#line {watched_line}
        y += exp(x * step) / sqrt(x - y);
        if (y > 9) break;
        {printf}
    }}
    {store}
}}
"""
_PRINTF = 'debugPrintfEXT("%d %f %v2f", step, y, vec2(x, y));'
_MESH = "#extension GL_EXT_mesh_shader : require\ntaskPayloadSharedEXT float payload;\n"
_RAYS = "#extension GL_EXT_ray_tracing : require\n"
_HIT = _RAYS + "layout(location = 0) rayPayloadInEXT float payload;"
_BUFFER = "layout(local_size_x = 32) in;\nlayout(binding = 0) buffer Data { float data[]; };\n"
_OWN_WORD = "data[gl_GlobalInvocationID.x]"


@dataclass
class StageShader:
    declarations: str
    loaded: str  # an expression that no compiler can fold
    store: str  # statements that use `y`


# By file name, whose suffix is the stage.
SHADERS = {
    "plain.comp": StageShader(_BUFFER, _OWN_WORD, f"{_OWN_WORD} = y;"),
    "halves.comp": StageShader(
        "#extension GL_EXT_shader_explicit_arithmetic_types : require\n" + _BUFFER,
        "float(float16_t(data[0]) * float16_t(data[1]))",
        f"{_OWN_WORD} = length(f16vec3(x, y, 1) / float16_t(y));",
    ),
    "lanes.comp": StageShader(
        "#extension GL_KHR_shader_subgroup_ballot : require\n"
        "#extension GL_KHR_shader_subgroup_shuffle : require\n"
        "#extension GL_KHR_shader_subgroup_quad : require\n" + _BUFFER,
        f"subgroupShuffleXor({_OWN_WORD}, 16)",
        f"if (y > 1) {_OWN_WORD} = subgroupQuadSwapVertical(y) + subgroupBroadcast(y, uint(x));",
    ),
    "doubles.comp": StageShader(
        _BUFFER,
        "float(double(data[0]) * double(data[1]))",
        f"{_OWN_WORD} = float(length(dvec3(x, y, 1) / double(y)));",
    ),
    "memory_model.comp": StageShader(
        "#pragma use_vulkan_memory_model\n"
        "#extension GL_KHR_memory_scope_semantics : require\n"
        "#extension GL_KHR_shader_subgroup_arithmetic : require\n"
        "shared float sums[32];\n" + _BUFFER,
        _OWN_WORD,
        f"""sums[gl_LocalInvocationIndex] = subgroupAdd(y);
        barrier();
        {_OWN_WORD} = sums[31 - gl_LocalInvocationIndex];""",
    ),
    "shared.comp": StageShader(
        "#extension GL_KHR_shader_subgroup_basic : require\n"
        "#extension GL_EXT_buffer_reference : require\n"
        "layout(buffer_reference) buffer Floats { float at[]; };\n"
        "layout(push_constant) uniform Constants { uint dispatch, submit; Floats floats; };\n"
        "shared vec2 pairs[32];\nshared uint count;\n" + _BUFFER,
        "floats.at[gl_GlobalInvocationID.x]",
        """float own[4];
        own[int(y) % dispatch] = y;
        pairs[gl_LocalInvocationIndex] = vec2(x, own[submit]);
        subgroupBarrier();
        atomicAdd(count, uint(pairs[gl_LocalInvocationIndex ^ 1].x));
        barrier();
        floats.at[count] = pairs[count].y;""",
    ),
    "plain.vert": StageShader("", "gl_VertexIndex", "gl_Position = vec4(x, y, 0, 1);"),
    "plain.tesc": StageShader(
        "layout(vertices = 3) out;",
        "gl_in[gl_InvocationID].gl_Position.x",
        """gl_out[gl_InvocationID].gl_Position = vec4(x, y, 0, 1);
        gl_TessLevelOuter = float[](2, 1, 1, 1);
        gl_TessLevelInner = float[](1, 1);""",
    ),
    "plain.tese": StageShader(
        "layout(triangles) in;",
        "gl_in[1].gl_Position.y + gl_TessCoord.x",
        "gl_Position = vec4(x, y, 0, 1);",
    ),
    "plain.geom": StageShader(
        "layout(triangles) in;\nlayout(triangle_strip, max_vertices = 3) out;",
        "gl_in[1].gl_Position.y",
        """for (int corner = 0; corner < 3; corner++) {
            gl_Position = gl_in[corner].gl_Position * y;
            EmitVertex();
        }""",
    ),
    "plain.frag": StageShader(
        "layout(location = 0) out vec4 colour;",
        "gl_FragCoord.x",
        "if (y < 0) discard;\ncolour = vec4(x, y, dFdx(y), 1);",
    ),
    "plain.task": StageShader(
        _MESH + "layout(local_size_x = 1) in;",
        "gl_WorkGroupID.x",
        "payload = y;\nEmitMeshTasksEXT(1, 1, 1);",
    ),
    "plain.mesh": StageShader(
        _MESH + "layout(local_size_x = 3) in;\n"
        "layout(triangles, max_vertices = 3, max_primitives = 1) out;",
        "payload + gl_LocalInvocationIndex",
        """SetMeshOutputsEXT(3, 1);
        gl_MeshVerticesEXT[gl_LocalInvocationIndex].gl_Position = vec4(x, y, 0, 1);
        gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2);""",
    ),
    "plain.rgen": StageShader(
        _RAYS + "layout(push_constant) uniform Constants { uvec2 scene; };\n"
        "layout(location = 0) rayPayloadEXT float payload;\n"
        "layout(location = 1) callableDataEXT float argument;",
        "gl_LaunchIDEXT.y",
        """payload = y;
        traceRayEXT(
            accelerationStructureEXT(scene), 0, 0xff, 0, 0, 0, vec3(x), 0, vec3(0, 0, 1), 9, 0);
        argument = payload / y;
        executeCallableEXT(0, 1);""",
    ),
    "plain.rmiss": StageShader(_HIT, "payload", "payload = y;"),
    "plain.rcall": StageShader(
        _RAYS + "layout(location = 1) callableDataInEXT float argument;",
        "argument",
        "argument = y;",
    ),
    "plain.rint": StageShader(
        _RAYS + "hitAttributeEXT float depth;",
        "gl_ObjectRayOriginEXT.y",
        "depth = y;\nreportIntersectionEXT(1.5, 0);",
    ),
    "plain.rahit": StageShader(_HIT, "payload", "payload = y;\nif (y < 0) ignoreIntersectionEXT;"),
    "plain.rchit": StageShader(_HIT, "payload + gl_HitTEXT", "payload = y;"),
}


def stage_shader(name, prints):
    """Compiles one. Unless it prints, only a watch or a trap has a reason to change it."""
    printf = _PRINTF if prints else ""
    source = _SOURCE.format(**vars(SHADERS[name]), printf=printf, watched_line=WATCHED_LINE)
    return compile_source(name, source)
