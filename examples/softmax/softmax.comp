#version 450
// A softmax over rows of 64 that does not subtract the row's maximum first, so large inputs
// overflow. It has the same buffer as blur.comp, and runs with examples/blur/blur.c.

layout(local_size_x = 64) in;
layout(binding = 0) buffer Signal {
    float logits[256];
    float probabilities[256];
};

void main() {
    uint i = gl_GlobalInvocationID.x;
    float sum = 0;
    for (uint other = i / 64 * 64; other < i / 64 * 64 + 64; other++)
        sum += exp(logits[other]);
    float own = exp(logits[i]);
    probabilities[i] = own / sum;
}
