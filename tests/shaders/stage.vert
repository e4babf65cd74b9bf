#version 460
#extension GL_EXT_debug_printf : require

// A triangle that covers the target.
void main() {
    gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, 0, 1);
    debugPrintfEXT("vertex %d %d 0", gl_VertexIndex, gl_InstanceIndex);
}
