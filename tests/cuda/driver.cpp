// A stand-in libcuda.so: a small sm_75 card on which everything happens at once, on the CPU.
// A module is a shared object that the stand-in NVRTC built from the kernel's source.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "threads.h"

namespace {

enum Status {
    SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 100, INVALID_IMAGE = 200, NO_CONTEXT, NOT_FOUND = 500, FAILED = 719
};

constexpr size_t LARGEST_ALLOCATION = 1ull << 30;
constexpr unsigned DEFAULT_SHARED = 48 << 10, MOST_SHARED = 64 << 10;

struct Function {
    std::string name;
    void (*entry)(void**);
    unsigned shared_limit;
};

struct Stream {
    unsigned launches;
};

thread_local void* context;
thread_local std::string last_fault;

Status in_context() { return context ? SUCCESS : NO_CONTEXT; }

}  // namespace

extern "C" {

Status cuInit(unsigned) {
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && !*visible ? NO_DEVICE : SUCCESS;
}
Status cuDriverGetVersion(int* version) { return *version = 13000, SUCCESS; }
Status cuDeviceGet(int* device, int ordinal) { return *device = ordinal, SUCCESS; }
Status cuDevicePrimaryCtxRetain(void** made, int) { return *made = (void*)1, SUCCESS; }
Status cuCtxSetCurrent(void* current) { return context = current, SUCCESS; }

Status cuDeviceGetAttribute(int* value, int attribute, int) {
    switch (attribute) {
        case 16: return *value = 4, SUCCESS;            // multiprocessors
        case 75: return *value = 7, SUCCESS;            // compute capability, major
        case 76: return *value = 5, SUCCESS;            // and minor
        case 97: return *value = MOST_SHARED, SUCCESS;  // shared memory that a block may ask for
        case 115: return *value = 1, SUCCESS;           // memory pools
        default: return INVALID_VALUE;
    }
}

Status cuGetErrorString(Status status, const char** text) {
    switch (status) {
        case FAILED: return *text = last_fault.c_str(), SUCCESS;
        case NO_CONTEXT: return *text = "no context", SUCCESS;
        case NO_DEVICE: return *text = "no device", SUCCESS;
        case OUT_OF_MEMORY: return *text = "out of memory", SUCCESS;
        default: return *text = "the stand-in refused a call", SUCCESS;
    }
}

Status cuStreamCreate(Stream** stream, unsigned) { return *stream = new Stream(), in_context(); }
Status cuEventCreate(void** event, unsigned) { return *event = (void*)1, in_context(); }
Status cuEventQuery(void*) { return in_context(); }
Status cuEventRecord(void*, Stream*) { return in_context(); }
Status cuEventSynchronize(void*) { return in_context(); }

Status cuMemAllocAsync(void** memory, size_t bytes, Stream*) {
    if (bytes == 0) return INVALID_VALUE;
    *memory = bytes <= LARGEST_ALLOCATION ? fenced_allocate(bytes) : nullptr;
    return *memory ? in_context() : OUT_OF_MEMORY;
}
Status cuMemFreeAsync(void* memory, Stream*) { return fenced_free(memory), in_context(); }
Status cuMemHostAlloc(void** memory, size_t bytes, unsigned) { return cuMemAllocAsync(memory, bytes, nullptr); }
Status cuMemsetD8Async(void* to, unsigned char byte, size_t bytes, Stream*) { return memset(to, byte, bytes), in_context(); }
Status cuMemcpyHtoDAsync_v2(void* to, void* from, size_t bytes, Stream*) { return memcpy(to, from, bytes), in_context(); }
Status cuMemcpyDtoHAsync_v2(void* to, void* from, size_t bytes, Stream*) { return memcpy(to, from, bytes), in_context(); }

// The image is the shared object's length, then its bytes.
Status cuModuleLoadData(void** module, const char* image) {
    size_t length;
    memcpy(&length, image, sizeof length);
    // The file stays open, as dlopen would take a later one with its number for the same library.
    const int file = memfd_create("module", MFD_CLOEXEC);
    if (write(file, image + sizeof length, length) != (ssize_t)length) return INVALID_IMAGE;
    *module = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
    if (!*module) fprintf(stderr, "%s\n", dlerror());
    return *module ? in_context() : INVALID_IMAGE;
}

Status cuModuleGetFunction(Function** function, void* module, const char* name) {
    void* entry = dlsym(module, (std::string("stand_in_") + name).c_str());
    if (!entry) return NOT_FOUND;
    *function = new Function{name, (void (*)(void**))entry, DEFAULT_SHARED};
    return in_context();
}

Status cuFuncSetAttribute(Function* function, int attribute, unsigned value) {
    if (attribute != 8 || value > MOST_SHARED) return INVALID_VALUE;  // 8: dynamic shared memory
    return function->shared_limit = value, in_context();
}

Status cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned threads_y,
                      unsigned threads_z, unsigned shared_bytes, Stream* stream, void** arguments, void**) {
    if (!x || !y || !z || y > 65535 || z > 65535 || threads_y != 1 || threads_z != 1) return INVALID_VALUE;
    if (shared_bytes > function->shared_limit) return INVALID_VALUE;
    const char* fault = run_grid(function->entry, arguments, {x, y, z}, threads, shared_bytes, stream->launches++ & 1);
    if (fault) last_fault = function->name + ": " + fault;
    return fault ? FAILED : in_context();
}
}
