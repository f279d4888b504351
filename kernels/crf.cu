// The linear-chain CRF: forward-backward, its gradients, and Viterbi.
//
// `scores` holds transitions[from][to], then the start scores, then the end scores.
// Lattice 0 has every path; lattice 1 only those that the gold mask allows.
// loss = log Z(0) - log Z(1), and each gradient is an expected count in 0 less the same in 1.
// In distillation the teacher's counts stand for those of lattice 1, and their product with the
// scores for log Z(1).
#include "common.cuh"

enum Direction : u32 { FORWARD, BACKWARD };
enum TargetKind : u32 { NO_TARGET, ONE_PATH, MANY_PATHS, TEACHER };

// A sum of probabilities above this has lost nothing that matters to terms that underflowed.
constexpr float SAFE_SUM = 1e-25f;

struct Lattices {
    // [lattice][direction][row][tag]: log-sum of the paths that reach a tag, before its emission.
    double* messages;
    // [lattice][row][tag]: the forward message plus the emission, less the largest in the row.
    double* alphas;
    // [lattice][row][tag]
    float* marginals;
    // [lattice][rank]
    double* log_z;
    // [row]: its sentence, or NONE for padding; the row of the token before, or NONE; and whether it ends
    // its sentence.
    u32* ranks;
    u32* previous;
    u8* is_last;
    u32 sentences, rows, tags;

    DEVICE u64 cells() const { return (u64)rows * tags; }
    // A target that no path meets teaches nothing.
    DEVICE bool is_unmet(u32 rank) const { return log_z[sentences + rank] == MINUS_INFINITY; }
};

// What the loss is measured against.
struct Target {
    // [row][tag], for gold labels.
    const u8* allowed;
    // A teacher's: [row][tag], and the batch's expected count of each score.
    const float* marginals;
    const float* counts;
    // [rank]: any factor on each sentence's gradients.
    const float* weights;
    u32 kind;

    DEVICE float weight(u32 rank) const { return weights ? weights[rank] : 1.0f; }
};

DEVICE float transition(const float* scores, u32 tags, u32 direction, u32 source, u32 target) {
    return direction == FORWARD ? scores[source * tags + target] : scores[target * tags + source];
}

// The start scores going forward, the end scores going backward.
DEVICE float opening(const float* scores, u32 tags, u32 direction, u32 tag) {
    return scores[(tags + direction) * tags + tag];
}

// What to take out before exponentiating, so that a row of -inf gives 0 and not NaN.
DEVICE double shift_for(double peak) { return peak == MINUS_INFINITY ? 0.0 : peak; }

// scores = weights + penalties, if any, where a penalty is 0 or -inf. For each direction and target tag,
// factors[source][target] = exp(transition - peak[target]). A warp a target and direction.
KERNEL crf_prepare(const float* weights, const float* penalties, u32 tags, float* scores, float* factors,
                   float* peaks) {
    const u32 target = blockIdx.x, direction = blockIdx.y;
    const auto score = [&](u32 source) {
        const float penalty = penalties ? transition(penalties, tags, direction, source, target) : 0.0f;
        return transition(weights, tags, direction, source, target) + penalty;
    };
    double peak = MINUS_INFINITY;
    for (u32 source = threadIdx.x; source < tags; source += WARP) peak = fmax(peak, (double)score(source));
    peak = shift_for(warp_reduce(peak, Max()));
    for (u32 source = threadIdx.x; source < tags; source += WARP) {
        factors[(direction * tags + source) * tags + target] = expf((float)(score(source) - peak));
        if (direction == FORWARD) scores[source * tags + target] = score(source);
    }
    if (threadIdx.x == 0) {
        const u32 edge = (tags + direction) * tags + target;
        scores[edge] = weights[edge] + (penalties ? penalties[edge] : 0.0f);
        peaks[direction * tags + target] = (float)peak;
    }
}

