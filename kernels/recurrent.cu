// LSTM, GRU and plain RNN. A block takes one direction of one sentence through all its time steps.
//
// The input products W_ih x are done beforehand for the whole batch, and the weight gradients
// afterwards. What is left in the loop is one matrix-vector product a step, so the block keeps W_hh
// on the chip: in registers as far as they go, then in shared memory; any rest comes through the L2 cache.
//
// The host defines CELL, HIDDEN, THREADS (at least HIDDEN), FORWARD_PLAN and BACKWARD_PLAN.
#include "common.cuh"
#include "cells.cuh"

constexpr u32 GATES = CELL::GATES, WIDTH = GATES * HIDDEN;

// Loads in flight from the L2 cache take registers, and large blocks have few to a thread.
constexpr int STREAMED_UNROLL = THREADS <= 512 ? 3 : 1;

// A matrix-vector product by one block. A thread owns four outputs and one of PARTS slices of SLICE
// inputs: SLICE weight vectors, the first IN_REGISTERS in registers and the next IN_SHARED in shared memory.
template <u32 OUTPUTS, u32 INPUTS, u32 PARTS, u32 SLICE, u32 IN_REGISTERS, u32 IN_SHARED> struct Product {
    static constexpr u32 QUADS = (OUTPUTS + 3) / 4, WORKERS = QUADS * PARTS;
    static constexpr u32 VECTORS = SLICE * WORKERS, ON_CHIP = IN_REGISTERS + IN_SHARED;
    static_assert(WORKERS <= THREADS && PARTS * SLICE >= INPUTS && SLICE % 4 == 0 && ON_CHIP % 4 == 0, "bad plan");

    float4 held[IN_REGISTERS + 1];
    const float4* weights;

    // Shared memory: the input vector, each worker's four sums, the weights.
    static DEVICE float* input() { return (float*)shared_memory; }
    static DEVICE float4* sums() { return shared_memory + PARTS * SLICE / 4; }
    static DEVICE float4* stored() { return sums() + WORKERS; }

    // The weight at `index` of the layout [slice position][worker][4], from w[output * down + input * across].
    static DEVICE float arranged(const float* w, u32 down, u32 across, u32 index) {
        const u32 worker = index / 4 % WORKERS;
        const u32 output = worker % QUADS * 4 + index % 4, input = worker / QUADS * SLICE + index / 4 / WORKERS;
        return output < OUTPUTS && input < INPUTS ? w[output * down + input * across] : 0.0f;
    }

    DEVICE explicit Product(const float4* arranged_weights) : weights(arranged_weights + threadIdx.x) {
        if (threadIdx.x >= WORKERS) return;
#pragma unroll
        for (u32 k = 0; k != IN_REGISTERS; k++) held[k] = weights[k * WORKERS];
#pragma unroll 4
        for (u32 k = 0; k != IN_SHARED; k++) stored()[k * WORKERS + threadIdx.x] = weights[(IN_REGISTERS + k) * WORKERS];
    }

    static DEVICE void clear_input() {
        for (u32 i = threadIdx.x; i < PARTS * SLICE; i += THREADS) input()[i] = 0.0f;
        __syncthreads();
    }

    DEVICE float4 on_chip(int k) const {
        return k < (int)IN_REGISTERS ? held[k] : stored()[(k - IN_REGISTERS) * WORKERS + threadIdx.x];
    }

    DEVICE void multiply() const {
        if (threadIdx.x < WORKERS) {
            const float4* slice = (const float4*)input() + threadIdx.x / QUADS * (SLICE / 4);
            float4 sum = {0.0f, 0.0f, 0.0f, 0.0f};
#pragma unroll
            for (u32 k = 0; k != ON_CHIP; k += 4) {
                const float4 v = slice[k / 4];
                add_times(sum, on_chip(k), v.x), add_times(sum, on_chip(k + 1), v.y);
                add_times(sum, on_chip(k + 2), v.z), add_times(sum, on_chip(k + 3), v.w);
            }
#pragma unroll STREAMED_UNROLL
            for (u32 k = ON_CHIP; k != SLICE; k += 4) {
                const float4 v = slice[k / 4];
                const float4* w = weights + k * WORKERS;
                add_times(sum, w[0], v.x), add_times(sum, w[WORKERS], v.y);
                add_times(sum, w[2 * WORKERS], v.z), add_times(sum, w[3 * WORKERS], v.w);
            }
            sums()[threadIdx.x] = sum;
        }
        __syncthreads();
    }

    static DEVICE float output(u32 index) {
        float sum = 0.0f;
#pragma unroll
        for (u32 part = 0; part < PARTS; part++) sum += ((const float*)sums())[part * QUADS * 4 + index];
        return sum;
    }
};

typedef Product<WIDTH, HIDDEN, FORWARD_PLAN> Forward;
typedef Product<HIDDEN, WIDTH, BACKWARD_PLAN> Backward;

