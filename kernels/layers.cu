// The small layers. Unless said otherwise, a thread takes one element of the result. Those that index
// `data` directly need matrices with no gap between their rows.
#include "common.cuh"

KERNEL add(Matrix left, Matrix right, Matrix sum) {
    const u64 i = thread_index();
    if (i < sum.size()) sum.data[i] = left.data[i] + right.data[i];
}

KERNEL copy(Matrix from, Matrix to) {
    const u64 i = thread_index();
    if (i < to.size()) to(i / to.columns, i % to.columns) = from(i / to.columns, i % to.columns);
}

// y = x / (1 - rate) where the hash of the element's number reaches the threshold, else 0.
// Being linear, it is its own backward pass.
KERNEL dropout(Matrix input, Matrix output, u64 key, u32 threshold, float scale) {
    const u64 i = thread_index();
    if (i >= output.size()) return;
    u32 x = (u32)i + (u32)key;
    x = (x ^ x >> 16) * 0x7feb352du;
    x ^= (u32)(key >> 32);
    x = (x ^ x >> 15) * 0x846ca68bu;
    output.data[i] = (x ^ x >> 16) >= threshold ? input.data[i] * scale : 0.0f;
}

enum Activation : u32 { TANH, RELU };

KERNEL activation_forward(u32 activation, Matrix input, Matrix output) {
    const u64 i = thread_index();
    if (i >= output.size()) return;
    const float x = input.data[i];
    output.data[i] = activation == TANH ? tanhf(x) : x < 0.0f ? 0.0f : x;
}

// tanh' = 1 - y^2;  relu' = [y > 0]
KERNEL activation_backward(u32 activation, Matrix output, Matrix d_output, Matrix d_input) {
    const u64 i = thread_index();
    if (i >= output.size()) return;
    const float y = output.data[i];
    const float slope = activation == TANH ? 1.0f - y * y : y > 0.0f ? 1.0f : 0.0f;
    d_input.data[i] = d_output.data[i] * slope;
}

// y = n weight + bias, with n = (x - mean) / deviation. A warp a row.
KERNEL layer_norm_forward(Matrix input, const float* weight, const float* bias, float epsilon, Matrix output) {
    const u64 row = thread_index() / WARP;
    if (row >= input.rows) return;
    const Moments moments(&input(row, 0), input.columns, epsilon);
    for (u32 i = threadIdx.x % WARP; i < input.columns; i += WARP) {
        output(row, i) = moments.normalize(input(row, i)) * weight[i] + bias[i];
    }
}

// With d_n = d_y weight:  d_x = (d_n - mean(d_n) - n mean(d_n n)) / deviation.
// d_weight is the sum over the rows of `d_weight_terms`, d_y n. A warp a row.
KERNEL layer_norm_backward(Matrix input, const float* weight, float epsilon, Matrix d_output, Matrix d_input,
                           Matrix d_weight_terms) {
    const u64 row = thread_index() / WARP;
    if (row >= input.rows) return;
    const u32 size = input.columns;
    const Moments moments(&input(row, 0), size, epsilon);
    float sum = 0.0f, sum_times_n = 0.0f;
    for (u32 i = threadIdx.x % WARP; i < size; i += WARP) {
        const float d_n = d_output(row, i) * weight[i];
        sum += d_n;
        sum_times_n += d_n * moments.normalize(input(row, i));
    }
    const float mean = warp_reduce(sum, Sum()) / size;
    const float mean_times_n = warp_reduce(sum_times_n, Sum()) / size;
    for (u32 i = threadIdx.x % WARP; i < size; i += WARP) {
        const float n = moments.normalize(input(row, i)), d_y = d_output(row, i);
        d_input(row, i) = (d_y * weight[i] - mean - n * mean_times_n) * moments.inverse_deviation;
        d_weight_terms(row, i) = d_y * n;
    }
}

// Turns a convolution into a product: windows[t] = input[t - width / 2] .. input[t + width / 2],
// with zeros outside the sentence.
KERNEL unfold(Matrix input, Packing packing, u32 width, Matrix windows) {
    const u64 i = thread_index();
    if (i >= windows.size()) return;
    const u32 row = i / windows.columns, column = i % windows.columns;
    const u32 step = packing.step_of(row), rank = row - packing.offsets[step];
    // A step before the first wraps round, and so fails the same test as one after the last.
    const u32 source = step + column / input.columns - width / 2;
    windows(row, column) = source < packing.lengths[rank] ? input(packing.row(source, rank), column % input.columns) : 0.0f;
}

// The backward pass of `unfold`: each input gathers from the windows that saw it.
KERNEL fold(Matrix d_windows, Packing packing, u32 width, Matrix d_input) {
    const u64 i = thread_index();
    if (i >= d_input.size()) return;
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
    if (i >= output.size()) return;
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
    if (i >= d_input.size()) return;
    const u32 row = i / d_input.columns, column = i % d_input.columns;
    const u32 step = packing.step_of(row), rank = row - packing.offsets[step];
    d_input(row, column) = chosen[(u64)rank * d_input.columns + column] == step ? d_output(rank, column) : 0.0f;
}