// log sum_i exp(alpha[i] + transition(i, target)), with no risk of underflow.
DEVICE double message_in_log_space(const double* alpha, const float* scores, u32 tags, u32 direction, u32 target) {
    double peak = MINUS_INFINITY;
    for (u32 i = 0; i < tags; i++) peak = fmax(peak, alpha[i] + transition(scores, tags, direction, i, target));
    peak = shift_for(peak);
    float sum = 0.0f;
    for (u32 i = 0; i < tags; i++) {
        sum += expf((float)(alpha[i] + transition(scores, tags, direction, i, target) - peak));
    }
    return peak + logf(sum);
}

DEVICE u32 only_allowed_tag(const u8* allowed, u32 tags, u32 row) {
    u32 found = 0;
    for (u32 tag = 0; tag < tags; tag++) found = allowed[(u64)row * tags + tag] ? tag : found;
    return found;
}

// With one allowed tag a token, log Z of lattice 1 is the score of that path: a thread a token.
DEVICE double gold_path_score(Matrix emissions, const float* scores, const u8* allowed, Packing packing, u32 rank) {
    const u32 tags = emissions.columns, length = packing.lengths[rank];
    double sum = 0.0;
    for (u32 t = threadIdx.x; t < length; t += blockDim.x) {
        const u32 row = packing.row(t, rank), tag = only_allowed_tag(allowed, tags, row);
        sum += emissions(row, tag);
        sum += t == 0 ? opening(scores, tags, FORWARD, tag)
                      : scores[only_allowed_tag(allowed, tags, packing.row(t - 1, rank)) * tags + tag];
        if (t == length - 1) sum += opening(scores, tags, BACKWARD, tag);
    }
    return block_reduce(sum, Sum(), (double*)shared_memory);
}

// count * score, where a score that is never used costs nothing even if it is -inf.
DEVICE double times_used(float count, float score) { return count == 0.0f ? 0.0 : (double)count * score; }

// The teacher's expected score of a sentence's emissions, plus an even share of the batch's other scores.
DEVICE double teacher_score(Matrix emissions, const float* scores, Target target, Packing packing, u32 rank) {
    const u32 tags = emissions.columns, length = packing.lengths[rank];
    double sum = 0.0;
    for (u32 i = threadIdx.x; i < (tags + 2) * tags; i += blockDim.x) sum += times_used(target.counts[i], scores[i]);
    sum /= packing.sentences;
    for (u64 i = threadIdx.x; i < (u64)length * tags; i += blockDim.x) {
        const u32 row = packing.row(i / tags, rank), tag = i % tags;
        sum += times_used(target.marginals[(u64)row * tags + tag], emissions(row, tag));
    }
    return block_reduce(sum, Sum(), (double*)shared_memory);
}

