#version 460
#extension GL_EXT_debug_printf : require
layout(triangles) in;

void main() {
    gl_Position = mat3x4(gl_in[0].gl_Position, gl_in[1].gl_Position, gl_in[2].gl_Position) * gl_TessCoord;
    ivec2 place = ivec2(gl_TessCoord.xy * 1000 + 0.5);
    debugPrintfEXT("tessellation_evaluation %d %d %d", gl_PrimitiveID, place.x, place.y);
}
