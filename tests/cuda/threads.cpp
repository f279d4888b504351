// Runs each CUDA thread as a fiber, one block at a time. A warp runs as far ahead of the others as
// barriers allow, and the order flips from block to block, so a missing barrier changes the result.
#include "threads.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstring>
#include <mutex>

uint3 threadIdx, blockIdx, blockDim, gridDim;
float4 (*stand_in_shared)[];

namespace {

constexpr unsigned WARP = 32, MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 64 << 10;
const size_t PAGE = sysconf(_SC_PAGESIZE);

enum State { READY, AT_SHUFFLE, AT_BARRIER, DONE };

struct Fiber {
    jmp_buf resume;
    bool started;
    State state;
    double offered, received;
    unsigned distance;
    char stack[STACK_BYTES];
} fibers[MAX_THREADS];

jmp_buf scheduler, bad_access;
void (*current_kernel)(void**);
void** current_arguments;

void suspend(State state) {
    Fiber& fiber = fibers[threadIdx.x];
    fiber.state = state;
    if (!_setjmp(fiber.resume)) _longjmp(scheduler, 1);
}

void fiber_main() {
    for (;;) {
        current_kernel(current_arguments);
        suspend(DONE);
    }
}

void resume(unsigned thread) {
    Fiber& fiber = fibers[thread];
    threadIdx = {thread, 0, 0};
    if (_setjmp(scheduler)) return;
    if (fiber.started) _longjmp(fiber.resume, 1);
    fiber.started = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = fiber.stack, .ss_flags = 0, .ss_size = STACK_BYTES};
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

unsigned count(State state, unsigned first, unsigned threads) {
    unsigned found = 0;
    for (unsigned thread = first; thread < first + threads; thread++) found += fibers[thread].state == state;
    return found;
}

const char* run_warp(unsigned first, bool reversed) {
    for (;;) {
        for (unsigned lane = 0; lane < WARP; lane++) resume(first + (reversed ? WARP - 1 - lane : lane));
        const unsigned shuffling = count(AT_SHUFFLE, first, WARP);
        if (shuffling == 0) return nullptr;
        if (shuffling != WARP) return "only part of a warp reached a shuffle";
        for (unsigned thread = first; thread < first + WARP; thread++) {
            fibers[thread].received = fibers[thread ^ fibers[thread].distance].offered;
        }
    }
}

const char* run_block(bool reversed) {
    const unsigned threads = blockDim.x;
    for (;;) {
        for (unsigned first = 0; first < threads; first += WARP) {
            if (const char* fault = run_warp(reversed ? threads - WARP - first : first, reversed)) return fault;
        }
        const unsigned waiting = count(AT_BARRIER, 0, threads);
        if (waiting == 0) return nullptr;
        if (waiting != threads) return "only part of a block reached a barrier";
    }
}

const char* run_blocks(size_t shared_bytes, bool reversed) {
    if (_setjmp(bad_access)) return "an access was out of bounds";
    const size_t blocks = (size_t)gridDim.x * gridDim.y * gridDim.z;
    for (size_t turn = 0; turn < blocks; turn++) {
        const size_t block = reversed ? blocks - 1 - turn : turn;
        blockIdx = {unsigned(block % gridDim.x), unsigned(block / gridDim.x % gridDim.y),
                    unsigned(block / gridDim.x / gridDim.y)};
        memset(stand_in_shared, 0xff, shared_bytes);
        if (const char* fault = run_block(reversed ^ (turn & 1))) return fault;
    }
    return nullptr;
}

}  // namespace

void __syncthreads() { suspend(AT_BARRIER); }

double stand_in_shuffle(double value, unsigned distance) {
    Fiber& fiber = fibers[threadIdx.x];
    fiber.offered = value, fiber.distance = distance;
    suspend(AT_SHUFFLE);
    return fiber.received;
}

// The mapping is: a page that holds its length, the memory, the fence.
void* fenced_allocate(size_t bytes) {
    const size_t length = (bytes + PAGE - 1) / PAGE * PAGE + 2 * PAGE;
    char* mapping = (char*)mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    char* fence = mapping + length - PAGE;
    memset(mapping, 0xff, length - PAGE);
    *(size_t*)mapping = length;
    mprotect(fence, PAGE, PROT_NONE);
    return fence - bytes;
}

void fenced_free(void* memory) {
    char* mapping = (char*)((size_t)memory / PAGE * PAGE - PAGE);
    munmap(mapping, *(size_t*)mapping);
}

const char* run_grid(void (*kernel)(void**), void** arguments, uint3 grid, unsigned threads, size_t shared_bytes,
                     bool reversed) {
    if (threads == 0 || threads % WARP != 0 || threads > MAX_THREADS) return "a block must be 1 to 32 whole warps";
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    current_kernel = kernel, current_arguments = arguments;
    gridDim = grid, blockDim = {threads, 1, 1};
    stand_in_shared = (float4(*)[])fenced_allocate(shared_bytes);

    struct sigaction catcher = {}, before;
    catcher.sa_handler = [](int) { _longjmp(bad_access, 1); };
    catcher.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &catcher, &before);
    const char* fault = run_blocks(shared_bytes, reversed);
    sigaction(SIGSEGV, &before, nullptr);

    fenced_free(stand_in_shared);
    // A fault leaves fibers in the middle of the kernel.
    if (fault) for (Fiber& fiber : fibers) fiber.started = false;
    return fault;
}
