// Between PyTorch's padded tensors and the CRF's rows, with no word from the host.
//
// A sentence is the positions that its mask has on. Its token t is row t * sentences + sentence, and the
// rows past its end are left out. A sentence with bad input gets the weight NaN, which spoils its results.
#include "common.cuh"

// A cell is one position of one sentence.
struct Padding {
    u32 sentences, positions, tags, batch_first;

    DEVICE u32 cells() const { return sentences * positions; }
    DEVICE u32 cell(u32 sentence, u32 position) const {
        return batch_first ? sentence * positions + position : position * sentences + sentence;
    }
};

// Finds the row of each cell, or NONE, and the packing. A thread a sentence, and a thread a step.
KERNEL padded_index(Padding padding, const u8* __restrict__ mask, const float* given_weights, u32* __restrict__ rows,
                    u32* offsets, u32* lengths, float* weights) {
    const u32 i = thread_index();
    if (i <= padding.positions) offsets[i] = i * padding.sentences;
    if (i >= padding.sentences) return;
    u32 length = 0;
#pragma unroll 8
    for (u32 position = 0; position < padding.positions; position++) {
        const u32 cell = padding.cell(i, position);
        const bool is_on = !mask || mask[cell];
        rows[cell] = is_on ? length * padding.sentences + i : NONE;
        length += is_on;
    }
    lengths[i] = length;
    weights[i] = given_weights ? given_weights[i] : 1.0f;
}

DEVICE bool is_score(float x) { return x < -MINUS_INFINITY; }

// Copies the emissions, and any gold, to their rows. A thread an emission, and a thread a score.
KERNEL padded_gather(Padding padding, const u32* rows, const float* emissions, const float* scores,
                     const i64* gold_tags, const u8* gold_allowed, float* packed, u8* allowed, float* weights) {
    const u64 i = thread_index();
    const u32 tags = padding.tags;
    if (i < (tags + 2) * tags && !is_score(scores[i])) {
        for (u32 sentence = 0; sentence < padding.sentences; sentence++) weights[sentence] = NOT_A_NUMBER;
    }
    const u64 cell = i / tags;
    if (cell >= padding.cells() || rows[cell] == NONE) return;
    const u32 row = rows[cell], tag = i % tags;
    const bool is_bad = !is_score(emissions[i]) || (gold_tags && (u64)gold_tags[cell] >= tags);
    if (is_bad) weights[row % padding.sentences] = NOT_A_NUMBER;
    packed[(u64)row * tags + tag] = is_bad ? 0.0f : emissions[i];
    if (gold_tags) allowed[(u64)row * tags + tag] = gold_tags[cell] == tag;
    if (gold_allowed) allowed[(u64)row * tags + tag] = gold_allowed[i];
}

// With 0 where masked. A thread an element.
KERNEL padded_scatter(Padding padding, const u32* rows, const float* packed, float* padded) {
    const u64 i = thread_index(), cell = i / padding.tags;
    if (cell >= padding.cells()) return;
    padded[i] = rows[cell] == NONE ? 0.0f : packed[(u64)rows[cell] * padding.tags + i % padding.tags];
}

// PyTorch's usual label for a position to ignore.
constexpr i64 MASKED_TAG = -100;

// A thread a cell.
KERNEL padded_scatter_tags(Padding padding, const u32* rows, const u32* packed, i64* padded) {
    const u64 cell = thread_index();
    if (cell < padding.cells()) padded[cell] = rows[cell] == NONE ? MASKED_TAG : (i64)packed[rows[cell]];
}

// Each sentence's value or, given the log Z of its gold too, its loss. A thread a sentence.
KERNEL padded_results(u32 sentences, const double* values, const double* gold_values, const float* weights,
                      double* results) {
    const u64 i = thread_index();
    if (i >= sentences) return;
    double result = values[i];
    if (gold_values) result = gold_values[i] == MINUS_INFINITY ? -gold_values[i] : fmax(result - gold_values[i], 0.0);
    results[i] = weights[i] == weights[i] ? result : (double)NOT_A_NUMBER;
}
