/* The loop of stalls.c with no allocation and no collector: it overwrites its objects in place. Whatever
 * stalls it is the machine. */
#define _POSIX_C_SOURCE 200809L
#include "batches.h"
#include <stdint.h>
#include <string.h>
#include <time.h>

enum { RING = 256, SOURCE_LENGTH = 4096, BATCH_OPS = 64, MOST_BATCHES_PER_MS = 1000 };

typedef struct {
    uint64_t id;
    uint16_t key[56];
    uint8_t payload[80];
} entry;

/* Not static, so that the compiler keeps the work. */
uint16_t source[SOURCE_LENGTH], scratch[64];
uint64_t ring[RING], sum;
entry *table;

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static uint32_t below(uint64_t *rng, uint32_t n) {
    *rng = *rng * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(((*rng >> 32) * n) >> 32);
}

static void copy_substring(uint16_t *to, uint64_t *rng, uint32_t length) {
    memcpy(to, source + below(rng, SOURCE_LENGTH - 200), length * sizeof *to);
}

static void rewrite(entry *e, uint64_t *rng, uint64_t id) {
    copy_substring(e->key, rng, 12 + below(rng, 32));
    memset(e->payload, 0, 16 + below(rng, 64));
    e->payload[0] = (uint8_t)id;
    e->id = id;
}

static void operate(uint64_t *rng, uint32_t entries, uint64_t id) {
    for (uint64_t k = 0; k < 8; k++) ring[(id * 8 + k) % RING] = id;
    copy_substring(scratch, rng, 64);
    entry *e = &table[below(rng, entries)];
    sum = (sum + scratch[63]) * 31 + e->id + e->key[0] + e->payload[0];
    rewrite(e, rng, id);
}

int main(int argc, char **argv) {
    int entries = argc == 3 ? atoi(argv[1]) : 0;
    double duration = argc == 3 ? atof(argv[2]) : 0;
    if (entries < 1 || !(duration >= 1)) {
        fprintf(stderr, "usage: %s ENTRIES MILLISECONDS\n", argv[0]);
        return 2;
    }
    size_t batches = 0, most_batches = (size_t)duration * MOST_BATCHES_PER_MS;
    double *stalls = malloc(most_batches * sizeof *stalls);
    table = malloc((size_t)entries * sizeof *table);
    if (!stalls || !table) abort();
    uint64_t rng = 3, id = 0;
    for (; id < (uint64_t)entries; id++) rewrite(&table[id], &rng, id);

    double start = now_ms(), before = start;
    while (before - start < duration && batches < most_batches) {
        for (int op = 0; op < BATCH_OPS; op++) operate(&rng, (uint32_t)entries, id++);
        double after = now_ms();
        stalls[batches++] = after - before;
        before = after;
    }
    report_batches(stalls, batches);
    printf("wall_ms=%.1f\n", before - start);
    free(stalls);
    free(table);
    return 0;
}
