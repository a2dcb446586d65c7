/* Settings from CLRHEAP_ variables: each is reported, and each does what it says. */
#include "fixtures.h"

typedef struct Key {
    const char *variable, *name, *public_key, *text;
    int64_t value;
} Key;

static const Key keys[] = {
    {"CLRHEAP_GCLOHThreshold", "LOHThreshold", "System.GC.LOHThreshold", "120000", 120000},
    {"CLRHEAP_GCgen0size", "Gen0Size", NULL, "0x400000", 4 * MIB},
    {"CLRHEAP_GCGen0MaxBudget", "GCGen0MaxBudget", "System.GC.Gen0MaxBudget", "8388608", 8 * MIB},
    {"CLRHEAP_GCHeapHardLimit", "GCHeapHardLimit", "System.GC.HeapHardLimit", "268435456", 256 * MIB},
    {"CLRHEAP_GCRegionRange", "GCRegionRange", "System.GC.RegionRange",
     HAS_LONG_WORDS ? "8589934592" : "402653184", HAS_LONG_WORDS ? 8 * GIB : 384 * MIB},
    {"CLRHEAP_HeapVerify", "HeapVerifyLevel", NULL, "1", 1},
    {"CLRHEAP_GCStress", "GCStress", NULL, "25", 25},
};

static ClrThread *start_with(const char *variable, const char *text) {
    set_variable(variable, text);
    return start_exact_heap("");
}

static void check_description(void *context, const char *name, const char *public_key,
                              ClrConfigurationType type, int64_t data) {
    const Key *key = context;
    CHECK(name && *name);
    if (type == CLR_CONFIGURATION_BOOLEAN) CHECK(data == 0 || data == 1);
    if (strcmp(name, key->name) != 0) return;
    CHECK_TEXT(public_key, key->public_key);
    CHECK_EQ(type, CLR_CONFIGURATION_INT64);
}

static void check_reported(const void *argument) {
    Key key = *(const Key *)argument;
    set_variable(key.variable, key.text);
    CHECK_EQ(reported_setting(key.name), key.value);
    EnumerateConfigurationValues(&key, check_description);
}

static void check_garbage_refused(const void *argument) {
    const Key *key = argument;
    set_variable(key->variable, "plenty");
    CHECK_NULL(ClrCurrentThread(), CLR_CONFIGURATION, key->variable);
    CHECK_CONTAINS(ClrLastErrorMessage(), "plenty");
    CHECK_NULL(FastAllocateString(1), CLR_CONFIGURATION, key->variable);
}

static void for_each_key(ProcessBody check) {
    for (int i = 0; i < COUNT_OF(keys); i++) {
        set_context("%s", keys[i].variable);
        CHECK_PASSES(check, &keys[i]);
    }
}

TEST(each_variable_is_reported) { for_each_key(check_reported); }

TEST(garbage_is_refused_by_name) { for_each_key(check_garbage_refused); }

TEST(defaults_are_the_values_in_use) {
    ClrThread *thread = start_exact_heap("");
    CHECK_EQ(reported_setting("LOHThreshold"), 85000);
    CHECK_EQ(reported_setting("HeapVerifyLevel"), 0);
    CHECK_EQ(reported_setting("GCStress"), 0);
    CHECK_EQ(reported_setting("GCRegionRange"), thread->heapSize);
    CHECK_GE(reported_setting("GCGen0MaxBudget"), 256 * KIB);
}

TEST(dotnet_variables_and_empty_ones_are_ignored) {
    set_variable("DOTNET_GCLOHThreshold", "20000");
    start_with("CLRHEAP_GCLOHThreshold", "");
    CHECK_EQ(reported_setting("LOHThreshold"), 85000);
}

TEST(code_beats_the_environment) {
    set_variable("CLRHEAP_GCLOHThreshold", "100000");
    start_exact_heap("GCLOHThreshold=200000");
    CHECK_EQ(reported_setting("LOHThreshold"), 200000);
}

