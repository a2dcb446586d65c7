/* Open addressing with linear probing, in an array of structs whose length is a power of two. An entry that
 * the heap has cleared keeps its place and its hash, and matches no key, until the table is next rebuilt. */
#include "table.h"

#include "text.h"

enum { FIRST_CAPACITY = 8, LARGEST_CAPACITY = 1 << 30 };

static size_t mix(uint64_t bits) {
    bits = (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15u;
    return (size_t)(bits ^ (bits >> 32));
}

static size_t hashString(Value string) {
    uint64_t hash = 0xCBF29CE484222325u; /* FNV-1a */
    for (int32_t i = 0; i < lengthOf(string); i++) hash = (hash ^ charsOf(string)[i]) * 0x100000001B3u;
    return mix(hash);
}

size_t hashKey(Value key) {
    switch (kindOf(key)) {
    case KIND_STRING: return hashString(key);
    case KIND_INTEGER: return mix((uint64_t)integerOf(key));
    case KIND_CONSTANT: return mix((uintptr_t)key);
    default: return mix((uint64_t)ClrGetIdentityHash(thread, key)); /* its address would change */
    }
}

bool sameKey(Value a, Value b) {
    if (a == b) return true;
    if (kindOf(a) != kindOf(b)) return false;
    if (kindOf(a) == KIND_INTEGER) return integerOf(a) == integerOf(b);
    return kindOf(a) == KIND_STRING && sameString(a, b);
}

/* The entry that holds `key`, or the free one where it belongs. Stale after a collection. */
static Entry *findEntry(Value entries, Value key, size_t hash) {
    size_t mask = (size_t)lengthOf(entries) - 1;
    for (size_t i = hash;; i++) {
        Entry *entry = &asEntries(entries)->items[i & mask];
        if (entry->key == ABSENT || (entry->hash == hash && sameKey(entry->key, key))) return entry;
    }
}

/* A struct assignment would miss the barrier. */
static void storeEntry(Entry *place, Entry entry) {
    STORE(place->key, entry.key);
    STORE(place->value, entry.value);
    place->hash = entry.hash;
}

Value newTable(bool weak) {
    Value table = newObject(KIND_TABLE, sizeof(Table));
    ROOT(table);
    STORE(asTable(table)->entries, newArray(weak ? KIND_WEAK_ENTRIES : KIND_ENTRIES, FIRST_CAPACITY));
    return table;
}

int32_t tableCount(Value table) {
    Value entries = asTable(table)->entries;
    if (kindOf(entries) == KIND_ENTRIES) return asTable(table)->used;
    int32_t count = 0;
    for (int32_t i = 0; i < lengthOf(entries); i++) count += isLive(&asEntries(entries)->items[i]);
    return count;
}

/* Makes room, and drops cleared entries. It allocates first, so the table is whole if memory runs out. */
static void rebuild(Value table) {
    ROOT(table);
    int32_t count = tableCount(table), capacity = FIRST_CAPACITY;
    for (; count > capacity / 8 * 3; capacity *= 2)
        if (capacity == LARGEST_CAPACITY) fail("a table holds at most %d keys", count);
    Value fresh = newArray(kindOf(asTable(table)->entries), capacity);
    Value old = asTable(table)->entries;
    asTable(table)->used = 0; /* that allocation may have cleared more */
    for (int32_t i = 0; i < lengthOf(old); i++) {
        const Entry *entry = &asEntries(old)->items[i];
        if (!isLive(entry)) continue;
        storeEntry(findEntry(fresh, entry->key, entry->hash), *entry);
        asTable(table)->used++;
    }
    STORE(asTable(table)->entries, fresh);
}

void tableSet(Value table, Value key, Value value) {
    size_t hash = hashKey(key);
    Entry *entry = findEntry(asTable(table)->entries, key, hash);
    if (entry->key != ABSENT) {
        STORE(entry->value, value);
        return;
    }
    if (asTable(table)->used >= lengthOf(asTable(table)->entries) / 4 * 3) {
        ROOT(table);
        ROOT(key);
        ROOT(value);
        rebuild(table);
        entry = findEntry(asTable(table)->entries, key, hash);
    }
    storeEntry(entry, (Entry){key, value, hash});
    asTable(table)->used++;
}

Value tableGet(Value table, Value key) {
    return findEntry(asTable(table)->entries, key, hashKey(key))->value;
}

void tableRemove(Value table, Value key) {
    Value entries = asTable(table)->entries;
    Entry *items = asEntries(entries)->items;
    size_t mask = (size_t)lengthOf(entries) - 1;
    size_t hole = (size_t)(findEntry(entries, key, hashKey(key)) - items);
    if (items[hole].key == ABSENT) return;
    /* An entry that probed past the hole moves back into it, or a search would stop short of it. */
    for (size_t i = (hole + 1) & mask; items[i].key != ABSENT; i = (i + 1) & mask) {
        if (((i - items[i].hash) & mask) < ((i - hole) & mask)) continue;
        storeEntry(&items[hole], items[i]);
        hole = i;
    }
    storeEntry(&items[hole], (Entry){ABSENT, ABSENT, 0});
    asTable(table)->used--;
}
