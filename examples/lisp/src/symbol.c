/* The symbol table lies in memory from malloc and is no root. After each collection the heap calls
 * sweepSymbols, which drops the dead and follows the moved. */
#include "symbol.h"

#include <stdlib.h>

#include "table.h"
#include "text.h"

enum { FIRST_BUCKET_COUNT = 64 };

typedef struct Link {
    struct Link *next;
    Value symbol;
    size_t hash;
} Link;

static Link **buckets;
static size_t bucketCount, linkCount;

/* The symbols that have a global variable. A program can name these again, so they must not die. */
static Value defined = NIL;

static void sweepSymbols(void *context, int32_t generation, ClrSweep *sweep) {
    (void)context, (void)generation;
    for (size_t i = 0; i < bucketCount; i++) {
        for (Link **place = &buckets[i], *link; (link = *place);) {
            link->symbol = ClrSurvivorOf(sweep, link->symbol);
            if (link->symbol) {
                place = &link->next;
            } else {
                *place = link->next;
                free(link);
                linkCount--;
            }
        }
    }
}

static void addLink(Link *link) {
    link->next = buckets[link->hash % bucketCount];
    buckets[link->hash % bucketCount] = link;
}

static void resizeBuckets(size_t count) {
    Link **old = buckets, **fresh = calloc(count, sizeof *fresh);
    if (!fresh) fail("no memory for the symbol table");
    size_t oldCount = bucketCount;
    buckets = fresh;
    bucketCount = count;
    for (size_t i = 0; i < oldCount; i++) {
        for (Link *link = old[i], *next; link; link = next) {
            next = link->next;
            addLink(link);
        }
    }
    free(old);
}

void startSymbols(void) {
    resizeBuckets(FIRST_BUCKET_COUNT);
    checkStatus(ClrSetHooks(thread, &(ClrHooks){.size = sizeof(ClrHooks), .sweepWeakTables = sweepSymbols}));
    /* The stack scan does not see globals, so this is needed in both root modes. */
    ClrRootRange root = {
        .size = sizeof root, .variables = &defined, .slots = {.count = 1, .kind = CLR_SLOT_VALUE}};
    checkStatus(ClrAddRootRange(thread, &root));
}

Value intern(Value name) {
    size_t hash = hashKey(name);
    for (const Link *link = buckets[hash % bucketCount]; link; link = link->next)
        if (link->hash == hash && sameString(asSymbol(link->symbol)->name, name)) return link->symbol;
    ROOT(name);
    /* The symbol comes before its link, because allocating it may sweep the table. */
    Value symbol = newObject(KIND_SYMBOL, sizeof(Symbol));
    asSymbol(symbol)->name = name;
    if (linkCount == bucketCount) resizeBuckets(2 * bucketCount);
    Link *link = malloc(sizeof *link);
    if (!link) fail("no memory for the symbol table");
    *link = (Link){.symbol = symbol, .hash = hash};
    addLink(link);
    linkCount++;
    return symbol;
}

void setGlobal(Value symbol, Value value) {
    ROOT(symbol);
    ROOT(value);
    if (asSymbol(symbol)->global == ABSENT) defined = cons(symbol, defined);
    STORE(asSymbol(symbol)->global, value);
}

void defineGlobal(const char *name, Value value) {
    ROOT(value);
    Value symbol = intern(stringFromUtf8(name));
    setGlobal(symbol, value);
}

size_t symbolCount(void) { return linkCount; }

bool isSymbolNamed(Value value, const char *name) {
    return kindOf(value) == KIND_SYMBOL && stringSpells(asSymbol(value)->name, name);
}
