/* Paths and variables in Unicode, and who may read the library's files. */
#include "win32.h"

#include <aclapi.h>

#include "files.h"

/* No code page has all of these. */
#define NAME "ж堆é😀"
#define WIDE_NAME L"ж堆é😀"

static bool exists(const wchar_t *path) { return GetFileAttributesW(path) != INVALID_FILE_ATTRIBUTES; }

TEST(a_path_in_a_call_is_utf8) {
    enter_scratch_folder();
    CHECK_OK(ClrWriteSnapshot(start_exact_heap(""), NAME ".heapsnapshot"));
    CHECK(exists(WIDE_NAME L".heapsnapshot"));
}

TEST(one_that_is_not_is_refused) {
    CHECK_STATUS(ClrWriteSnapshot(start_exact_heap(""), "caf\xE9"), CLR_ARGUMENT, "path");
}

TEST(a_variable_is_read_in_unicode_and_in_any_letter_case) {
    enter_scratch_folder();
    CHECK(SetEnvironmentVariableW(L"clrheap_GCLOG", WIDE_NAME L".log"));
    ClrThread *thread = start_exact_heap("");
    collect(thread, 2);
    CHECK(exists(WIDE_NAME L".log"));
    ClrConfigurationType type;
    int64_t text;
    CHECK_OK(ClrGetConfigurationValue(thread, "GCLog", &type, &text));
    CHECK_TEXT((const char *)text, NAME ".log");
}

TEST(so_is_the_name_of_a_file_of_settings) {
    enter_scratch_folder();
    FILE *file = _wfopen(WIDE_NAME L".json", L"w");
    CHECK(file && fputs("{\"configProperties\": {\"System.GC.HeapHardLimit\": 33554432}}", file) >= 0);
    CHECK_EQ(fclose(file), 0);
    CHECK(SetEnvironmentVariableW(L"CLRHEAP_CONFIG", WIDE_NAME L".json"));
    start_exact_heap("");
    CHECK_EQ(reported_setting("GCHeapHardLimit"), 32 * MIB);
}

TEST(a_tilde_is_the_users_profile) {
    enter_scratch_folder();
    CHECK(CreateDirectoryW(WIDE_NAME, NULL) && SetEnvironmentVariableW(L"USERPROFILE", WIDE_NAME));
    collect(start_exact_heap("GCLog=~\\gc.log"), 2);
    CHECK(exists(WIDE_NAME L"\\gc.log"));
}

TEST(others_can_read_a_log_and_a_timeline_meanwhile) {
    enter_scratch_folder();
    collect(start_exact_heap("GCLog=gc.log GCTimeline=gc.json"), 2);
    CHECK_CONTAINS(read_file("gc.log"), "gen 2");
    CHECK_CONTAINS(read_file("gc.json"), "\"ph\"");
}

TEST(but_another_heap_cannot_write_the_timeline) {
    enter_scratch_folder();
    start_exact_heap("GCTimeline=gc.json");
    ClrThread *other = ClrAttachThread(ClrCreateHeap(NULL));
    CHECK_STATUS(ClrSetDiagnostic(other, "GCTimeline", "gc.json"), CLR_IO, "another heap is writing it");
}

TEST(the_null_device_takes_any_of_them) {
    ClrThread *thread = start_exact_heap("");
    CHECK_OK(ClrSetDiagnostic(thread, "GCTimeline", "NUL"));
    CHECK_OK(ClrWriteSnapshot(thread, "NUL"));
}

TEST(only_its_owner_has_rights_to_a_snapshot) {
    enter_scratch_folder();
    CHECK_OK(ClrWriteSnapshot(start_exact_heap(""), "heap"));
    uint64_t user[16];
    DWORD size;
    CHECK(GetTokenInformation((HANDLE)-4, TokenUser, user, sizeof user, &size));
    TOKEN_USER token;
    memcpy(&token, user, sizeof token);
    ACL *list;
    PSECURITY_DESCRIPTOR descriptor;
    CHECK_EQ(GetNamedSecurityInfoW(L"heap", SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL, &list,
                                   NULL, &descriptor),
             ERROR_SUCCESS);
    CHECK(list && list->AceCount != 0);
    for (DWORD i = 0; i < list->AceCount; i++) {
        void *entry;
        CHECK(GetAce(list, i, &entry));
        PSID holder = &((ACCESS_ALLOWED_ACE *)entry)->SidStart;
        /* Wine makes the list up from a file's mode, and adds the system to it. */
        CHECK(EqualSid(holder, token.User.Sid) || IsWellKnownSid(holder, WinLocalSystemSid));
    }
    CHECK_CONTAINS(read_file("heap"), "snapshot");
}
