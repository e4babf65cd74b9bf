#version 460
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 4) in;
layout(constant_id = 3) const uint FACTOR = 1;
struct Particle { vec3 position; uint id; };
layout(buffer_reference) buffer Words { uint words[]; };
layout(binding = 0) buffer Particles { Particle particles[]; };
layout(binding = 1) readonly buffer Source { uint source[]; };
layout(binding = 2) writeonly buffer Target { uint target[]; };
layout(set = 1, binding = 0) uniform Settings { float shift; uint step; } settings;
layout(set = 1, binding = 1) uniform usamplerBuffer table;
layout(set = 1, binding = 2) uniform sampler2D paint;
layout(set = 1, binding = 3, r32ui) writeonly uniform uimage2D canvas;
layout(push_constant) uniform Constants { Words totals; uint offset; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    particles[i].position += settings.shift;
    particles[i].id = i * settings.step;
    target[i] = source[i] * FACTOR + offset;
    uint green = uint(round(textureLod(paint, vec2(0.5), 0).g * 255));
    imageStore(canvas, ivec2(i % 4, i / 4), uvec4(texelFetch(table, int(i)).x + green));
    totals.words[i] += 100;
}
