#version 460
#extension GL_EXT_debug_printf : require
layout(vertices = 3) out;

void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    gl_TessLevelOuter = float[](2, 1, 1, 1);
    gl_TessLevelInner = float[](1, 1);
    debugPrintfEXT("tessellation_control %d %d 0", gl_InvocationID, gl_PrimitiveID);
}
