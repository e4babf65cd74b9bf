#version 460
#extension GL_EXT_debug_printf : require
#extension GL_EXT_ray_tracing : require
layout(location = 0) rayPayloadInEXT uint payload;

void main() {
    debugPrintfEXT("closest_hit %u %u 0", gl_LaunchIDEXT.x, gl_LaunchIDEXT.y);
}
