"""The guards on descriptors give valid modules, in stages and forms that no test program runs."""

from pathlib import Path

import pytest
from building import compile_source
from checking import optimised
from instrumenting import instrument
from running import execute

from gpusonde.events.site_kinds import BAD_DESCRIPTOR, BOUNDS
from gpusonde.passes.inspection import Driver, Inspection

PRELUDE = """#version 460
#extension GL_EXT_nonuniform_qualifier : require
layout(binding = 0) uniform Camera { mat3 turn; vec2 places[4]; uint which; } camera;
layout(binding = 1) uniform texture2D pictures[];
layout(binding = 2) uniform sampler smoothly;
"""
SCENE = "layout(binding = 3) uniform accelerationStructureEXT scene;"
# Each has its source, and the uses of descriptors that it has besides those of all.
SHADERS = {
    # Reads of the uniform buffer come between a sampled image and its use, and in a loop's header.
    "a.frag": (
        """layout(location = 0) out vec4 colour;
        vec4 first(texture2D some[2]) { return texture(sampler2D(some[1], smoothly), vec2(0)); }
        layout(binding = 3) uniform texture2D pair[2];
        void main() {
            colour = first(pair) + vec4(camera.turn * vec3(1), 0);
            for (uint i = 0; i < camera.which; i++)
                colour += texture(nonuniformEXT(sampler2D(pictures[i], smoothly)), camera.places[i])
                    + texture(sampler2D(pictures[i], smoothly), camera.places[1]);
        }""",
        set(),
    ),
    "a.rchit": (
        f"""#extension GL_EXT_ray_tracing : require
        {SCENE} layout(location = 0) rayPayloadInEXT vec4 colour;
        void main() {{
            colour = texture(sampler2D(pictures[gl_InstanceID], smoothly), camera.places[0]);
            traceRayEXT(scene, 0, 1, 0, 0, 0, vec3(0), 0, vec3(1), 9, 0);
        }}""",
        {"used scene"},
    ),
    "a.comp": (
        f"""#extension GL_EXT_ray_query : require
        {SCENE} layout(binding = 4) buffer Out {{ uint hit; }} result;
        void main() {{
            rayQueryEXT query;
            vec3 way = texture(sampler2D(pictures[camera.which], smoothly), vec2(0)).xyz;
            rayQueryInitializeEXT(query, scene, 0, 1, vec3(0), 0, way, 9);
            result.hit = uint(rayQueryProceedEXT(query));
        }}""",
        {"used scene", "wrote result"},
    ),
}


@pytest.mark.parametrize(("driver", "optimise"), [(None, False), (Driver.LAVAPIPE, True)])
@pytest.mark.parametrize("name", SHADERS)
def test_each_use_is_guarded_and_the_module_stays_valid(name, driver, optimise):
    source, own = SHADERS[name]
    code = compile_source(name, PRELUDE + source, "--target-env", "vulkan1.2")
    features = frozenset(["nullDescriptor"])
    asked = Inspection(traps=(BOUNDS,), driver=driver, has_non_uniform=True, features=features)
    made, sites = instrument(optimised(code) if optimise else code, asked)
    Path("made.spv").write_bytes(made.code)
    done = execute("spirv-val", "--target-env", "vulkan1.2", "made.spv")
    assert done.status == 0, done.stderr
    assert not made.untested
    formats = [each.format for each in sites if each.format.startswith(BAD_DESCRIPTOR)]
    uses = {each.removeprefix(BAD_DESCRIPTOR).partition(",")[0] for each in formats}
    assert uses >= {"read camera", "used pictures[%_]", "used smoothly", *own}
