/* The keys that .NET reports, the order of the sources, and reading one value. */
#include <stdio.h>

#include "fixtures.h"
#include "table.h"

static char warnings[4096];

static void keep_warning(void *context, const char *message) {
    (void)context;
    size_t used = strlen(warnings);
    snprintf(warnings + used, sizeof warnings - used, "%s\n", message);
}

/* The path of a runtimeconfig.json that ends with the process. */
static const char *file_with(const char *properties) {
    static char paths[2][32];
    static int count;
    CHECK_LT(count, COUNT_OF(paths));
    if (count == 0) enter_scratch_folder();
    snprintf(paths[count], sizeof *paths, "%d.runtimeconfig.json", count);
    FILE *file = open_file(paths[count], "w");
    CHECK(file);
    fprintf(file, "{\"runtimeOptions\": {\"configProperties\": {%s}}}", properties);
    CHECK_EQ(fclose(file), 0);
    return paths[count++];
}

static int64_t setting(ClrThread *thread, const char *name) {
    int64_t data;
    CHECK_OK(ClrGetConfigurationValue(thread, name, NULL, &data));
    return data;
}

typedef struct Listing {
    const Table *row;
    int matches, public_keys;
} Listing;

static void compare_with_row(void *context, const char *name, const char *public_key,
                             ClrConfigurationType type, int64_t data) {
    static const char *const type_names[] = {"int64", "string", "bool"};
    Listing *listing = context;
    listing->public_keys += public_key != NULL;
    if (!cell_is(listing->row, "name", name)) return;
    listing->matches++;
    CHECK_TEXT(public_key, cell(listing->row, "public_key"));
    CHECK_TEXT(type_names[type], cell(listing->row, "type"));
    const char *spellings[] = {name, public_key, cell(listing->row, "private_key")};
    for (int i = 0; i < COUNT_OF(spellings); i++) {
        ClrConfigurationType single_type;
        int64_t single_data;
        CHECK_OK(ClrGetConfigurationValue(ClrCurrentThread(), spellings[i], &single_type, &single_data));
        CHECK_EQ(single_type, type);
        CHECK_EQ(single_data, data);
    }
}

TEST(every_key_of_dotnet_is_there_with_its_names_and_type) {
    Table table = open_table("configuration_keys.tsv");
    int rows = 0;
    for (; next_row(&table); rows++) {
        Listing listing = {.row = &table};
        EnumerateConfigurationValues(&listing, compare_with_row);
        CHECK_EQ(listing.matches, 1);
        CHECK_GE(listing.public_keys, 32);
    }
    CHECK_EQ(rows, 32);
}

/* Each source sets the threshold, and one key of its own. */
static ClrThread *start_with_three_sources(uint32_t flags) {
    const char *first = file_with("\"System.GC.LOHThreshold\": 100000, \"System.GC.RetainVM\": true");
    set_variable("CLRHEAP_CONFIG", file_with("\"System.GC.LOHThreshold\": 200000"));
    set_variable("CLRHEAP_GCConserveMemory", "4");
    ClrHeapOptions options = {.size = sizeof options, .flags = flags, .configFile = first};
    CHECK_OK(ClrConfigureDefaultHeap(&options));
    return ClrCurrentThread();
}

static void check_sources(uint32_t flags, int64_t threshold, bool retains, int64_t conserves) {
    ClrThread *thread = start_with_three_sources(flags);
    CHECK_EQ(setting(thread, "LOHThreshold"), threshold);
    CHECK_EQ(setting(thread, "RetainVM"), retains);
    CHECK_EQ(setting(thread, "GCConserveMem"), conserves);
    define_fixture_types();
    CHECK_EQ(generation_of(thread, new_bytes(thread, (int32_t)threshold - 100, 1, false)), 0);
    CHECK_EQ(generation_of(thread, new_bytes(thread, (int32_t)threshold, 1, false)), 2);
}

TEST(the_operators_file_goes_over_the_hosts) { check_sources(0, 200000, true, 4); }

TEST(variables_go_over_files) {
    set_variable("CLRHEAP_GCLOHThreshold", "300000");
    check_sources(0, 300000, true, 4);
}

