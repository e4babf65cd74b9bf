#version 450
layout(local_size_x = 4) in;
struct Particle { vec2 pos; float mass; };
layout(binding = 0) buffer Data { float samples[8]; Particle particles[4]; float rest[]; };
float scale(float v, int k) {
    return v * k;
}
void main() {
    uint i = gl_GlobalInvocationID.x;
    float weight = scale(0.05 * i, 2);
    Particle p = Particle(vec2(1), 2);
    p.pos.x += weight;
    for (int k = 0; k < 2; k++) {
        if (weight > 1) break;
    }
    particles[i].mass = weight;
    mat2 turn = mat2(0, weight, -1, 0);
    float many[100];
    for (int n = 0; n < 100; n++) many[n] = n;
    switch (i) { case 9: samples[0] = many[i] + turn[0].x + p.mass; }
}
