// gpusonde_assert(x >= 0, ("x=%f", x));
//
// GLSL has no variadic macros, so the format and its values go in parentheses of their own.
// gpusonde joins the two prints into one message.
#ifndef GPUSONDE_GLSL
#define GPUSONDE_GLSL

#extension GL_EXT_debug_printf : require

#define gpusonde_assert(condition, message) \
    if (condition) {} else debugPrintfEXT("assert: "), debugPrintfEXT message

#endif
