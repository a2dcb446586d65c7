/* "Weak tables" in docs/embedding.md. */
#include "check.h"

static ClrThread *thread;

enum { NIL = 0, DEAD_KEY = 1, OBJECT = 0x40, STRING = 0x41, TABLE = 0x42 };

typedef struct {
    ClrObject *key, *value;
    uint8_t keyTag, valueTag;
} Entry;

#define TAGGED(slot)                                                                                         \
    .offset = offsetof(Entry, slot), .count = 1,                                                             \
    .tagOffset = offsetof(Entry, slot##Tag) - offsetof(Entry, slot), .tagMask = OBJECT, .tagBits = OBJECT

static const ClrType *defineEntries(uint32_t keys, uint32_t values) {
    ClrSlots slots[] = {
        {TAGGED(key), .kind = keys + CLR_SLOT_TAG_TOMBSTONE + CLR_SLOT_KEY, .tombstone = DEAD_KEY},
        {TAGGED(value), .kind = values + CLR_SLOT_TAG_TOMBSTONE, .tombstone = NIL},
    };
    return defineArray("Entry[]", sizeof(Entry), slots, 2);
}

static void checkModes(void) {
    const ClrType *strong = defineEntries(0, 0);
    const ClrType *weakKeys = defineEntries(CLR_SLOT_WEAK_LONG + CLR_SLOT_KEEPS(0xFF, STRING), 0);

    ClrObject *table = ClrNewArray(thread, strong, 2);
    ClrPushRoot(thread, &table);
    for (int i = 0; i < 2; i++) {
        ClrObject *key = ClrNewString(thread, 1);
        ((Entry *)ClrElements(table))[i] = (Entry){key, key, i == 0 ? TABLE : STRING, TABLE};
        ClrObjectBarrier(thread, table);
    }
    collectAll(thread);
    CHECK(((Entry *)ClrElements(table))->key);
    CHECK(ClrChangeType(thread, table, weakKeys) == CLR_OK);
    collectAll(thread);
    const Entry *entries = ClrElements(table);
    CHECK(!entries[0].key && entries[0].keyTag == DEAD_KEY && entries[0].valueTag == NIL);
    CHECK(entries[1].key && entries[1].value == entries[1].key);
    ClrPopRoots(thread, 1);
}

static uint32_t hashOf(ClrObject *string) { return (uint32_t)ClrLength(string) * 2654435761u >> 8; }

static bool areEqual(ClrObject *one, ClrObject *other) { return ClrLength(one) == ClrLength(other); }

#define GONE ((ClrObject *)1)

static const ClrSlots internedSlot = {.count = 1, .kind = CLR_SLOT_WEAK_LONG, .tombstone = 1};
static ClrObject *interned; /* a root, to an array of those slots */
static int32_t taken;       /* the slots that are not NULL */

static ClrObject **slotFor(ClrObject *table, ClrObject *string) {
    ClrObject **slots = ClrElements(table), **vacant = NULL;
    for (uint32_t i = hashOf(string);; i++) {
        ClrObject **slot = &slots[i & (uint32_t)(ClrLength(table) - 1)];
        if (!*slot) return vacant ? vacant : slot;
        if (*slot != GONE && areEqual(*slot, string)) return slot;
        if (*slot == GONE && !vacant) vacant = slot;
    }
}

/* Copies the living into a table that they fill a quarter of, at most. */
static void rebuild(void) {
    int32_t living = 0, length = 16;
    for (int32_t i = 0; i < ClrLength(interned); i++)
        living += ((ClrObject **)ClrElements(interned))[i] > GONE;
    while (length < 4 * living) length *= 2;
    ClrObject *table = ClrNewArray(thread, ClrTypeOf(interned), length), **old = ClrElements(interned);
    CHECK(table);
    for (int32_t i = 0; i < ClrLength(interned); i++)
        if (old[i] > GONE) *slotFor(table, old[i]) = old[i];
    interned = table;
    taken = living;
}

static ClrObject *intern(ClrObject *string) {
    ClrObject **slot = slotFor(interned, string);
    if (*slot > GONE) return *slot;
    taken += !*slot;
    CLR_STORE(thread, *slot, string);
    ClrPushRoot(thread, &string);
    if (taken > ClrLength(interned) / 2) rebuild();
    ClrPopRoots(thread, 1);
    return string;
}

static void checkInterning(void) {
    CHECK(ClrAddRoots(thread, &interned, 1) == CLR_OK);
    interned = ClrNewArray(thread, defineArray("interned", sizeof(void *), &internedSlot, 1), 16);
    ClrObject *kept = intern(ClrNewString(thread, 0));
    ClrPushRoot(thread, &kept);
    for (int i = 1; i < 500; i++) {
        intern(ClrNewString(thread, i));
        if (i % 8 == 0) CHECK(ClrCollect(thread, 1, CLR_COLLECT_BLOCKING) == CLR_OK);
    }
    ClrObject *again = intern(ClrNewString(thread, 0));
    CHECK(again == kept && ClrLength(interned) <= 64);
}

int main(void) {
    thread = startWithExactRoots();
    checkModes();
    checkInterning();
    return 0;
}
