// Enough of libcuda and of NVRTC 13 to list cards and allocate unified memory.
// Card 0 has the figures of an RTX 4090 under WSL2. Card 1 is older than Turing, and of a capability
// that no real NVRTC has. Card 2 has the figures of an H100.
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, STUB_LIBRARY = 34 };

#ifdef STUB
int cuInit(unsigned flags) { return STUB_LIBRARY; }
#else
int cuInit(unsigned flags) { return 0; }
#endif

int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetCount(int *count) { *count = 3; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int room, int device) { strncpy(name, "Mock", room); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, device + 1, 16); return 0; }

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    *bytes = (size_t[]){24, 6, 79}[device] << 30;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    static const int values[][3] = {
        [16] = {128, 10, 132},     // multiprocessors
        [39] = {1536, 2048, 2048}, // threads in each
        [41] = {1, 1, 1},          // unified addressing
        [75] = {8, 6, 9},          // compute capability
        [76] = {9, 9, 0},
        [89] = {0, 1, 1},          // concurrent managed access
    };
    *value = attribute < sizeof values / sizeof *values ? values[attribute][device] : 0;
    return 0;
}

// One block of each kind, whose first byte says which it is.
static char managed[] = "m", pinned[] = "p";
int cuMemAllocManaged(void **block, size_t bytes, unsigned flags) { *block = managed; return 0; }
int cuMemHostAlloc(void **block, size_t bytes, unsigned flags) { *block = pinned; return 0; }
int cuMemFree_v2(void *block) { return block == managed ? 0 : INVALID_VALUE; }
int cuMemFreeHost(void *block) { return block == pinned ? 0 : INVALID_VALUE; }

int nvrtcVersion(int *major, int *minor) { *major = 13; *minor = 0; return 0; }
int nvrtcGetNumSupportedArchs(int *count) { *count = 2; return 0; }
int nvrtcGetSupportedArchs(int *all) { all[0] = 89; all[1] = 90; return 0; }
