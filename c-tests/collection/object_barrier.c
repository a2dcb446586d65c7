/* ClrObjectBarrier, whose inline code skips the library for a small object with dirty cards. */
#include "clrheap.h"

static int slow_calls;
#define ClrObjectBarrierSlow(thread, object) (slow_calls++, ClrObjectBarrierSlow(thread, object))

#include "cycles.h"

enum { CARD_BYTES = 256, CARD_WORDS = CARD_BYTES / WORD_BYTES };

typedef struct Record {
    ClrObjectHead head;
    Node *fields[];
} Record;

static const ClrType *define_record(uint32_t count) {
    ClrSlots fields = {.offset = sizeof(Record), .count = count};
    return define_type((ClrTypeDescriptor){.name = "Record",
                                           .instanceSize = sizeof(Record) + WORD_BYTES * count,
                                           .fields = &fields,
                                           .fieldCount = 1});
}

static uintptr_t card_of(const void *address) { return (uintptr_t)address / CARD_BYTES; }

static bool takes_slow_path(ClrThread *thread, void *object) {
    int before = slow_calls;
    ClrObjectBarrier(thread, object);
    return slow_calls != before;
}

TEST(only_the_first_barrier_for_a_small_old_object_calls_the_library) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *node = new_node(thread, 0);
    ClrPushRoot(thread, &node);
    CHECK(!takes_slow_path(thread, node));
    CHECK(!takes_slow_path(thread, NULL));
    for (int round = 0; round < 2; round++) {
        make_old(thread);
        CHECK(takes_slow_path(thread, node));
        CHECK(!takes_slow_path(thread, node));
    }
}

/* Some of the slots get a barrier, and then one in a clean card is written without. */
static void check_bare_store(ClrThread *thread, void *object, Node **bare, Node **first, Node **second) {
    collect(thread, 1);
    collect(thread, 1);
    Node *neighbour = new_node(thread, 1);
    CLR_STORE(thread, *first, neighbour);
    CLR_STORE(thread, *second, neighbour);
    Node *before = *bare = new_node(thread, 2);
    ClrObjectBarrier(thread, object);
    collect(thread, 0);
    CHECK_MOVED(*bare, before, 2);
    *bare = *first = *second = NULL;
}

TEST(one_dirty_card_does_not_stand_for_the_other_of_an_object) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    /* Their sizes are odd numbers of words, so the row has one at each offset in a card. */
    const uint32_t counts[] = {3, CARD_WORDS - 3};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        const ClrType *type = define_record(counts[i]);
        Record *records[CARD_WORDS];
        for (int k = 0; k < COUNT_OF(records); k++) {
            records[k] = (Record *)ClrNewObject(thread, type);
            new_handle(thread, records[k], CLR_HANDLE_PINNED);
        }
        make_old(thread);
        int split = 0;
        for (int k = 0; k < COUNT_OF(records); k++) {
            Node **first = records[k]->fields, **last = first + counts[i] - 1;
            if (card_of(first) == card_of(last)) continue;
            split++;
            check_bare_store(thread, records[k], last, first, first);
            check_bare_store(thread, records[k], first, last, last);
        }
        CHECK_EQ(split, counts[i] - 1);
    }
}

TEST(the_ends_of_a_bigger_object_or_an_array_do_not_stand_for_the_rest) {
    enum { COUNT = 5 * CARD_WORDS / 2 };
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Record *record = (Record *)ClrNewObject(thread, define_record(COUNT));
    new_handle(thread, record, CLR_HANDLE_PINNED);
    NodeArray *array = new_nodes(thread, COUNT, false);
    new_handle(thread, array, CLR_HANDLE_PINNED);
    make_old(thread);
    check_bare_store(thread, record, &record->fields[COUNT / 2], &record->fields[0],
                     &record->fields[COUNT - 1]);
    check_bare_store(thread, array, &array->items[COUNT / 2], &array->items[0], &array->items[COUNT - 1]);
}

TEST(dirty_cards_do_not_stand_for_the_write_watch_of_a_cycle) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Node *holder = new_node(thread, 0);
    ClrPushRoot(thread, &holder);
    CLR_STORE(thread, holder->next, new_list(thread, 100));
    make_old(thread);
    ClrHandle *weak = new_handle(thread, holder->next, CLR_HANDLE_WEAK);
    holder->next = NULL;
    start_cycle_and_mark(thread);
    CLR_STORE(thread, holder->other, new_node(thread, 1));
    CLR_STORE(thread, holder->next, holder->other);
    holder->next = target_of(thread, weak);
    CHECK(takes_slow_path(thread, holder));
    CHECK(takes_slow_path(thread, holder));
    finish_cycle(thread);
    CHECK_LIST(target_of(thread, weak), 100);
}