// alpha[t][j] = emission[t][j] + log sum_i exp(alpha[t-1][i] + transition[i][j]), and its mirror image.
//
// A block a sentence, direction and lattice; a thread a tag, so one warp up to 32 tags. The sum is
// taken over probabilities, one multiply-add a term; a tag whose sum is too small to trust redoes
// it in log space. Each row's maximum is taken out and kept in double, so length costs no precision.
KERNEL __launch_bounds__(1024) crf_forward_backward(Matrix emissions, const float* __restrict__ scores,
                                                    const float* __restrict__ factors, const float* __restrict__ peaks,
                                                    Target target, Packing packing, Lattices out) {
    const u32 rank = blockIdx.x, lattice = blockIdx.y / 2, direction = blockIdx.y % 2;
    const u32 tags = emissions.columns, tag = threadIdx.x, length = packing.lengths[rank];
    const u8* __restrict__ allowed = target.allowed;
    double* log_z = out.log_z + (u64)lattice * packing.sentences + rank;
    if (lattice == 1 && target.kind != MANY_PATHS) {
        const double score = target.kind == TEACHER ? teacher_score(emissions, scores, target, packing, rank)
                                                    : gold_path_score(emissions, scores, allowed, packing, rank);
        if (tag == 0) *log_z = score;
        return;
    }
    if (length == 0) {
        if (tag == 0 && direction == FORWARD) *log_z = 0.0;
        return;
    }

    double* scratch = (double*)shared_memory;
    double* alpha = scratch + WARP;
    float* probability = (float*)(alpha + tags);
    const u64 cells = out.cells();
    const bool is_tag = tag < tags;
    const float* factor = factors + direction * tags * tags + tag;
    const float peak = is_tag ? peaks[direction * tags + tag] : 0.0f;
    const auto row_at = [&](u32 step) { return packing.row(direction == FORWARD ? step : length - 1 - step, rank); };
    const auto emission_at = [&](u32 row) {
        return is_tag && (lattice == 0 || allowed[(u64)row * tags + tag]) ? emissions(row, tag) : MINUS_INFINITY;
    };

    double message = is_tag ? opening(scores, tags, direction, tag) : 0.0, taken_out = 0.0, own = 0.0;
    u32 previous = NONE, row = row_at(0);
    float emission = emission_at(row);
    for (u32 step = 0; step < length; step++) {
        // The next row is fetched now, so that its latency hides behind this step.
        const u32 next = row_at(min(step + 1, length - 1));
        const float next_emission = emission_at(next);

        own = message + emission;
        const double shift = shift_for(block_reduce(own, Max(), scratch));
        own -= shift;
        taken_out += shift;
        if (is_tag) {
            alpha[tag] = own;
            probability[tag] = expf((float)own);
            out.messages[blockIdx.y * cells + (u64)row * tags + tag] = message;
            if (direction == FORWARD) out.alphas[lattice * cells + (u64)row * tags + tag] = own;
        }
        if (tag == 0 && blockIdx.y == 0) {
            out.ranks[row] = rank;
            out.previous[row] = previous;
            out.is_last[row] = step == length - 1;
        }
        __syncthreads();
        if (is_tag) {
            float sum = 0.0f;
#pragma unroll 8
            for (u32 i = 0; i < tags; i++) sum = fmaf(probability[i], factor[i * tags], sum);
            if (sum > SAFE_SUM) message = (double)peak + logf(sum);
            else if (next_emission == MINUS_INFINITY) message = MINUS_INFINITY;
            else message = message_in_log_space(alpha, scores, tags, direction, tag);
        }
        __syncthreads();
        previous = row, row = next, emission = next_emission;
    }

    if (direction == BACKWARD) return;
    if (is_tag) own += opening(scores, tags, BACKWARD, tag);
    const double shift = shift_for(block_reduce(own, Max(), scratch));
    const double sum = block_reduce(exp(own - shift), Sum(), scratch);
    if (tag == 0) *log_z = taken_out + shift + log(sum);
}

// marginal[t][j] is proportional to exp(alpha[t][j] + backward message[t][j]). With a target,
// d_emissions = scale * (marginals of lattice 0 - marginals of lattice 1). A warp a row.
KERNEL crf_marginals(Lattices lattices, Target target, float scale, float* d_emissions) {
    const u64 row = thread_index() / WARP, cells = lattices.cells();
    if (row >= lattices.rows || lattices.ranks[row] == NONE) return;
    const u32 rank = lattices.ranks[row];
    const u64 first = row * lattices.tags + threadIdx.x % WARP, end = (row + 1) * lattices.tags;
    if (target.kind != NO_TARGET && lattices.is_unmet(rank)) {
        for (u64 i = first; i < end; i += WARP) {
            d_emissions[i] = lattices.marginals[i] = lattices.marginals[cells + i] = 0.0f;
        }
        return;
    }
    for (u32 lattice = 0; lattice < (target.kind == MANY_PATHS ? 2 : 1); lattice++) {
        const double* alphas = lattices.alphas + lattice * cells;
        const double* betas = lattices.messages + (2 * lattice + BACKWARD) * cells;
        double peak = MINUS_INFINITY;
        for (u64 i = first; i < end; i += WARP) peak = fmax(peak, alphas[i] + betas[i]);
        peak = shift_for(warp_reduce(peak, Max()));
        float sum = 0.0f;
        for (u64 i = first; i < end; i += WARP) sum += expf((float)(alphas[i] + betas[i] - peak));
        sum = warp_reduce(sum, Sum());
        for (u64 i = first; i < end; i += WARP) {
            const float weight = expf((float)(alphas[i] + betas[i] - peak));
            lattices.marginals[lattice * cells + i] = sum == 0.0f ? 0.0f : weight / sum;
        }
    }
    if (target.kind == NO_TARGET) return;
    for (u64 i = first; i < end; i += WARP) {
        if (target.kind == ONE_PATH) lattices.marginals[cells + i] = target.allowed[i] ? 1.0f : 0.0f;
        if (target.kind == TEACHER) lattices.marginals[cells + i] = target.marginals[i];
        d_emissions[i] = scale * target.weight(rank) * (lattices.marginals[i] - lattices.marginals[cells + i]);
    }
}

