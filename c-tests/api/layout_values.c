/* A JIT gets at run time the offsets and constants that the header has. */
#include "fixtures.h"

#define CHECK_FIELD(Struct, field) CHECK_EQ(ClrGetLayoutValue(#Struct "." #field), offsetof(Struct, field))
#define CHECK_CONSTANT(name) CHECK_EQ(ClrGetLayoutValue(#name), name)

TEST(the_values_are_those_of_the_header) {
    CHECK_CONSTANT(CLR_ABI_VERSION);
    CHECK_CONSTANT(CLR_INLINE_SLACK);
    CHECK_CONSTANT(CLR_REGION_SHIFT);
    CHECK_CONSTANT(CLR_CARD_SHIFT);
    CHECK_CONSTANT(CLR_WATCH_SHIFT);
    CHECK_CONSTANT(CLR_BUNDLE_SHIFT);
    CHECK_CONSTANT(CLR_TYPE_NEEDS_ZEROING);
    CHECK_FIELD(ClrType, flags);
    CHECK_FIELD(ClrType, baseSize);
    CHECK_FIELD(ClrType, objectSize);
    CHECK_FIELD(ClrType, arrayBaseSize);
    CHECK_FIELD(ClrType, hostWord);
    CHECK_FIELD(ClrThread, fastLimit);
    CHECK_FIELD(ClrThread, allocPointer);
    CHECK_FIELD(ClrThread, allocLimit);
    CHECK_FIELD(ClrThread, smallBytes);
    CHECK_FIELD(ClrThread, otherBytes);
    CHECK_FIELD(ClrThread, heapBase);
    CHECK_FIELD(ClrThread, heapSize);
    CHECK_FIELD(ClrThread, addressMask);
    CHECK_FIELD(ClrThread, generations);
    CHECK_FIELD(ClrThread, cards);
    CHECK_FIELD(ClrThread, bundles);
    CHECK_FIELD(ClrThread, writeWatch);
    CHECK_FIELD(ClrThread, roots);
    CHECK_FIELD(ClrThread, rootCount);
    CHECK_FIELD(ClrThread, rootCapacity);
    CHECK_FIELD(ClrThread, stringType);
    CHECK_FIELD(ClrThread, pollRequested);
}

TEST(an_unknown_name_is_refused) {
    CHECK_FAILS(ClrGetLayoutValue("ClrThread.reserved"), -1, CLR_ARGUMENT, "ClrThread.reserved");
    CHECK_FAILS(ClrGetLayoutValue(NULL), -1, CLR_ARGUMENT_NULL, "name");
}