TEST(a_started_heap_keeps_its_settings) {
    start_exact_heap("");
    set_variable("CLRHEAP_GCLOHThreshold", "100000");
    ClrHeapOptions options = {.size = sizeof options};
    CHECK_STATUS(ClrConfigureDefaultHeap(&options), CLR_INVALID_OPERATION, "started");
    CHECK_EQ(reported_setting("LOHThreshold"), 85000);
}

static void check_threshold(ClrThread *thread, int32_t threshold) {
    CHECK_EQ(reported_setting("LOHThreshold"), threshold);
    ClrObject *below = new_bytes(thread, threshold - ARRAY_BASE_BYTES - 1, 1, false);
    CHECK_EQ(ClrGetGeneration(thread, below), 0);
    CHECK_TEXT(heap_of_only_object(thread, below), "soh");
    ClrObject *at = new_bytes(thread, threshold - ARRAY_BASE_BYTES, 1, false);
    CHECK_EQ(ClrGetGeneration(thread, at), 2);
    CHECK_TEXT(heap_of_only_object(thread, at), "loh");
}

TEST(the_large_object_threshold_moves) {
    check_threshold(start_with("CLRHEAP_GCLOHThreshold", "120000"), 120000);
}

TEST(a_threshold_out_of_range_reports_the_one_in_use) {
    check_threshold(start_with("CLRHEAP_GCLOHThreshold", "1000"), 85000);
}

TEST(gen0size_sets_the_first_budget) {
    ClrThread *thread = start_with("CLRHEAP_GCgen0size", "4194304");
    while (ClrCollectionCount(thread, 0) == 0) churn(thread, KIB);
    CHECK_GT(GetAllocatedBytesForCurrentThread(), 3 * MIB);
    CHECK_LT(GetAllocatedBytesForCurrentThread(), 5 * MIB);
}

TEST(the_maximum_budget_holds_when_everything_survives) {
    ClrThread *thread = start_with("CLRHEAP_GCGen0MaxBudget", "1048576");
    new_list(thread, 32 * MIB / NODE_BYTES);
    CHECK_GE(ClrCollectionCount(thread, 0), 30);
}

/* Fills the heap with live nodes until it refuses, then drops them and fills it again. */
static void check_capacity(ClrThread *thread, int64_t capacity) {
    int64_t resident_before = resident_bytes();
    Node *list = NULL;
    ClrPushRoot(thread, &list);
    for (int round = 0; round < 2; round++) {
        int64_t count = 0;
        list = NULL;
        for (Node *node; (node = CLR_NEW(thread, node_type, Node)); list = node) {
            node->next = list;
            node->id = count++;
            CHECK_LE(count * NODE_BYTES, capacity);
        }
        CHECK_EQ(ClrLastError(), CLR_OUT_OF_MEMORY);
        CHECK_GT(count * NODE_BYTES, capacity * 3 / 4);
        for (const Node *node = list; node; node = node->next) CHECK_NODE(node, --count);
        CHECK_EQ(count, 0);
    }
    CHECK_LT(peak_resident_bytes() - resident_before, capacity + capacity / 4);
}

TEST(the_hard_limit_bounds_the_heap) {
    check_capacity(start_with("CLRHEAP_GCHeapHardLimit", "33554432"), 32 * MIB);
}

TEST(the_region_range_bounds_the_heap) {
    ClrThread *thread = start_with("CLRHEAP_GCRegionRange", "67108864");
    CHECK_EQ(thread->heapSize, 64 * MIB);
    check_capacity(thread, 64 * MIB);
}

TEST(garbage_never_reaches_the_hard_limit) {
    ClrThread *thread = start_with("CLRHEAP_GCHeapHardLimit", "33554432");
    Node *list = new_list(thread, 8 * MIB / NODE_BYTES);
    ClrPushRoot(thread, &list);
    for (int i = 0; i < 20; i++) {
        new_bytes(thread, 10 * MIB, 1, i % 2);
        new_list(thread, 4 * MIB / NODE_BYTES);
    }
    CHECK_LIST(list, 8 * MIB / NODE_BYTES);
}