// Lays out each direction's W_hh for the forward product, and its transpose for the backward one if any.
KERNEL recurrent_arrange(const float* weight_hh, float* forward, float* backward) {
    const u32 index = thread_index(), direction = blockIdx.y;
    const float* w = weight_hh + direction * WIDTH * HIDDEN;
    if (index < Forward::VECTORS * 4) {
        forward[direction * Forward::VECTORS * 4 + index] = Forward::arranged(w, HIDDEN, 1, index);
    }
    if (backward && index < Backward::VECTORS * 4) {
        backward[direction * Backward::VECTORS * 4 + index] = Backward::arranged(w, 1, HIDDEN, index);
    }
}

// Where this thread's unit stands in a [row][direction][size] buffer.
DEVICE u64 unit_at(u32 row, u32 size) { return ((u64)row * gridDim.y + blockIdx.y) * size + threadIdx.x; }

// `gates` holds W_ih x on entry. Given `saved`, it leaves in all three what the backward pass needs.
KERNEL __launch_bounds__(THREADS, 1) recurrent_forward(const float4* weights, const float* bias_ih,
                                                       const float* bias_hh, Packing packing, float* gates,
                                                       float* saved, float* h_before, float* output) {
    const u32 direction = blockIdx.y, unit = threadIdx.x;
    const Forward product(weights + direction * Forward::VECTORS);
    for (u32 rank = blockIdx.x; rank < packing.sentences; rank += gridDim.x) {
        const u32 length = packing.lengths[rank];
        float h = 0.0f, c = 0.0f;
        product.clear_input();
        for (u32 step = 0; step < length; step++) {
            const u32 row = packing.row(direction == 0 ? step : length - 1 - step, rank);
            // Loaded before the product, which hides their latency.
            float x[GATES], a[GATES], bias[GATES];
            if (unit < HIDDEN) {
#pragma unroll
                for (u32 g = 0; g < GATES; g++) {
                    x[g] = gates[unit_at(row, WIDTH) + g * HIDDEN];
                    bias[g] = bias_ih[unit_at(0, WIDTH) + g * HIDDEN];
                    a[g] = bias_hh[unit_at(0, WIDTH) + g * HIDDEN];
                }
            }
            product.multiply();
            if (unit < HIDDEN) {
#pragma unroll
                for (u32 g = 0; g < GATES; g++) x[g] += bias[g], a[g] += product.output(g * HIDDEN + unit);
                const float before = h, kept = CELL::forward(x, a, h, c);
                product.input()[unit] = output[unit_at(row, HIDDEN)] = h;
                if (saved) {
                    h_before[unit_at(row, HIDDEN)] = before;
                    saved[unit_at(row, HIDDEN)] = kept;
#pragma unroll
                    for (u32 g = 0; g < GATES; g++) gates[unit_at(row, WIDTH) + g * HIDDEN] = x[g];
                }
            }
            __syncthreads();
        }
    }
}

// d_h[t] = d_output[t] + W_hh^T d_a[t+1]. Turns `gates` into the gradient of W_ih x; that of W_hh h is
// the same but for the GRU, which writes it to `d_hidden_gates`.
KERNEL __launch_bounds__(THREADS, 1) recurrent_backward(const float4* weights, Packing packing, const float* d_output,
                                                        const float* saved, const float* h_before, float* gates,
                                                        float* d_hidden_gates) {
    const u32 direction = blockIdx.y, unit = threadIdx.x;
    const Backward product(weights + direction * Backward::VECTORS);
    for (u32 rank = blockIdx.x; rank < packing.sentences; rank += gridDim.x) {
        const u32 length = packing.lengths[rank];
        float carry = 0.0f;
        product.clear_input();
        for (u32 step = 0; step < length; step++) {
            const u32 row = packing.row(direction == 0 ? length - 1 - step : step, rank);
            float x[GATES], d_a[GATES], d_h, kept, before;
            if (unit < HIDDEN) {
#pragma unroll
                for (u32 g = 0; g < GATES; g++) x[g] = gates[unit_at(row, WIDTH) + g * HIDDEN];
                d_h = d_output[unit_at(row, HIDDEN)];
                kept = saved[unit_at(row, HIDDEN)];
                before = h_before[unit_at(row, HIDDEN)];
            }
            product.multiply();
            if (unit < HIDDEN) {
                CELL::backward(x, d_a, kept, before, d_h + product.output(unit), carry);
#pragma unroll
                for (u32 g = 0; g < GATES; g++) {
                    product.input()[g * HIDDEN + unit] = d_a[g];
                    gates[unit_at(row, WIDTH) + g * HIDDEN] = x[g];
                    if (CELL::SPLIT_GRADIENT) d_hidden_gates[unit_at(row, WIDTH) + g * HIDDEN] = d_a[g];
                }
            }
            __syncthreads();
        }
    }
}