// How often a lattice's paths use, at one row, the score numbered from * tags + to:
// P(from, to) = marginal[t][to] * exp(alpha[t-1][from] + transition - forward message[t][to]).
DEVICE float expected_count(const Lattices& lattices, u32 lattice, bool one_path, u32 row, u32 from, u32 to,
                            float score) {
    const u32 tags = lattices.tags, previous = lattices.previous[row];
    const u64 base = lattice * lattices.cells(), here = (u64)row * tags + to;
    const float marginal = lattices.marginals[base + here];
    if (from == tags + BACKWARD) return lattices.is_last[row] ? marginal : 0.0f;
    if (from == tags + FORWARD) return previous == NONE ? marginal : 0.0f;
    if (previous == NONE || marginal == 0.0f) return 0.0f;
    const u64 before = base + (u64)previous * tags + from;
    if (one_path) return lattices.marginals[before];
    // No share exceeds 1, whatever rounding does to scores too large for a double to add exactly.
    const float log_share = (float)(lattices.alphas[before] + score - lattices.messages[2 * base + here]);
    return marginal * expf(fminf(log_share, 0.0f));
}

// shares[blockIdx.y][score] = that score's gradient over every gridDim.y-th row, a teacher's counts aside.
// A thread a score.
KERNEL crf_score_gradients(Lattices lattices, const float* scores, Target target, double* shares) {
    const u32 tags = lattices.tags, count = (tags + 2) * tags;
    const u32 index = thread_index(), from = index / tags, to = index % tags;
    if (index >= count) return;
    const float score = scores[index];
    double sum = 0.0;
    for (u32 row = blockIdx.y; row < lattices.rows; row += gridDim.y) {
        const u32 rank = lattices.ranks[row];
        if (rank == NONE) continue;
        float excess = expected_count(lattices, 0, false, row, from, to, score);
        if (target.kind != TEACHER) excess -= expected_count(lattices, 1, target.kind == ONE_PATH, row, from, to, score);
        sum += target.weight(rank) * excess;
    }
    shares[(u64)blockIdx.y * count + index] = sum;
}

// d_scores = scale * the sum of the shares, a warp a score. One more warp adds the batch's loss to any `total`.
KERNEL crf_collect(Lattices lattices, Target target, const double* shares, u32 share_count, u32 count, float scale,
                   float* d_scores, double* total) {
    const u32 index = thread_index() / WARP, lane = threadIdx.x % WARP, sentences = lattices.sentences;
    double sum = 0.0;
    if (index < count) {
        for (u32 share = lane; share < share_count; share += WARP) sum += shares[(u64)share * count + index];
        sum = warp_reduce(sum, Sum());
        // A teacher that expects a forbidden step leaves every sentence unmet.
        if (target.kind == TEACHER && sentences > 0 && !lattices.is_unmet(0)) sum -= target.counts[index];
        if (lane == 0) d_scores[index] = (float)(scale * sum);
    } else if (index == count && total) {
        for (u32 rank = lane; rank < sentences; rank += WARP) {
            const double gold = lattices.log_z[sentences + rank];
            sum += lattices.is_unmet(rank) ? -gold : lattices.log_z[rank] - gold;
        }
        sum = warp_reduce(sum, Sum());
        if (lane == 0) *total += sum;
    }
}

