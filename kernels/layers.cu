// The small layers. Unless said otherwise, a thread takes one element of the result.
#include "common.cuh"

// y = x / (1 - rate) where the hash of the element's number reaches the threshold, else 0.
// Being linear, it is its own backward pass.
KERNEL dropout(const float* input, float* output, u64 count, u64 key, u32 threshold, float scale) {
    const u64 i = thread_index();
    if (i >= count) return;
    u32 x = (u32)i + (u32)key;
    x = (x ^ x >> 16) * 0x7feb352du;
    x ^= (u32)(key >> 32);
    x = (x ^ x >> 15) * 0x846ca68bu;
    output[i] = (x ^ x >> 16) >= threshold ? input[i] * scale : 0.0f;
}

enum Activation : u32 { TANH, RELU };

KERNEL activation_forward(u32 activation, const float* input, float* output, u64 count) {
    const u64 i = thread_index();
    if (i >= count) return;
    output[i] = activation == TANH ? tanhf(input[i]) : input[i] < 0.0f ? 0.0f : input[i];
}

// tanh' = 1 - y^2;  relu' = [y > 0]
KERNEL activation_backward(u32 activation, const float* output, float* gradient, u64 count) {
    const u64 i = thread_index();
    if (i >= count) return;
    const float y = output[i];
    gradient[i] *= activation == TANH ? 1.0f - y * y : y > 0.0f ? 1.0f : 0.0f;
}

// Turns a convolution into a product: windows[t] = input[t - width / 2] .. input[t + width / 2],
// with zeros outside the sentence.
KERNEL unfold(Matrix input, Packing packing, u32 width, Matrix windows) {
    const u64 i = thread_index();
    if (i >= (u64)windows.rows * windows.columns) return;
    const u32 row = i / windows.columns, column = i % windows.columns;
    const u32 step = packing.step_of(row), rank = row - packing.offsets[step];
    // A step before the first wraps round, and so fails the same test as one after the last.
    const u32 source = step + column / input.columns - width / 2;
    windows(row, column) = source < packing.lengths[rank] ? input(packing.row(source, rank), column % input.columns) : 0.0f;
}

// The backward pass of `unfold`: each input gathers from the windows that saw it.
KERNEL fold(Matrix d_windows, Packing packing, u32 width, Matrix d_input) {
    const u64 i = thread_index();
    if (i >= (u64)d_input.rows * d_input.columns) return;
    const u32 row = i / d_input.columns, column = i % d_input.columns;
    const u32 step = packing.step_of(row), rank = row - packing.offsets[step];
    float sum = 0.0f;
    for (u32 tap = 0; tap < width; tap++) {
        const u32 centre = step + width / 2 - tap;
        if (centre < packing.lengths[rank]) sum += d_windows(packing.row(centre, rank), tap * d_input.columns + column);
    }
    d_input(row, column) = sum;
}

// Each column of a word's vector is that column at one of its steps, which `chosen` records: the first
// largest, or else the last step for the first `forward_columns` and the first step for the rest.
KERNEL pool_forward(Matrix input, Packing packing, u32 take_max, u32 forward_columns, Matrix output, u32* chosen) {
    const u64 i = thread_index();
    if (i >= (u64)output.rows * output.columns) return;
    const u32 rank = i / output.columns, column = i % output.columns, length = packing.lengths[rank];
    const auto at = [&](u32 step) { return input(packing.row(step, rank), column); };
    u32 best = !take_max && column < forward_columns ? length - 1 : 0;
    float value = length == 0 ? 0.0f : at(best);
    for (u32 step = 1; take_max && step < length; step++) {
        if (at(step) > value) value = at(step), best = step;
    }
    output(rank, column) = value;
    chosen[i] = best;
}

KERNEL pool_backward(Matrix d_output, Packing packing, const u32* chosen, Matrix d_input) {
    const u64 i = thread_index();
    if (i >= (u64)d_input.rows * d_input.columns) return;
    const u32 row = i / d_input.columns, column = i % d_input.columns;
    const u32 step = packing.step_of(row), rank = row - packing.offsets[step];
    d_input(row, column) = chosen[(u64)rank * d_input.columns + column] == step ? d_output(rank, column) : 0.0f;
}
