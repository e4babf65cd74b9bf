#version 460
#extension GL_EXT_debug_printf : require
layout(triangles, invocations = 2) in;
layout(triangle_strip, max_vertices = 3) out;

void main() {
    debugPrintfEXT("geometry %d %d 0", gl_PrimitiveIDIn, gl_InvocationID);
    for (int corner = 0; corner < 3 && gl_InvocationID == 0; corner++) {
        gl_Position = gl_in[corner].gl_Position;
        EmitVertex();
    }
}
