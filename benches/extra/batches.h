/* Hands the times of a program's batches to ../runner/stalls.py, which works out their distribution. */
#ifndef BATCHES_H
#define BATCHES_H

#include <stdio.h>
#include <stdlib.h>

/* Prints the longest, and writes them all, as doubles, to the file that BATCH_TIMES names. */
static void report_batches(const double *ms, size_t count) {
    double longest = 0;
    for (size_t i = 0; i < count; i++)
        if (ms[i] > longest) longest = ms[i];
    printf("max_ms=%.4f ", longest);

    const char *path = getenv("BATCH_TIMES");
    if (!path) return;
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(ms, sizeof *ms, count, file) != count || fclose(file)) {
        perror(path);
        exit(1);
    }
}

#endif
