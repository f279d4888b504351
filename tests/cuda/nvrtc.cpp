// A stand-in libnvrtc.so: compiles a kernel file with g++ into a module for the stand-in driver.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace fs = std::filesystem;

namespace {

enum Status { SUCCESS, COMPILATION_FAILED = 6 };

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

// The minor version is a checksum of device.h, which keeps stale modules out of the kernel cache.
Status nvrtcVersion(int* major, int* minor) { return *major = 0, *minor = HEADER_CHECKSUM % 1000000000, SUCCESS; }

Status nvrtcCreateProgram(Program** program, const char* source, const char*, int headers, const char** texts,
                          const char** names) {
    std::string folder = fs::temp_directory_path() / "stand-in-XXXXXX";
    if (!mkdtemp(folder.data())) return COMPILATION_FAILED;
    *program = new Program{folder, "", ""};
    std::ofstream((*program)->folder / "module.cpp") << source << exports(source);
    for (int header = 0; header < headers; header++) std::ofstream((*program)->folder / names[header]) << texts[header];
    return SUCCESS;
}

Status nvrtcCompileProgram(Program* program, int, const char**) {
    Dl_info library;
    dladdr((void*)&exports, &library);
    const fs::path home = fs::absolute(library.dli_fname).parent_path(), folder = program->folder;
    fs::create_symlink(home, folder / "home");
    std::stringstream command;
    command << "cd " << folder << " && g++ -std=c++17 -O1 -fno-strict-aliasing -shared -fPIC -DSTAND_IN_MODULE"
            << " -include home/device.h module.cpp home/libcuda.so -o module.so 2> log";
    const bool failed = system(command.str().c_str()) != 0;
    program->log = read(folder / "log");
    const std::string object = read(folder / "module.so");
    const size_t length = object.size();
    program->image = std::string((const char*)&length, sizeof length) + object;
    return failed ? COMPILATION_FAILED : SUCCESS;
}

Status nvrtcGetProgramLogSize(Program* program, size_t* size) { return *size = program->log.size() + 1, SUCCESS; }
Status nvrtcGetProgramLog(Program* program, char* log) { return strcpy(log, program->log.c_str()), SUCCESS; }
Status nvrtcGetCUBINSize(Program* program, size_t* size) { return *size = program->image.size(), SUCCESS; }
Status nvrtcGetCUBIN(Program* program, char* image) { return program->image.copy(image, std::string::npos), SUCCESS; }
Status nvrtcDestroyProgram(Program** program) { return fs::remove_all((*program)->folder), delete *program, SUCCESS; }
}
