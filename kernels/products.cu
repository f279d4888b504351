// Small matrix products, several to a launch. At these sizes a call of cuBLAS costs more than the sums.
#include "common.cuh"

// A block takes a TILE x TILE square of the result, and DEPTH terms of its sums at a time. Its threads
// form TEAMS that share out the terms; in a team, each thread has 4 x 4 of the square.
constexpr u32 TILE = 16, THREADS = TILE * TILE, DEPTH = THREADS, TEAMS = THREADS / TILE;
// The floats from one term to the next in shared memory: a little over TILE, against bank conflicts.
constexpr u32 PITCH = TILE + 4;

// Term k of a left factor's row, or of a right factor's column, is data[line * across + k * along].
// With no data, every term is 1.
struct Lines {
    const float* data;
    u64 across, along;
};

// result = left right, plus any bias on each row.
struct ProductJob {
    Lines left, right;
    const float* bias;
    Matrix result;
    u32 terms;
};

// One thread's part of TILE lines and `depth` terms, on their way to shared memory.
struct Fetch {
    float values[TILE];
    bool by_term;
    u32 depth;

    // Neighbouring threads read neighbouring addresses.
    DEVICE u32 line(u32 i) const { return by_term ? i : threadIdx.x % TILE; }
    DEVICE u32 term(u32 i) const { return by_term ? threadIdx.x : i * TEAMS + threadIdx.x / TILE; }

    DEVICE Fetch(Lines from, u32 first_line, u32 lines, u32 first_term, u32 depth)
        : by_term(from.along == 1), depth(depth) {
        const u64 first = (first_line + line(0)) * from.across + (first_term + term(0)) * from.along;
        const u64 step = by_term ? from.across : TEAMS * from.along;
#pragma unroll
        for (u32 i = 0; i < TILE; i++) {
            const bool exists = from.data && first_line + line(i) < lines && term(i) < depth;
            values[i] = exists ? from.data[first + i * step] : 1.0f;
        }
    }

    DEVICE void store(float* to) const {
#pragma unroll
        for (u32 i = 0; i < TILE; i++) {
            if (term(i) < depth) to[term(i) * PITCH + line(i)] = values[i];
        }
    }
};

// Two blocks to a multiprocessor, so that one sums while the other waits for memory.
KERNEL __launch_bounds__(THREADS, 2) multiply(Several<ProductJob> products) {
    const ProductJob job = products.mine();
    const u32 rows = job.result.rows, columns = job.result.columns, tiles_across = (columns + TILE - 1) / TILE;
    const u32 top = blockIdx.x / tiles_across * TILE, side = blockIdx.x % tiles_across * TILE;
    if (top >= rows) return;
    float* left = (float*)shared_memory;
    float* right = left + DEPTH * PITCH;
    const u32 team = threadIdx.x / TILE, my_row = threadIdx.x % TILE / 4 * 4, my_column = threadIdx.x % 4 * 4;

    float4 sums[4] = {};
    for (u32 first = 0; first < job.terms; first += DEPTH) {
        const u32 depth = job.terms - first < DEPTH ? job.terms - first : DEPTH;
        const Fetch of_left(job.left, top, rows, first, depth), of_right(job.right, side, columns, first, depth);
        of_left.store(left), of_right.store(right);
        __syncthreads();  // The terms are in.
#pragma unroll 2
        for (u32 k = team; k < depth; k += TEAMS) {
            const float4 a = *(float4*)(left + k * PITCH + my_row), b = *(float4*)(right + k * PITCH + my_column);
            add_times(sums[0], b, a.x), add_times(sums[1], b, a.y);
            add_times(sums[2], b, a.z), add_times(sums[3], b, a.w);
        }
        __syncthreads();
    }

    float* shares = (float*)shared_memory;
#pragma unroll
    for (u32 i = 0; i < 4; i++) *(float4*)(shares + team * THREADS + (my_row + i) * TILE + my_column) = sums[i];
    __syncthreads();
    const u32 row = top + threadIdx.x / TILE, column = side + threadIdx.x % TILE;
    if (row >= rows || column >= columns) return;
    float sum = job.bias ? job.bias[column] : 0.0f;
#pragma unroll
    for (u32 other = 0; other < TEAMS; other++) sum += shares[other * THREADS + threadIdx.x];
    job.result(row, column) = sum;
}

// For the products that cuBLAS does. A thread an element.
KERNEL add_bias(const float* bias, Matrix result) {
    const u64 i = thread_index();
    if (i >= result.size()) return;
    result(i / result.columns, i % result.columns) += bias[i % result.columns];
}
