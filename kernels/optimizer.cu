// Gradient clipping, Adam and SGD.
#include "common.cuh"

// squares[block] = the block's share of the squared norm of two arrays.
KERNEL sum_squares(const float* first, u64 first_count, const float* second, u64 second_count, double* squares) {
    double sum = 0.0;
#pragma unroll 4
    for (u64 i = thread_index(); i < first_count + second_count; i += (u64)gridDim.x * blockDim.x) {
        const double g = i < first_count ? first[i] : second[i - first_count];
        sum += g * g;
    }
    sum = block_reduce(sum, Sum(), (double*)shared_memory);
    if (threadIdx.x == 0) squares[blockIdx.x] = sum;
}

// Weights that share a learning rate: `count` in a run from `offset`, or the listed rows of a table there.
struct Update {
    const float* gradient;
    const u32* rows;
    u64 offset, count;
    u32 size;
    float rate;
};

// Without `v` the rule is SGD, and beta1 its momentum. A correction is 1 / (1 - beta^step).
struct Rule {
    float* m;
    float* v;
    float clip, decay, beta1, beta2, epsilon, correction1, correction2;
};

KERNEL update(Several<Update> updates, Rule rule, const double* squares, u32 square_count, float* weights) {
    const Update job = updates.mine();
    if ((u64)blockIdx.x * blockDim.x >= job.count) return;
    float factor = 1.0f;
    if (rule.clip > 0.0f) {
        double sum = 0.0;
        for (u32 i = threadIdx.x % WARP; i < square_count; i += WARP) sum += squares[i];
        factor = fminf(1.0f, rule.clip / ((float)sqrt(warp_reduce(sum, Sum())) + 1e-6f));
    }
    for (u64 i = thread_index(); i < job.count; i += (u64)gridDim.x * blockDim.x) {
        const u64 at = job.offset + (job.rows ? (u64)job.rows[i / job.size] * job.size + i % job.size : i);
        const float w = weights[at], g = job.gradient[i] * factor + rule.decay * w;
        if (rule.v) {
            const float m = rule.beta1 * rule.m[at] + (1.0f - rule.beta1) * g;
            const float v = rule.beta2 * rule.v[at] + (1.0f - rule.beta2) * g * g;
            rule.m[at] = m, rule.v[at] = v;
            weights[at] = w - job.rate * m * rule.correction1 / (sqrtf(v * rule.correction2) + rule.epsilon);
        } else {
            const float m = rule.beta1 * rule.m[at] + g;
            rule.m[at] = m;
            weights[at] = w - job.rate * m;
        }
    }
}
