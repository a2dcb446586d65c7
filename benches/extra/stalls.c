/* The `cache` workload at three sizes, with the time of every batch. */
#include "suite.h"

#include "batches.h"

#ifdef CLRHEAP_H
static long full_collections(gc_thread *t) { return (long)ClrCollectionCount(t, 2); }
#else
/* The other adapters have no generations. */
static long full_collections(gc_thread *t) { return gc_collections(); }
#endif

static uint64_t scaled_cache(gc_thread *t, uint32_t entries, size_t batches) {
    uint64_t sum = 0, rng = 3, id = entries;
    double *stalls = malloc(batches * sizeof *stalls);
    if (!stalls) abort();
    gc_ref source = new_source(t);
    gc_push(t, &source);
    gc_ref ring = gc_new_array(t, &TYPE_REFS, RING);
    gc_push(t, &ring);
    gc_ref table = new_table(t, &source, &rng, entries);
    gc_push(t, &table);
    gc_collect_full(t);
    long full_before = full_collections(t);
    at_start = take_sample();
    double before = now_ms();
    for (size_t batch = 0; batch < batches; batch++) {
        for (int op = 0; op < CACHE_BATCH_OPS; op++, id++) {
            for (uint64_t k = 0; k < 8; k++) {
                gc_ref o = gc_new(t, &TYPE_SMALL);
                GC_WORDS(o)[1] = id;
                replace(t, ring, (id * 8 + k) % RING, o);
            }
            gc_ref scratch = substring(t, &source, &rng, 64);
            sum += GC_CHARS(scratch)[63];
            gc_free(t, scratch);

            gc_ref entry = new_entry(t, &source, &rng, id);
            uint32_t slot = below(&rng, entries);
            sum = mix(sum, consume_entry(t, GC_ELEMS(table)[slot]));
            gc_store_elem(t, table, slot, entry);
        }
        double after = now_ms();
        stalls[batch] = after - before;
        before = after;
    }
    at_stop = take_sample();
    report_figure("full_gcs", (double)(full_collections(t) - full_before));
    report_batches(stalls, batches);
    free(stalls);
    gc_pop(t, 3);
    return sum;
}

static uint64_t plain(gc_thread *t) { return scaled_cache(t, CACHE_ENTRIES, CACHE_BATCHES); }
static uint64_t longer(gc_thread *t) { return scaled_cache(t, CACHE_ENTRIES, 6 * CACHE_BATCHES); }
static uint64_t bigger(gc_thread *t) { return scaled_cache(t, 10 * CACHE_ENTRIES, 12 * CACHE_BATCHES); }

int main(int argc, char **argv) {
    const workload sizes[] = {{"cache-1x", plain}, {"cache-long", longer}, {"cache-10x", bigger}};
    return run_named(sizes, COUNT_OF(sizes), argc, argv);
}
