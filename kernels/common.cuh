// What every kernel file shares. NVRTC has no standard headers, so none is included.
//
// Two rules hold throughout. No kernel uses atomics: every sum has a fixed order, so a seed repeats.
// Shared memory is dynamic only, which lets the tests' stand-in driver poison and fence it.

#define KERNEL extern "C" __global__ void
#define DEVICE __device__ __forceinline__
#define MINUS_INFINITY __int_as_float(0xff800000)
#define NOT_A_NUMBER __int_as_float(0x7fc00000)

typedef signed char i8;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

constexpr u32 WARP = 32;
constexpr u32 NONE = 0xffffffff;

extern __shared__ float4 shared_memory[];

// A row-major matrix, or a range of the columns of one.
struct Matrix {
    float* data;
    u64 stride;
    u32 rows, columns;

    DEVICE float& operator()(u32 row, u32 column) const { return data[row * stride + column]; }
    DEVICE u64 size() const { return (u64)rows * columns; }
};

// Sentences, with their rows grouped by time step. But for the CRF's, kernels need them sorted by falling length.
struct Packing {
    const u32* offsets;
    const u32* lengths;
    u32 sentences, steps;

    DEVICE u32 row(u32 step, u32 rank) const { return offsets[step] + rank; }

    DEVICE u32 step_of(u32 row) const {
        u32 low = 0, high = steps;
        while (high - low > 1) {
            const u32 middle = (low + high) / 2;
            (offsets[middle] <= row ? low : high) = middle;
        }
        return low;
    }
};

// Jobs of one kind that share a launch: blockIdx.y chooses among them.
template <class Job> struct Several {
    Job jobs[6];

    DEVICE Job mine() const { return jobs[blockIdx.y]; }
};

DEVICE u64 thread_index() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }

// sum += vector * factor
DEVICE void add_times(float4& sum, float4 vector, float factor) {
    sum.x = fmaf(vector.x, factor, sum.x), sum.y = fmaf(vector.y, factor, sum.y);
    sum.z = fmaf(vector.z, factor, sum.z), sum.w = fmaf(vector.w, factor, sum.w);
}

struct Sum {
    template <class T> DEVICE T operator()(T a, T b) const { return a + b; }
};

struct Max {
    DEVICE float operator()(float a, float b) const { return fmaxf(a, b); }
    DEVICE double operator()(double a, double b) const { return fmax(a, b); }
};

// Combines one value from each lane; all lanes get the result.
template <class T, class Combine> DEVICE T warp_reduce(T value, Combine combine) {
#pragma unroll
    for (u32 distance = WARP / 2; distance > 0; distance /= 2) {
        value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
    }
    return value;
}

// The mean of a row, and 1 / sqrt(variance + epsilon), by one warp.
struct Moments {
    float mean, inverse_deviation;

    DEVICE Moments(const float* row, u32 size, float epsilon) {
        float sum = 0.0f, squares = 0.0f;
        for (u32 i = threadIdx.x % WARP; i < size; i += WARP) sum += row[i];
        mean = warp_reduce(sum, Sum()) / size;
        for (u32 i = threadIdx.x % WARP; i < size; i += WARP) squares += (row[i] - mean) * (row[i] - mean);
        inverse_deviation = 1.0f / sqrtf(warp_reduce(squares, Sum()) / size + epsilon);
    }

    DEVICE float normalize(float x) const { return (x - mean) * inverse_deviation; }
};

// Combines one value from each thread; all threads get the result. `scratch` holds a value a warp.
template <class Combine> DEVICE double block_reduce(double value, Combine combine, double* scratch) {
    value = warp_reduce(value, combine);
    if (blockDim.x == WARP) return value;
    if (threadIdx.x % WARP == 0) scratch[threadIdx.x / WARP] = value;
    __syncthreads();
    value = scratch[0];
    for (u32 warp = 1; warp < blockDim.x / WARP; warp++) value = combine(value, scratch[warp]);
    __syncthreads();
    return value;
}