TEST(a_variable_has_any_name_of_its_key) {
    ClrSetLogCallback(keep_warning, NULL);
    set_variable("CLRHEAP_ConcurrentGC", "0");
    set_variable("CLRHEAP_Gen0Size", "3M");
    set_variable("CLRHEAP_SYSTEM_GC_HIGHMEMORYPERCENT", "70");
    set_variable("CLRHEAP_System.GC.ConserveMemory", "5");
    CHECK_EQ(reported_setting("ConcurrentGC"), false);
    CHECK_EQ(reported_setting("Gen0Size"), 3 * MIB);
    CHECK_EQ(reported_setting("GCHighMemPercent"), 70);
    CHECK_EQ(reported_setting("GCConserveMem"), 5);
    CHECK_TEXT(warnings, "");
}

TEST(two_variables_for_one_key_stop_the_heap_until_they_agree) {
    set_variable("CLRHEAP_RetainVM", "1");
    set_variable("CLRHEAP_GCRetainVM", "0");
    CHECK_NULL(ClrCurrentThread(), CLR_CONFIGURATION, "CLRHEAP_GCRetainVM contradicts");
    set_variable("CLRHEAP_GCRetainVM", "true");
    CHECK_EQ(reported_setting("RetainVM"), true);
}

TEST(files_can_be_turned_off) { check_sources(CLR_HEAP_NO_CONFIG_FILE, 85000, false, 4); }

TEST(the_environment_can_be_turned_off) {
    set_variable("CLRHEAP_GCStress", "garbage");
    check_sources(CLR_HEAP_NO_ENVIRONMENT, 100000, true, 0);
}

TEST(a_bad_file_stops_the_heap_until_it_is_put_right) {
    set_variable("CLRHEAP_CONFIG", file_with("\"System.GC.HeapHardLimit\": \"lots\""));
    CHECK_NULL(ClrCurrentThread(), CLR_CONFIGURATION, "System.GC.HeapHardLimit=\"lots\" from line 1");
    set_variable("CLRHEAP_CONFIG", file_with("\"System.GC.HeapHardLimit\": \"64M\""));
    CHECK_EQ(reported_setting("GCHeapHardLimit"), 64 * MIB);
}

TEST(unknown_and_meaningless_keys_warn) {
    ClrSetLogCallback(keep_warning, NULL);
    set_variable("CLRHEAP_HeapHardLimt", "64M");
    CHECK_EQ(setting(start_exact_heap("GCRegionSize=4M"), "GCRegionSize"), 1 << CLR_REGION_SHIFT);
    CHECK_CONTAINS(warnings, "the nearest is CLRHEAP_GCHeapHardLimit\n");
    CHECK_CONTAINS(warnings, "GCRegionSize=\"4M\" from the host is ignored");
}

TEST(text_is_read_by_name) {
    ClrThread *thread = start_exact_heap("GCHeapAffinitizeRanges=0-1023");
    const char *ranges = (const char *)(intptr_t)setting(thread, "system.gc.heapaffinitizeranges");
    CHECK(ranges && *ranges);
    CHECK_EQ(strspn(ranges, "0123456789-,"), strlen(ranges));
    CHECK_EQ(setting(thread, "GCName"), 0);
}

TEST(reading_checks_its_arguments) {
    ClrThread *thread = start_exact_heap("");
    int64_t data = 7;
    CHECK_STATUS(ClrGetConfigurationValue(thread, "LOHTreshold", NULL, &data), CLR_ARGUMENT, "LOHThreshold");
    CHECK_STATUS(ClrGetConfigurationValue(NULL, "RetainVM", NULL, &data), CLR_ARGUMENT_NULL, "thread");
    CHECK_STATUS(ClrGetConfigurationValue(thread, NULL, NULL, &data), CLR_ARGUMENT_NULL, "name");
    CHECK_STATUS(ClrGetConfigurationValue(thread, "RetainVM", NULL, NULL), CLR_ARGUMENT_NULL, "data");
    CHECK_EQ(data, 7);
}
