// A recurrent layer too wide for one block to keep its weights: the host has each time step's
// states multiplied by W_hh, and these kernels do the gates in between. The host defines CELL.
#include "common.cuh"
#include "cells.cuh"

constexpr u32 GATES = CELL::GATES;

// A thread's unit, in the `step`th token that direction blockIdx.y reads of its sentence.
struct Unit {
    u32 hidden, unit, rank;
    u64 sentence, token;

    DEVICE Unit(Packing packing, u32 step, u32 hidden) : hidden(hidden), unit(thread_index() % hidden) {
        rank = thread_index() / hidden;
        const u32 length = rank < packing.sentences ? packing.lengths[rank] : 0;
        if (step >= length) {
            rank = NONE;
            return;
        }
        sentence = (u64)rank * gridDim.y + blockIdx.y;
        token = (u64)packing.row(blockIdx.y == 0 ? step : length - 1 - step, rank) * gridDim.y + blockIdx.y;
    }

    // Its place in a [sentence or token][direction][hidden] buffer, and in one with a block a gate.
    DEVICE u64 in(u64 line) const { return line * hidden + unit; }
    DEVICE u64 in(u64 line, u32 gate) const { return (line * GATES + gate) * hidden + unit; }
};

// `products` is W_hh h. It, `h` and `c` are by sentence; the rest is as in `recurrent_forward`.
KERNEL step_forward(const float* products, const float* bias_ih, const float* bias_hh, Packing packing, u32 step,
                    u32 hidden, float* h, float* c, float* gates, float* saved, float* h_before, float* output) {
    const Unit at(packing, step, hidden);
    if (at.rank == NONE) return;
    float x[GATES], a[GATES];
#pragma unroll
    for (u32 g = 0; g < GATES; g++) {
        x[g] = gates[at.in(at.token, g)] + bias_ih[at.in(blockIdx.y, g)];
        a[g] = products[at.in(at.sentence, g)] + bias_hh[at.in(blockIdx.y, g)];
    }
    const float before = h[at.in(at.sentence)];
    const float kept = CELL::forward(x, a, h[at.in(at.sentence)], c[at.in(at.sentence)]);
    output[at.in(at.token)] = h[at.in(at.sentence)];
    if (!saved) return;
    h_before[at.in(at.token)] = before;
    saved[at.in(at.token)] = kept;
#pragma unroll
    for (u32 g = 0; g < GATES; g++) gates[at.in(at.token, g)] = x[g];
}

// `d_h` is W_hh^T d_products of the step after. Those two and `carry` are by sentence; the rest is as
// in `recurrent_backward`.
KERNEL step_backward(const float* d_h, Packing packing, u32 step, u32 hidden, const float* d_output,
                     const float* saved, const float* h_before, float* carry, float* d_products, float* gates,
                     float* d_hidden_gates) {
    const Unit at(packing, step, hidden);
    if (at.rank == NONE) return;
    float x[GATES], d_a[GATES];
#pragma unroll
    for (u32 g = 0; g < GATES; g++) x[g] = gates[at.in(at.token, g)];
    const u64 here = at.in(at.token), state = at.in(at.sentence);
    CELL::backward(x, d_a, saved[here], h_before[here], d_output[here] + d_h[state], carry[state]);
#pragma unroll
    for (u32 g = 0; g < GATES; g++) {
        d_products[at.in(at.sentence, g)] = d_a[g];
        gates[at.in(at.token, g)] = x[g];
        if (CELL::SPLIT_GRADIENT) d_hidden_gates[at.in(at.token, g)] = d_a[g];
    }
}
