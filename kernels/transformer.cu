// What a transformer's layers need between their matrix products. The host defines HEAD_SIZE and ACTIVATION.
#include "common.cuh"

DEVICE float relu(float x) { return x < 0.0f ? 0.0f : x; }

// x Phi(x)
DEVICE float gelu(float x) { return 0.5f * x * (1.0f + erff(x * 0.70710678f)); }

// x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
DEVICE float gelu_tanh(float x) { return 0.5f * x * (1.0f + tanhf(0.79788456f * (x + 0.044715f * x * x * x))); }

// The CPU's bounds, from src/math/int8/quantize.rs: on a value, and on the norm of a group, which is every
// other pair in a block of 64 inputs. With the same scales, a model meets the vectors that it was trained on.
constexpr float MAX_VALUE = 127.0f, MAX_GROUP_NORM = 178.0f, NEGLIGIBLE = 1e-30f;

// values = round(x / scale), with zeros up to `pitch`, where x is the input times any `input_scales`. A warp a row.
KERNEL quantize_rows(Matrix input, const float* input_scales, u32 pitch, i8* values, float* scales) {
    const u64 row = thread_index() / WARP;
    if (row >= input.rows) return;
    const u32 lane = threadIdx.x % WARP, size = input.columns;
    const auto x = [&](u32 i) { return i < size ? input(row, i) * (input_scales ? input_scales[i] : 1.0f) : 0.0f; };

    // `spoilt` is NaN if a value is not finite, and else 0.
    float largest = 0.0f, spoilt = 0.0f;
    for (u32 i = lane; i < size; i += WARP) largest = fmaxf(largest, fabsf(x(i))), spoilt += 0.0f * x(i);
    largest = warp_reduce(largest, Max());
    spoilt = warp_reduce(spoilt, Sum());

    float scale = spoilt, inverse = 0.0f;
    if (spoilt == 0.0f && largest >= NEGLIGIBLE) {
        // A lane has a pair of each block, so a group is the even lanes or the odd ones.
        const float factor = 1.0f / largest;
        float largest_squares = 0.0f;
        for (u32 block = 0; block < size; block += 2 * WARP) {
            const float first = x(block + 2 * lane) * factor, second = x(block + 2 * lane + 1) * factor;
            float squares = first * first + second * second;
#pragma unroll
            for (u32 distance = WARP / 2; distance > 1; distance /= 2) {
                squares += __shfl_xor_sync(0xffffffff, squares, distance);
            }
            largest_squares = fmaxf(largest_squares, squares);
        }
        const float relative_norm = sqrtf(warp_reduce(largest_squares, Max()));
        scale = fmaxf(largest / MAX_VALUE, largest * (relative_norm / MAX_GROUP_NORM));
        inverse = 1.0f / scale;
    }
    for (u32 i = lane; i < pitch; i += WARP) values[row * pitch + i] = (i8)__float2int_rn(x(i) * inverse);
    if (lane == 0) scales[row] = scale;
}

// output = bias + row scale * weight scale * sum, and if asked its activation. A block a row.
KERNEL dequantize(const int* __restrict__ sums, u32 pitch, const float* row_scales,
                  const float* __restrict__ weight_scales, const float* __restrict__ bias, u32 activates, Matrix output) {
    const u32 row = blockIdx.x;
    const float row_scale = row_scales[row];
#pragma unroll 4
    for (u32 i = threadIdx.x; i < output.columns; i += blockDim.x) {
        const float y = fmaf((float)sums[(u64)row * pitch + i], row_scale * weight_scales[i], bias[i]);
        output(row, i) = activates ? ACTIVATION(y) : y;
    }
}

// A thread an element.
KERNEL activate(Matrix values) {
    const u64 i = thread_index();
    if (i < values.size()) values.data[i] = ACTIVATION(values.data[i]);
}

// The queries of one block: rows from `first_query` on, in the window of rows `start` to `end`.
struct Tile {
    u32 start, end, first_query;
};

// A block has a thread for each of QUERIES queries. KEYS keys and values are in shared memory at a time,
// and GROUP of them share one rescaling of the sums.
constexpr u32 QUERIES = 64, KEYS = 16, GROUP = 4;
constexpr u32 QUADS = (HEAD_SIZE + 3) / 4;

