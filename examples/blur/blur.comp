#version 450
#extension GL_EXT_debug_printf : require

layout(local_size_x = 64) in;
layout(binding = 0) buffer Signal {
    float samples[256];
    float blurred[256];
};

void main() {
    uint i = gl_GlobalInvocationID.x;
    float x = samples[i];
    float weight = 0.25;
    debugPrintfEXT("i=%u x=%f", i, x);
    float neighbours = samples[max(i, 1) - 1] + samples[min(i + 1, 255)];
    blurred[i] = weight * neighbours + (1 - 2 * weight) * x;
}