// The tag i with the largest delta[i] + column[i * tags]; of equals, the lowest.
DEVICE u32 best_source(const double* delta, const float* column, u32 tags) {
    double best = MINUS_INFINITY;
    u32 source = 0;
    for (u32 i = 0; i < tags; i++) {
        const double score = delta[i] + column[i * tags];
        if (score > best) best = score, source = i;
    }
    return source;
}

// Two float sums are in their true order if they differ by this share of their terms' sizes: 2^-21.
constexpr float VITERBI_MARGIN = 4.76837158e-7f;
// Below this, no float sum overflows.
constexpr float VITERBI_RANGE = 1e30f;

// delta[t][j] = emission[t][j] + max_i (delta[t-1][i] + transition[i][j]); ties go to the lowest tag.
// A block a sentence and a thread a tag; the first thread then walks the back-pointers.
//
// Most cards are slow at double, so the search runs on a float copy of delta, less a shift that keeps
// it small. Only a lead that rounding could explain is settled in double.
KERNEL __launch_bounds__(1024) crf_viterbi(Matrix emissions, const float* __restrict__ scores, Packing packing,
                                           u16* back, u32* paths, double* path_scores) {
    const u32 rank = blockIdx.x, tags = emissions.columns, tag = threadIdx.x, length = packing.lengths[rank];
    if (length == 0) {
        if (tag == 0) path_scores[rank] = 0.0;
        return;
    }
    const auto delta = [&](u32 t) { return (double*)shared_memory + t % 2 * tags; };
    const auto rounded = [&](u32 t) { return (float*)((double*)shared_memory + 2 * tags) + t % 2 * tags; };
    const float* column = scores + tag;
    float largest_transition = 0.0f;
    if (tag < tags) {
        for (u32 i = 0; i < tags; i++) {
            if (column[i * tags] != MINUS_INFINITY) largest_transition = fmaxf(largest_transition, fabsf(column[i * tags]));
        }
        delta(0)[tag] = (double)opening(scores, tags, FORWARD, tag) + emissions(rank, tag);
        rounded(0)[tag] = (float)delta(0)[tag];
    }
    __syncthreads();
    double shift = 0.0;
    for (u32 t = 1; t < length; t++) {
        if (tag < tags) {
            const u32 row = packing.row(t, rank);
            const float emission = emissions(row, tag);
            const float* before = rounded(t - 1);
            float best = MINUS_INFINITY, second = MINUS_INFINITY, peak = MINUS_INFINITY;
            u32 source = 0;
#pragma unroll 8
            for (u32 i = 0; i < tags; i++) {
                const float score = before[i] + column[i * tags];
                peak = fmaxf(peak, before[i]);
                second = fmaxf(second, fminf(score, best));
                if (score > best) best = score, source = i;
            }
            const float size = fabsf(best) + largest_transition;
            const bool is_clear = fmaxf(size, fabsf(peak)) < VITERBI_RANGE && best - second > VITERBI_MARGIN * size;
            if (!is_clear) source = best_source(delta(t - 1), column, tags);
            if (fabsf(peak) < VITERBI_RANGE) shift += peak;
            const double own = delta(t - 1)[source] + column[source * tags] + emission;
            delta(t)[tag] = own;
            rounded(t)[tag] = (float)(own - shift);
            back[(u64)row * tags + tag] = source;
        }
        __syncthreads();
    }
    if (tag != 0) return;

    double best = MINUS_INFINITY;
    u32 chosen = 0;
    for (u32 i = 0; i < tags; i++) {
        const double score = delta(length - 1)[i] + opening(scores, tags, BACKWARD, i);
        if (score > best) best = score, chosen = i;
    }
    path_scores[rank] = best;
    for (u32 t = length - 1; t > 0; t--) {
        const u32 row = packing.row(t, rank);
        paths[row] = chosen;
        chosen = back[(u64)row * tags + chosen];
    }
    paths[rank] = chosen;
}
