/* The limits of a job object, and the process's affinity. */
#include "filling.h"
#include "win32.h"

static JOBOBJECTINFOCLASS stated_class;
static const void *stated;

static BOOL WINAPI answer_as_stated(HANDLE job, JOBOBJECTINFOCLASS class, void *answer, DWORD size,
                                    DWORD *length) {
    if (job || class != stated_class) return QueryInformationJobObject(job, class, answer, size, length);
    memcpy(answer, stated, size);
    return TRUE;
}

static void answer_for_the_system(void) {
    HMODULE library = GetModuleHandleW(L"clrheap.dll");
    void *real = (void *)GetProcAddress(GetModuleHandleW(L"kernel32.dll"), "QueryInformationJobObject");
    IMAGE_NT_HEADERS *headers = (void *)((char *)library + ((IMAGE_DOS_HEADER *)library)->e_lfanew);
    IMAGE_DATA_DIRECTORY table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT];
    void **imports = (void **)((char *)library + table.VirtualAddress);
    DWORD before;
    CHECK(VirtualProtect(imports, table.Size, PAGE_READWRITE, &before));
    for (size_t i = 0; i < table.Size / sizeof *imports; i++)
        if (imports[i] == real) imports[i] = (void *)answer_as_stated;
}

/* Puts the process in a job with these limits, whose first word at `flags` says which are set. Wine forgets
 * them, and there the library is given the answer that Windows documents. */
static void enter_job(JOBOBJECTINFOCLASS class, void *limits, DWORD size, size_t flags) {
    static HANDLE job;
    if (!job) {
        job = CreateJobObjectW(NULL, NULL);
        CHECK(job && AssignProcessToJobObject(job, GetCurrentProcess()));
    }
    uint64_t answer[32] = {0};
    if (SetInformationJobObject(job, class, limits, size) &&
        QueryInformationJobObject(NULL, class, answer, size, NULL) &&
        memcmp((char *)answer + flags, (char *)limits + flags, sizeof(DWORD)) == 0)
        return;
    stated_class = class, stated = limits;
    answer_for_the_system();
}

static void limit_memory(int64_t of_process, int64_t of_job) {
    static JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits;
    limits.BasicLimitInformation.LimitFlags =
        (of_process ? JOB_OBJECT_LIMIT_PROCESS_MEMORY : 0) | (of_job ? JOB_OBJECT_LIMIT_JOB_MEMORY : 0);
    limits.ProcessMemoryLimit = (size_t)of_process;
    limits.JobMemoryLimit = (size_t)of_job;
    enter_job(JobObjectExtendedLimitInformation, &limits, sizeof limits,
              offsetof(JOBOBJECT_BASIC_LIMIT_INFORMATION, LimitFlags));
}

static void check_hard_limit(int64_t container) {
    start_exact_heap("");
    CHECK_EQ(reported_setting("GCHeapHardLimit"), container / 4 * 3);
}

TEST(a_limit_on_the_process_gives_the_heap_three_quarters) {
    limit_memory(256 * MIB, 0);
    check_hard_limit(256 * MIB);
}

TEST(so_does_one_on_the_job) {
    limit_memory(0, 512 * MIB);
    check_hard_limit(512 * MIB);
}

TEST(of_both_the_lower_counts) {
    limit_memory(512 * MIB, 384 * MIB);
    check_hard_limit(384 * MIB);
}

TEST(a_limit_above_the_machines_memory_is_none) {
    limit_memory(1024 * 1024 * GIB / 64, 0);
    check_hard_limit(0);
}

TEST(a_refresh_follows_the_limit) {
    limit_memory(512 * MIB, 0);
    ClrThread *thread = start_exact_heap("");
    limit_memory(256 * MIB, 0);
    CHECK_OK(ClrRefreshMemoryLimit(thread, NULL));
    CHECK_EQ(reported_setting("GCHeapHardLimit"), 192 * MIB);
}

TEST(the_load_is_the_processs_part_of_the_limit) {
    limit_memory(256 * MIB, 0);
    ClrThread *thread = start_exact_heap("");
    ClrObject *kept = new_bytes(thread, 64 * MIB, 1, false);
    ClrPushRoot(thread, &kept);
    collect(thread, 2);
    CHECK_GE(last_collection(thread).memoryLoadBytes, 64 * MIB);
    CHECK_LT(last_collection(thread).memoryLoadBytes, 128 * MIB);
}

TEST(a_full_heap_refuses_before_the_job_does) {
    limit_memory(128 * MIB, 0);
    ClrThread *thread = start_exact_heap("");
    int count = 0;
    for (ClrObject *array; (array = ClrAllocateArray(thread, bytes_type, MIB, false)); count++)
        CHECK(ClrCreateHandle(thread, array, CLR_HANDLE_STRONG));
    CHECK_EQ(ClrLastError(), CLR_OUT_OF_MEMORY);
    CHECK(count >= 80 && count < 96);
}

/* The record of JobObjectCpuRateControlInformation, which MinGW's headers have only in part. */
typedef struct Rate {
    DWORD flags, rate;
} Rate;
enum { RATE_ENABLED = 1, WEIGHT = 2, HARD_CAP = 4, MIN_AND_MAX = 16 };

static int64_t threads_under(Rate rate) {
    static Rate kept;
    if (GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) < 2) SKIP("the machine has one CPU");
    kept = rate;
    enter_job(JobObjectCpuRateControlInformation, &kept, sizeof kept, 0);
    start_exact_heap("GCHeapCount=2");
    return reported_setting("HeapCount");
}

static DWORD rate_of_one_cpu(void) { return 10000 / GetActiveProcessorCount(ALL_PROCESSOR_GROUPS); }

TEST(a_hard_cap_on_the_cpu_rate_limits_the_threads) {
    CHECK_EQ(threads_under((Rate){RATE_ENABLED | HARD_CAP, rate_of_one_cpu()}), 1);
}

TEST(so_does_a_highest_rate) {
    CHECK_EQ(threads_under((Rate){RATE_ENABLED | MIN_AND_MAX, 1 | rate_of_one_cpu() << 16}), 1);
}

TEST(a_part_of_a_cpu_counts_as_one) {
    CHECK_EQ(threads_under((Rate){RATE_ENABLED | HARD_CAP, rate_of_one_cpu() + 10}), 2);
}

TEST(a_weight_is_no_limit) { CHECK_EQ(threads_under((Rate){RATE_ENABLED | WEIGHT, 1}), 2); }

TEST(the_affinity_of_the_process_limits_the_threads) {
    DWORD_PTR own, all;
    CHECK(GetProcessAffinityMask(GetCurrentProcess(), &own, &all));
    CHECK(SetProcessAffinityMask(GetCurrentProcess(), own & -own));
    start_exact_heap("GCHeapCount=2");
    CHECK_EQ(reported_setting("HeapCount"), 1);
}
