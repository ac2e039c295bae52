// Stands in for NVIDIA's driver and NVRTC, as a card of compute capability 8.6 that does everything at once, on
// the CPU. It runs the fused kernels, and not Burn's. COMPILE is the path of compile.py, and KEPT a folder.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <string>

constexpr int NOT_SUPPORTED = 801, INVALID_PTX = 218, NOT_FOUND = 500, OUT_OF_MEMORY = 2;

#define DOES_NOTHING(name) \
  int name() { return 0; }
#define GIVES(name, type, value) \
  int name(type* out) { return *out = value, 0; }
#define ALLOCATES(name, release)                                                 \
  int name(void** out, size_t len) {                                             \
    if (posix_memalign(out, 512, len) != 0) return OUT_OF_MEMORY;                \
    /* What was never written reads as NaN. Larger pieces only test for room. */ \
    return memset(*out, 0xff, len < 200 << 20 ? len : 0), 0;                     \
  }                                                                              \
  int release(void* memory) { return free(memory), 0; }
#define COPIES(name) \
  int name(void* to, void* from, size_t len) { return memcpy(to, from, len), 0; }

extern "C" {

DOES_NOTHING(cuInit)
DOES_NOTHING(cuCtxGetStreamPriorityRange)
DOES_NOTHING(cuCtxSetCurrent)
DOES_NOTHING(cuDevicePrimaryCtxRelease_v2)
DOES_NOTHING(cuEventDestroy_v2)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuEventSynchronize)
DOES_NOTHING(cuFuncSetAttribute)
DOES_NOTHING(cuStreamSynchronize)
DOES_NOTHING(cuStreamWaitEvent)
DOES_NOTHING(nvrtcCompileProgram)
GIVES(cuDriverGetVersion, int, 13000)
GIVES(cuDeviceGetCount, int, 1)
GIVES(cuDeviceGet, int, 0)
GIVES(cuDeviceTotalMem_v2, size_t, 8ul << 30)
GIVES(cuCtxGetCurrent, size_t, 1)
GIVES(cuDevicePrimaryCtxRetain, size_t, 1)
GIVES(cuEventCreate, size_t, 1)
GIVES(cuStreamCreate, size_t, 1)
GIVES(cuStreamCreateWithPriority, size_t, 1)
ALLOCATES(cuMemAlloc_v2, cuMemFree_v2)
ALLOCATES(cuMemAllocAsync, cuMemFreeAsync)
ALLOCATES(cuMemAllocHost_v2, cuMemFreeHost)
COPIES(cuMemcpyDtoHAsync_v2)
COPIES(cuMemcpyHtoDAsync_v2)

int cuDeviceGetName(char* name) { return strcpy(name, "emulated"), 0; }
int cuDeviceGetPCIBusId() { return NOT_SUPPORTED; }

int cuDeviceGetAttribute(int* out, int attribute) {
  // The limits of a cube and a grid, a plane's size, multiprocessors, capability, and shared memory.
  static const std::map<int, int> known{{1, 1024},  {2, 1024}, {3, 1024}, {4, 64}, {5, 1 << 30}, {6, 65535},
                                        {7, 65535}, {10, 32},  {16, 4},   {75, 8}, {76, 6},      {97, 99 << 10}};
  return *out = known.count(attribute) ? known.at(attribute) : 1, 0;
}

// The source passes for its own PTX.
int nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, 0; }
int nvrtcCreateProgram(char** program, char* source) { return *program = strdup(source), 0; }
int nvrtcGetPTXSize(char* program, size_t* len) { return *len = strlen(program) + 1, 0; }
int nvrtcGetPTX(char* program, char* out) { return strcpy(out, program), 0; }

int cuModuleLoadData(void** module, const char* source) {
  std::string stem = KEPT "/" + std::to_string(std::hash<std::string>()(source)), library = stem + ".so";
  if (access(library.c_str(), F_OK) != 0) {
    std::ofstream(stem + ".cu") << source;
    if (system(("python3 '" COMPILE "' '" + stem + ".cu' '" + library + "'").c_str()) != 0) return INVALID_PTX;
  }
  return (*module = dlopen(library.c_str(), RTLD_NOW)) ? 0 : INVALID_PTX;
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  *function = dlsym(module, "enter");
  return dlsym(module, name) ? 0 : NOT_FOUND;
}
}
