/* Stands in for NVIDIA's driver library, under the real pynvml.
 *
 * A GPU is a folder $FAKE_NVML/INDEX, and each value is a file in it. Without the file, the value is not supported.
 * The files `lost`, `hang` and `xid` are events. Only the deprecated names of renamed calls exist, as in old drivers.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { OK = 0, NOT_SUPPORTED = 3, TIMEOUT = 10, FUNCTION_NOT_FOUND = 13, GPU_IS_LOST = 15 };
typedef unsigned long long count;
typedef struct { unsigned field, scope; long long time, latency; int type, status; count value; } field_value;
typedef struct { int *gpu; count type, code; } event;
static int gpus[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static const char *path(int *gpu, const char *name) {
    static __thread char text[4096];
    snprintf(text, sizeof text, "%s/%d/%s", getenv("FAKE_NVML"), *gpu, name);
    return text;
}

static int has(int *gpu, const char *name) { return access(path(gpu, name), F_OK) == 0; }

static int read64(int *gpu, const char *name, count *value) {
    while (has(gpu, "hang")) usleep(20000);
    if (has(gpu, "lost")) return GPU_IS_LOST;
    FILE *file = fopen(path(gpu, name), "r");
    int found = file && fscanf(file, "%llu", value) == 1;
    if (file) fclose(file);
    return found ? OK : NOT_SUPPORTED;
}

static int read32(int *gpu, const char *name, unsigned *value) {
    count wide = 0;
    int status = read64(gpu, name, &wide);
    *value = wide;
    return status;
}

int nvmlInitWithFlags(unsigned flags) { return OK; }
int nvmlShutdown(void) { return OK; }
int nvmlDeviceGetCount_v2(unsigned *number) {
    for (*number = 0; has(&gpus[*number], "");) ++*number;
    return OK;
}
int nvmlDeviceGetHandleByIndex_v2(unsigned index, int **gpu) {
    *gpu = &gpus[index];
    return has(*gpu, "lost") ? GPU_IS_LOST : OK;
}
int nvmlDeviceGetUUID(int *gpu, char *text, unsigned size) { return snprintf(text, size, "GPU-%dabc-def", *gpu) < 0; }
int nvmlDeviceGetName(int *gpu, char *text, unsigned size) { return snprintf(text, size, "NVIDIA H100") < 0; }
int nvmlDeviceGetUtilizationRates(int *gpu, unsigned *rates) { return read32(gpu, "busy", rates); }
int nvmlDeviceGetMemoryInfo(int *gpu, count *memory) {
    read64(gpu, "total", &memory[0]);
    return read64(gpu, "used", &memory[2]);
}
int nvmlDeviceGetMemoryInfo_v2(int *gpu, count *memory) { /* without the file `reserved`, the driver is too old */
    int status = nvmlDeviceGetMemoryInfo(gpu, &memory[2]);
    memory[1] = memory[2];
    if (read64(gpu, "reserved", &memory[2]) == NOT_SUPPORTED) return FUNCTION_NOT_FOUND;
    memory[4] -= memory[2];
    return status;
}
int nvmlDeviceGetPowerUsage(int *gpu, unsigned *value) { return read32(gpu, "power", value); }
int nvmlDeviceGetEnforcedPowerLimit(int *gpu, unsigned *value) { return read32(gpu, "limit", value); }
int nvmlDeviceGetTemperature(int *gpu, int sensor, unsigned *value) { return read32(gpu, "heat", value); }
int nvmlDeviceGetClockInfo(int *gpu, int kind, unsigned *value) {
    return read32(gpu, kind == 1 ? "clock" : "memory_clock", value);
}
int nvmlDeviceGetCurrentClocksThrottleReasons(int *gpu, count *value) { return read64(gpu, "reasons", value); }
int nvmlDeviceGetTotalEccErrors(int *gpu, int kind, int counter, count *value) {
    return read64(gpu, kind ? "uncorrected" : "corrected", value);
}
int nvmlDeviceGetFieldValues(int *gpu, int number, field_value *fields) {
    for (field_value *each = fields; each < fields + number; each++) {
        char name[32];
        snprintf(name, sizeof name, "field%u", each->field);
        each->status = read64(gpu, name, &each->value);
    }
    return OK;
}
int nvmlEventSetCreate(void **set) { *set = gpus; return OK; }
int nvmlEventSetFree(void *set) { return OK; }
int nvmlDeviceRegisterEvents(int *gpu, count types, void *set) { return OK; }
int nvmlEventSetWait_v2(void *set, event *found, unsigned milliseconds) {
    for (found->gpu = gpus; has(found->gpu, ""); found->gpu++)
        if (has(found->gpu, "xid") && read64(found->gpu, "xid", &found->code) == OK)
            return unlink(path(found->gpu, "xid"));
    return TIMEOUT;
}
