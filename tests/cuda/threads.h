#pragma once
#include <cstddef>

#include "device.h"

// Memory that starts as NaN and ends at a page that no one may touch. Null if there is none left.
void* fenced_allocate(size_t bytes);
void fenced_free(void* memory);

// Runs a grid of one-dimensional blocks. Returns null, or what the kernel did wrong.
const char* run_grid(void (*kernel)(void**), void** arguments, uint3 grid, unsigned threads, size_t shared_bytes,
                     bool reversed);
