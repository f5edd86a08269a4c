/* Stands in for CUDA's driver library. It counts the devices that the caller may open, notes each context, and keeps memory.
 * The recording `cuda` holds the error of cuInit, and then that of a context on the last GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libcuda.h"

struct stand_in stand_in = { .device = -1 };
static int count, start_error, context_error, contexts[8];
static struct { void *data; size_t bytes; } blocks[8];
static address allocated;

int cuInit(unsigned flags)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    FILE *faults = fopen(RECORDINGS "/cuda", "r");
    char path[sizeof DEVICES + 32];
    int listed = visible && *visible;

    if (faults && fscanf(faults, "%d %d", &start_error, &context_error) != 2)
        abort();
    count = 0;
    for (int minor = 0; minor < 8; minor++) {
        sprintf(path, DEVICES "/nvidia%d", minor);
        count += access(path, R_OK) == 0;
    }
    for (const char *at = visible; at && *at; at++)
        listed += *at == ',';
    if (visible && listed < count)
        count = listed;
    return start_error ? start_error : count ? 0 : 100;
}

int cuDeviceGetCount(int *out) { return *out = count, 0; }
int cuDeviceGet(int *out, int number) { return *out = number, number < count ? 0 : 101; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }

int cuGetErrorName(int code, const char **name)
{
    *name = code == 802 ? "CUDA_ERROR_SYSTEM_NOT_READY" : NULL;
    return *name ? 0 : 1;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    FILE *log = fopen(CONTEXTS, "a");
    const char *place = getenv("SLURM_JOB_ID") ? "slurm" : getenv("RAY_JOB_ID") ? "ray" : "outside";

    if (log) {
        fprintf(log, "%s %d %d\n", place, (int)getuid(), device);
        fclose(log);
    }
    *context = contexts + device;
    return device == count - 1 ? context_error : 0;
}

int cuDeviceGetPCIBusId(char *bus, int length, int device)
{
    return snprintf(bus, length, "0000:%02X:00.0", 0x1a + 0x10 * device) < length ? 0 : 1;
}

int cuCtxSetCurrent(int *context)
{
    if (context < contexts || context >= contexts + count)
        return 201;
    return stand_in.device = context - contexts, 0;
}

/* A device's address needs all 64 bits, and is none of the host's. */
void *memory_at(address start, size_t bytes)
{
    address block = (start >> 56) - 1;
    return block < allocated && !(start << 8) && bytes <= blocks[block].bytes ? blocks[block].data : NULL;
}

int cuMemAlloc_v2(address *start, size_t bytes)
{
    if (stand_in.device < 0 || allocated == 8)
        return stand_in.device < 0 ? 201 : 2;
    blocks[allocated].data = memset(malloc(bytes), 0x55, bytes);
    blocks[allocated].bytes = bytes;
    return *start = ++allocated << 56, 0;
}

int cuMemcpyHtoD_v2(address to, const void *from, size_t bytes)
{
    void *data = memory_at(to, bytes);
    return stand_in.writes++, data ? (memcpy(data, from, bytes), stand_in.error) : 1;
}

int cuMemcpyDtoH_v2(void *to, address from, size_t bytes)
{
    void *data = memory_at(from, bytes);
    return data ? (memcpy(to, data, bytes), stand_in.error) : 1;
}

int cuMemsetD32_v2(address to, unsigned value, size_t words)
{
    unsigned *data = memory_at(to, 4 * words);
    for (size_t word = 0; data && word < words; word++)
        data[word] = value;
    return stand_in.writes++, data ? stand_in.error : 1;
}

int cuEventCreate(double **event, unsigned flags) { return *event = calloc(1, sizeof **event), stand_in.device < 0 ? 201 : 0; }
int cuEventRecord(double *event, void *stream) { return *event = stand_in.milliseconds, stream ? 400 : 0; }
int cuEventSynchronize(double *event) { return usleep(100000), stand_in.error; }
int cuEventElapsedTime(float *milliseconds, double *start, double *end) { return *milliseconds = *end - *start, 0; }
