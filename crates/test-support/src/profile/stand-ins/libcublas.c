/* Stands in for cuBLAS, on the stand-in for the driver. It really multiplies, as BLAS defines it, and keeps the product
 * until memory is written again. The recording `matmul` holds a GPU's number and its fault: slow, miscompute (one value
 * of one product), crash, hang or full. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libcuda.h"

enum { NOT_INITIALIZED = 1, ALLOC_FAILED = 3, INVALID_VALUE = 7, EXECUTION_FAILED = 13, NOT_SUPPORTED = 15 };

static char fault[16];
static float *product;
static long products, product_of = -1;

static int has(const char *word) { return !strcmp(fault, word); }

/* Only normal numbers. */
static float widened(unsigned short half)
{
    union { unsigned bits; float value; } wide = { (half & 0x8000u) << 16 | ((half & 0x7fffu) + 0x1c000) << 13 };
    return wide.value;
}

int cublasCreate_v2(void **handle)
{
    FILE *recording = fopen(RECORDINGS "/matmul", "r");
    int gpu = -1;

    if (recording && fscanf(recording, "%d %15s", &gpu, fault) != 2)
        abort();
    if (gpu != stand_in.device)
        *fault = 0;
    *handle = &product;
    return stand_in.device < 0 || MAJOR > 12 ? NOT_INITIALIZED : has("full") ? ALLOC_FAILED : 0;
}

int cublasGetVersion_v2(void *handle, int *version) { return *version = MAJOR * 10000, 0; }

int cublasGemmEx(void *handle, int transa, int transb, int m, int n, int k, const float *alpha, address at_a, int a_type,
    int lda, address at_b, int b_type, int ldb, const float *beta, address at_c, int c_type, int ldc, int compute, int algorithm)
{
    if (handle != &product)
        return NOT_INITIALIZED;
    if (a_type != 2 || b_type != 2 || c_type != 0 || compute != 68 || algorithm != -1 || transa > 1 || transb > 1)
        return NOT_SUPPORTED;
    if (lda < (transa ? k : m) || ldb < (transb ? n : k) || ldc < m)
        return INVALID_VALUE;
    unsigned short *a = memory_at(at_a, 2ul * lda * (transa ? m : k)), *b = memory_at(at_b, 2ul * ldb * (transb ? k : n));
    float *c = memory_at(at_c, 4ul * ldc * n);
    if (!a || !b || !c)
        return EXECUTION_FAILED;

    if (product_of != stand_in.writes) {
        free(product);
        product = calloc(m * n, sizeof *product), product_of = stand_in.writes;
        for (int j = 0; j < n; j++)
            for (int i = 0; i < m; i++)
                for (int l = 0; l < k; l++)
                    product[j * m + i] += widened(a[transa ? i * lda + l : l * lda + i]) * widened(b[transb ? l * ldb + j : j * ldb + l]);
    }
    const float scale = *alpha, kept = *beta;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++)
            c[j * ldc + i] = scale * product[j * m + i] + kept * c[j * ldc + i];
    stand_in.milliseconds += 2.0 * m * n * k / (has("slow") ? 300e9 : 600e9);

    if (++products == 1000) {
        c[(n - 1) * ldc + m - 1] += has("miscompute");
        stand_in.error = has("crash") ? 719 : 0;
        while (has("hang"))
            pause();
    }
    return 0;
}
