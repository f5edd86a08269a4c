/* What the stand-ins for the driver and for cuBLAS share. */
#include <stddef.h>

#ifndef RECORDINGS
#define RECORDINGS "/srv/hardware/recordings"
#define DEVICES "/dev"
#define CONTEXTS "/run/cuda-contexts"
#endif

typedef unsigned long long address;

extern struct stand_in {
    /* That of the current context, and the error that a kernel has left on it. */
    int device, error;
    long writes;
    /* The GPU's clock, which only work moves. */
    double milliseconds;
} stand_in;

/* NULL unless all of it is allocated. */
void *memory_at(address start, size_t bytes);
