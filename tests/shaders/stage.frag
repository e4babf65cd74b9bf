#version 460
#extension GL_EXT_debug_printf : require
layout(location = 0) out vec4 colour;

void main() {
    colour = vec4(gl_FragCoord.xy / 256, dFdx(gl_FragCoord.x), 1);
    debugPrintfEXT("fragment %d %d 0", int(gl_FragCoord.x), int(gl_FragCoord.y));
}
