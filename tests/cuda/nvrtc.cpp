// A stand-in NVRTC of the version CUDA_MAJOR: compiles a kernel file with g++ into a module for the stand-in driver.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "image.h"

namespace fs = std::filesystem;

namespace {

enum Status { SUCCESS, INVALID_OPTION = 5, COMPILATION_FAILED };

constexpr int OLDEST_CAPABILITY = CUDA_MAJOR >= 13 ? 75 : 70;

struct Program {
    fs::path folder;
    std::string log, image;
};

std::string read(const fs::path& path) { return (std::stringstream() << std::ifstream(path).rdbuf()).str(); }

// An EXPORT for each line that starts `KERNEL [__launch_bounds__(..)] name(`.
std::string exports(const char* source) {
    std::string found, line;
    for (std::istringstream lines(source); std::getline(lines, line);) {
        if (!line.starts_with("KERNEL ")) continue;
        const size_t start = line.starts_with("KERNEL __") ? line.find(") ") + 2 : strlen("KERNEL ");
        found += "\nEXPORT(" + line.substr(start, line.find('(', start) - start) + ")";
    }
    return found;
}

}  // namespace

extern "C" {

// The minor version is a checksum of the headers, which keeps stale modules out of the kernel cache.
Status nvrtcVersion(int* major, int* minor) { return *major = CUDA_MAJOR, *minor = HEADER_CHECKSUM % 1000000000, SUCCESS; }
Status nvrtcGetNumSupportedArchs(int* count) { return *count = 2, SUCCESS; }
Status nvrtcGetSupportedArchs(int* supported) { return supported[0] = OLDEST_CAPABILITY, supported[1] = 75, SUCCESS; }

Status nvrtcCreateProgram(Program** program, const char* source, const char*, int headers, const char** texts,
                          const char** names) {
    std::string folder = fs::temp_directory_path() / "stand-in-XXXXXX";
    if (!mkdtemp(folder.data())) return COMPILATION_FAILED;
    *program = new Program{folder, "", ""};
    std::ofstream((*program)->folder / "module.cpp") << source << exports(source);
    for (int header = 0; header < headers; header++) std::ofstream((*program)->folder / names[header]) << texts[header];
    return SUCCESS;
}

Status nvrtcCompileProgram(Program* program, int, const char** options) {
    int capability = 0;
    sscanf(options[0], "--gpu-architecture=sm_%d", &capability);
    if (capability < OLDEST_CAPABILITY) return INVALID_OPTION;
    Dl_info library;
    dladdr((void*)&exports, &library);
    const fs::path home = fs::canonical(library.dli_fname).parent_path(), folder = program->folder;
    fs::create_symlink(home, folder / "home");
    std::stringstream command;
    command << "cd " << folder << " && g++ -std=c++17 -O1 -fno-strict-aliasing -shared -fPIC -DSTAND_IN_MODULE"
            << " -include home/device.h module.cpp home/libcuda.so -o module.so 2> log";
    const bool failed = system(command.str().c_str()) != 0;
    program->log = read(folder / "log");
    const std::string object = read(folder / "module.so");
    const ImageHeader header = {object.size(), CUDA_MAJOR, capability};
    program->image = std::string((const char*)&header, sizeof header) + object;
    return failed ? COMPILATION_FAILED : SUCCESS;
}

Status nvrtcGetProgramLogSize(Program* program, size_t* size) { return *size = program->log.size() + 1, SUCCESS; }
Status nvrtcGetProgramLog(Program* program, char* log) { return strcpy(log, program->log.c_str()), SUCCESS; }
Status nvrtcGetCUBINSize(Program* program, size_t* size) { return *size = program->image.size(), SUCCESS; }
Status nvrtcGetCUBIN(Program* program, char* image) { return program->image.copy(image, std::string::npos), SUCCESS; }
Status nvrtcDestroyProgram(Program** program) { return fs::remove_all((*program)->folder), delete *program, SUCCESS; }
}
