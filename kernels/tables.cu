// Embedding tables: look-ups, and the gradients of the rows that a batch read.
#include "common.cuh"

struct Lookup {
    const float* table;
    // [row][slot]
    const u32* ids;
    Matrix output;
    u32 size, slots;
};

// Each output row is its slots' table rows side by side. A thread an element.
KERNEL look_up(Several<Lookup> lookups) {
    const Lookup job = lookups.mine();
    const u64 i = thread_index();
    if (i >= job.output.size()) return;
    job.output(i / job.output.columns, i % job.output.columns) =
        job.table[(u64)job.ids[i / job.size] * job.size + i % job.size];
}

// Adds the slots' table rows to each output row. A thread an element.
KERNEL add_rows(Lookup job) {
    const u64 i = thread_index();
    if (i >= (u64)job.output.rows * job.size) return;
    const u32 row = i / job.size, column = i % job.size;
    float sum = job.output(row, column);
#pragma unroll 8
    for (u32 slot = 0; slot < job.slots; slot++) {
        sum += job.table[(u64)job.ids[(u64)row * job.slots + slot] * job.size + column];
    }
    job.output(row, column) = sum;
}

struct LookupGradient {
    Matrix d_output;
    // Group g read its table row at positions[starts[g] .. starts[g + 1]], each row * slots + slot.
    const u32* starts;
    const u32* positions;
    // The row of `sums` for each group; without it, the group's own number.
    const u32* targets;
    float* sums;
    // `slot_stride` is the columns from one slot's gradient to the next: 0 where the slots were summed.
    u32 groups, size, slots, slot_stride;
};

// A block a group. The threads that a narrow table leaves over share out the positions, since its
// few rows are each read by many.
KERNEL sum_groups(Several<LookupGradient> gradients) {
    const LookupGradient job = gradients.mine();
    const u32 group = blockIdx.x;
    if (group >= job.groups) return;
    const u32 start = job.starts[group], end = job.starts[group + 1];
    const u32 width = min(job.size, blockDim.x), lanes = min(blockDim.x / width, end - start);
    const u32 lane = threadIdx.x / width;
    float* partial = (float*)shared_memory;
    float* sums = job.sums + (u64)(job.targets ? job.targets[group] : group) * job.size;
    for (u32 first = 0; first < job.size; first += width) {
        const u32 column = first + threadIdx.x % width;
        const bool works = lane < lanes && column < job.size;
        float sum = 0.0f;
        if (works) {
#pragma unroll 8
            for (u32 i = start + lane; i < end; i += lanes) {
                const u32 position = job.positions[i];
                sum += job.d_output(position / job.slots, position % job.slots * job.slot_stride + column);
            }
        }
        // Several lanes mean a single turn of the outer loop, so one barrier is enough.
        if (lanes > 1) {
            partial[threadIdx.x] = sum;
            __syncthreads();
        }
        if (!works || lane != 0) continue;
        for (u32 other = 1; other < lanes; other++) sum += partial[other * width + column];
        sums[column] = sum;
    }
}