// output = softmax(Q K^T / sqrt(HEAD_SIZE)) V within each window, for head blockIdx.y. A row of `projected` is
// Q, K and V. The softmax is taken on the way: the sums so far shrink whenever a larger score turns up.
KERNEL __launch_bounds__(QUERIES) attend(Matrix projected, const Tile* tiles, Matrix output) {
    const Tile tile = tiles[blockIdx.x];
    const u32 size = output.columns, head = blockIdx.y * HEAD_SIZE, row = tile.first_query + threadIdx.x;
    const bool has_query = row < tile.end;
    float4* keys = shared_memory;
    float4* values = keys + KEYS * QUADS;

    float query[4 * QUADS];
    const float scale = 1.0f / sqrtf((float)HEAD_SIZE);
#pragma unroll
    for (u32 i = 0; i < 4 * QUADS; i++) query[i] = has_query && i < HEAD_SIZE ? projected(row, head + i) * scale : 0.0f;

    float4 sums[QUADS] = {};
    float peak = MINUS_INFINITY, total = 0.0f;
    for (u32 first = tile.start; first < tile.end; first += KEYS) {
        const u32 count = min(KEYS, tile.end - first);
#pragma unroll 4
        for (u32 i = threadIdx.x; i < KEYS * 4 * QUADS; i += QUERIES) {
            const u32 key = i / (4 * QUADS), column = i % (4 * QUADS);
            const bool exists = key < count && column < HEAD_SIZE;
            ((float*)keys)[i] = exists ? projected(first + key, size + head + column) : 0.0f;
            ((float*)values)[i] = exists ? projected(first + key, 2 * size + head + column) : 0.0f;
        }
        __syncthreads();
        for (u32 group = 0; has_query && group < count; group += GROUP) {
            float scores[GROUP], new_peak = peak;
#pragma unroll
            for (u32 k = 0; k < GROUP; k++) {
                float score = 0.0f;
#pragma unroll
                for (u32 q = 0; q < QUADS; q++) {
                    const float4 key = keys[(group + k) * QUADS + q];
                    score = fmaf(query[4 * q], key.x, fmaf(query[4 * q + 1], key.y, score));
                    score = fmaf(query[4 * q + 2], key.z, fmaf(query[4 * q + 3], key.w, score));
                }
                scores[k] = group + k < count ? score : MINUS_INFINITY;
                new_peak = fmaxf(new_peak, scores[k]);
            }
            const float shrink = __expf(peak - new_peak);
            peak = new_peak;
            total *= shrink;
#pragma unroll
            for (u32 q = 0; q < QUADS; q++) sums[q].x *= shrink, sums[q].y *= shrink, sums[q].z *= shrink, sums[q].w *= shrink;
#pragma unroll
            for (u32 k = 0; k < GROUP; k++) {
                const float weight = __expf(scores[k] - peak);
                total += weight;
#pragma unroll
                for (u32 q = 0; q < QUADS; q++) add_times(sums[q], values[(group + k) * QUADS + q], weight);
            }
        }
        __syncthreads();
    }
    if (!has_query) return;
    const float inverse = 1.0f / total;
#pragma unroll
    for (u32 i = 0; i < HEAD_SIZE; i++) {
        const float4 sum = sums[i / 4];
        output(row, head + i) = (i % 4 == 0 ? sum.x : i % 4 == 1 ? sum.y : i % 4 == 2 ? sum.z : sum.w) * inverse;
    }
}

// x = LayerNorm(x + update), and mean += share * x. A warp a row.
KERNEL add_and_normalize(Matrix x, Matrix update, const float* weight, const float* bias, float epsilon, float share,
                         Matrix mean) {
    const u64 row = thread_index() / WARP;
    if (row >= x.rows) return;
    const u32 lane = threadIdx.x % WARP;
#pragma unroll 4
    for (u32 i = lane; i < x.columns; i += WARP) x(row, i) += update(row, i);
    const Moments moments(&x(row, 0), x.columns, epsilon);
#pragma unroll 4
    for (u32 i = lane; i < x.columns; i += WARP) {
        const float y = moments.normalize(x(row, i)) * weight[i] + bias[i];
        x(row, i) = y;
        if (share != 0.0f) mean(row, i) += share * y;
    }
}
