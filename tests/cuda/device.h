// The part of CUDA C++ that the kernels use, for g++. Like NVRTC, it brings no standard header.
#pragma once

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

// `extern __shared__ float4 shared_memory[]` becomes a pointer that the driver sets for each launch.
#define __shared__
#define shared_memory (*stand_in_shared)

struct alignas(16) float4 {
    float x, y, z, w;
};

struct uint3 {
    unsigned x, y, z;
};

extern uint3 threadIdx, blockIdx, blockDim, gridDim;
extern float4 shared_memory[];

void __syncthreads();
double stand_in_shuffle(double value, unsigned distance);

template <class T> T __shfl_xor_sync(unsigned, T value, unsigned distance) { return stand_in_shuffle(value, distance); }

#ifdef STAND_IN_MODULE
extern "C" {
float expf(float), logf(float), tanhf(float), erff(float), sqrtf(float), fabsf(float), rintf(float);
float fminf(float, float), fmaxf(float, float);
double exp(double), log(double), sqrt(double), fmax(double, double);
}
inline float fmaf(float a, float b, float c) { return (double)a * b + c; }
inline float __expf(float x) { return expf(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline int __float2int_rn(float x) { return x == x ? rintf(x) : 0; }
inline float __int_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }

// Calls a kernel on the array of argument addresses that cuLaunchKernel gets.
template <class... Taken> void stand_in_call(void (*kernel)(Taken...), void** arguments) {
    struct Call {
        Call(void (*kernel)(Taken...), Taken... taken) { kernel(taken...); }
    };
    Call{kernel, *(Taken*)*arguments++...};  // Braces evaluate from left to right.
}
#define EXPORT(name) \
    extern "C" void stand_in_##name(void** arguments) { stand_in_call(name, arguments); }
#endif
