#version 450
#extension GL_EXT_debug_printf : require
layout(local_size_x = 1) in;

uint inner(uint value) {
    debugPrintfEXT("inner %u", value);
    return value + 5;
}

void main() {
    uint first = inner(gl_GlobalInvocationID.x), second = inner(first - 4);
    debugPrintfEXT("outer %u", second);
}
