#pragma once
#include <cstddef>

// What the stand-in NVRTC puts before the `length` bytes of a module's shared object.
struct ImageHeader {
    size_t length;
    int cuda_major, capability;
};
