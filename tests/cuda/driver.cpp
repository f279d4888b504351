// A stand-in libcuda.so: two small cards, sm_75 and sm_70, on which everything happens at once, on the CPU.
// A module is a shared object that the stand-in NVRTC built from the kernel's source.
// STAND_IN_DRIVER_VERSION sets the version, as the driver counts it; the default is 13000.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "image.h"
#include "threads.h"

namespace {

enum Status {
    SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 100, INVALID_DEVICE, INVALID_IMAGE = 200, WRONG_CONTEXT,
    NO_BINARY_FOR_GPU = 209, NOT_FOUND = 500, FAILED = 719
};

constexpr size_t MEMORY = 1ull << 30;
constexpr unsigned DEFAULT_SHARED = 48 << 10, MOST_SHARED = 64 << 10;

// A card has one context, its primary one.
struct Context {
    int capability;
} cards[] = {{75}, {70}};

struct Module {
    Context* context;
    void* library;
};

struct Function {
    Context* context;
    std::string name;
    void (*entry)(void**);
    unsigned shared_limit;
};

struct Stream {
    Context* context;
    unsigned launches;
};

struct Event {
    Context* context;
};

thread_local std::vector<Context*> context_stack;
thread_local std::string last_fault;

Context* current() { return context_stack.empty() ? nullptr : context_stack.back(); }

// An object may be used only while its own context is current. The null stream is that of any context.
template <class Object> Status in_context_of(Object* object) {
    return current() && (!object || object->context == current()) ? SUCCESS : WRONG_CONTEXT;
}

int driver_version() {
    const char* version = getenv("STAND_IN_DRIVER_VERSION");
    return version ? atoi(version) : 13000;
}

}  // namespace

extern "C" {

Status cuInit(unsigned) {
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && !*visible ? NO_DEVICE : SUCCESS;
}
Status cuDriverGetVersion(int* version) { return *version = driver_version(), SUCCESS; }
Status cuDeviceGetCount(int* count) { return *count = std::size(cards), SUCCESS; }
Status cuDeviceGet(int* device, unsigned index) { return *device = index, index < std::size(cards) ? SUCCESS : INVALID_DEVICE; }
Status cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = MEMORY, SUCCESS; }

Status cuDeviceGetAttribute(int* value, int attribute, int device) {
    switch (attribute) {
        case 16: return *value = 4, SUCCESS;                              // multiprocessors
        case 75: return *value = cards[device].capability / 10, SUCCESS;  // compute capability, major
        case 76: return *value = cards[device].capability % 10, SUCCESS;  // and minor
        case 97: return *value = MOST_SHARED, SUCCESS;                    // shared memory that a block may ask for
        case 115: return *value = 1, SUCCESS;                             // memory pools
        default: return INVALID_VALUE;
    }
}

Status cuDevicePrimaryCtxRetain(Context** context, int device) { return *context = &cards[device], SUCCESS; }
Status cuCtxGetCurrent(Context** context) { return *context = current(), SUCCESS; }
Status cuCtxPushCurrent_v2(Context* context) { return context_stack.push_back(context), SUCCESS; }

Status cuCtxPopCurrent_v2(Context** context) {
    if (!current()) return WRONG_CONTEXT;
    return *context = current(), context_stack.pop_back(), SUCCESS;
}

// It replaces the top of the stack; null pops it.
Status cuCtxSetCurrent(Context* context) {
    if (current()) context_stack.pop_back();
    if (context) context_stack.push_back(context);
    return SUCCESS;
}

// For the stand-in cuBLAS: the capability of the current card, or 0.
int stand_in_capability() { return current() ? current()->capability : 0; }

Status cuGetErrorString(Status status, const char** text) {
    switch (status) {
        case FAILED: return *text = last_fault.c_str(), SUCCESS;
        case WRONG_CONTEXT: return *text = "the current context is not the object's", SUCCESS;
        case NO_DEVICE: return *text = "no device", SUCCESS;
        case OUT_OF_MEMORY: return *text = "out of memory", SUCCESS;
        default: return *text = "the stand-in refused a call", SUCCESS;
    }
}

