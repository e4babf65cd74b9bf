// gpusonde_assert(x >= 0, "x=%f", x);
//
// glslang has no variadic macros, so there it is gpusonde_assert(x >= 0, ("x=%f", x));
#ifndef GPUSONDE_HLSLI
#define GPUSONDE_HLSLI

#if defined(__hlsl_dx_compiler) || defined(__SLANG__)
#define gpusonde_assert(condition, ...) if (condition) {} else printf("assert: " __VA_ARGS__)
#else
#define gpusonde_assert(condition, message) if (condition) {} else printf("assert: "), printf message
#endif

#endif
