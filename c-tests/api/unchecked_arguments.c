/* Calls that look valid, but would read or write the wrong memory, are refused. */
#include "fixtures.h"

TEST(a_string_is_not_read_in_native_mode) {
    ClrThread *thread = start_conservative_heap("");
    ClrObject *string = new_text(thread, "hi");
    char text[8];
    CHECK_OK(ClrEnterNative(thread));
    CHECK_FAILS(ClrStringToUtf8(string, text, sizeof text), -1, CLR_INVALID_OPERATION, "native mode");
    CHECK_OK(ClrLeaveNative(thread));
    CHECK_STRING(string, "hi");
}

TEST(the_type_of_strings_is_no_array_type) {
    ClrThread *thread = start_conservative_heap("");
    /* Opens the inline path. */
    new_node(thread, 1);
    CHECK_NULL(ClrNewArray(thread, ClrStringType(), 3), CLR_ARGUMENT, "String");
}

TEST(a_negative_count_of_roots_is_refused) {
    ClrThread *thread = start_conservative_heap("");
    Node *roots[4] = {0};
    CHECK_STATUS(ClrAddRoots(thread, roots, (size_t)-1), CLR_ARGUMENT_OUT_OF_RANGE, "variables");
    collect(thread, 0);
}
