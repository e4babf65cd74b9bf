/* The Python frames of the calling thread, if the process has CPython 3.10 to 3.15. */
#pragma once

#include <stddef.h>

/* Writes each frame, innermost first, as its line, its function and its file. Each text is code
 * points in UTF-8 that end with a zero. Returns how many bytes it wrote. */
size_t python_frames(char *into, size_t room);