Status cuStreamCreate(Stream** stream, unsigned) { return *stream = new Stream{current(), 0}, in_context_of(*stream); }
Status cuStreamDestroy_v2(Stream* stream) { return delete stream, SUCCESS; }
Status cuStreamWaitEvent(Stream* stream, Event*, unsigned) { return in_context_of(stream); }
Status cuEventCreate(Event** event, unsigned) { return *event = new Event{current()}, in_context_of(*event); }
Status cuEventDestroy_v2(Event* event) { return delete event, SUCCESS; }
Status cuEventQuery(Event* event) { return in_context_of(event); }
Status cuEventRecord(Event* event, Stream* stream) { return in_context_of(event) ?: in_context_of(stream); }
Status cuEventSynchronize(Event* event) { return in_context_of(event); }

Status cuMemAllocAsync(void** memory, size_t bytes, Stream* stream) {
    if (bytes == 0) return INVALID_VALUE;
    *memory = bytes <= MEMORY ? fenced_allocate(bytes) : nullptr;
    return *memory ? in_context_of(stream) : OUT_OF_MEMORY;
}
Status cuMemFreeAsync(void* memory, Stream* stream) { return fenced_free(memory), in_context_of(stream); }
Status cuMemHostAlloc(void** memory, size_t bytes, unsigned) { return cuMemAllocAsync(memory, bytes, nullptr); }

Status cuMemsetD8Async(void* to, unsigned char byte, size_t bytes, Stream* stream) {
    return memset(to, byte, bytes), in_context_of(stream);
}
Status cuMemcpyHtoDAsync_v2(void* to, void* from, size_t bytes, Stream* stream) {
    return memcpy(to, from, bytes), in_context_of(stream);
}
Status cuMemcpyDtoHAsync_v2(void* to, void* from, size_t bytes, Stream* stream) {
    return memcpy(to, from, bytes), in_context_of(stream);
}

Status cuModuleLoadData(Module** module, const char* image) {
    if (!current()) return WRONG_CONTEXT;
    ImageHeader header;
    memcpy(&header, image, sizeof header);
    if (header.cuda_major > driver_version() / 1000) return INVALID_IMAGE;
    if (header.capability != current()->capability) return NO_BINARY_FOR_GPU;
    // The file stays open, as dlopen would take a later one with its number for the same library.
    const int file = memfd_create("module", MFD_CLOEXEC);
    if (write(file, image + sizeof header, header.length) != (ssize_t)header.length) return INVALID_IMAGE;
    void* library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
    if (!library) return fprintf(stderr, "%s\n", dlerror()), INVALID_IMAGE;
    return *module = new Module{current(), library}, SUCCESS;
}
Status cuModuleUnload(Module* module) { return in_context_of(module); }

Status cuModuleGetFunction(Function** function, Module* module, const char* name) {
    void* entry = dlsym(module->library, (std::string("stand_in_") + name).c_str());
    if (!entry) return NOT_FOUND;
    *function = new Function{module->context, name, (void (*)(void**))entry, DEFAULT_SHARED};
    return in_context_of(module);
}

Status cuFuncSetAttribute(Function* function, int attribute, unsigned value) {
    if (attribute != 8 || value > MOST_SHARED) return INVALID_VALUE;  // 8: dynamic shared memory
    return function->shared_limit = value, in_context_of(function);
}

Status cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned threads_y,
                      unsigned threads_z, unsigned shared_bytes, Stream* stream, void** arguments, void**) {
    if (in_context_of(function) != SUCCESS || in_context_of(stream) != SUCCESS) return WRONG_CONTEXT;
    if (!x || !y || !z || y > 65535 || z > 65535 || threads_y != 1 || threads_z != 1) return INVALID_VALUE;
    if (shared_bytes > function->shared_limit) return INVALID_VALUE;
    const bool reversed = stream && stream->launches++ % 2;
    const char* fault = run_grid(function->entry, arguments, {x, y, z}, threads, shared_bytes, reversed);
    if (fault) last_fault = function->name + ": " + fault;
    return fault ? FAILED : SUCCESS;
}

// For the tests: how many kernels a stream has run.
unsigned stand_in_launches(Stream* stream) { return stream->launches; }
}
