/* By default, any word on a stack or in a register keeps the object that it points into alive and in place.
 * These cases hide every other copy of an address, so that only the word under test can do it. */
#include <pthread.h>
#include <semaphore.h>

#include "registers.h"

enum { FILL = 0x11, HEAD = sizeof(ClrArrayHead) };

static uintptr_t hide(const void *address) { return ~(uintptr_t)address; }
static void *reveal(uintptr_t hidden) { return (void *)~hidden; }

/* Wipes the dead frames below the caller. */
static NOINLINE UNSANITIZED void scrub_stack(void) {
    char frames[64 * KIB];
    erase_bytes(frames, sizeof frames);
}

/* An array under a strong handle, which shows whether it moves. */
typedef struct Watched {
    ClrHandle *handle;
    uintptr_t hidden;
} Watched;

static NOINLINE Watched watch_new_array(ClrThread *thread, int32_t length) {
    ClrObject *array = new_bytes(thread, length, FILL, false);
    Watched watched = {ClrCreateHandle(thread, array, CLR_HANDLE_STRONG), hide(array)};
    /* Leaves another object's address in the scratch registers, and at the allocation pointer. */
    churn(thread, KIB);
    return watched;
}

static NOINLINE bool has_moved(ClrThread *thread, const Watched *watched) {
    ClrObject *array = ClrGetHandleTarget(thread, watched->handle);
    CHECK_BYTES(ClrElements(array), FILL, (size_t)ClrLength(array));
    return hide(array) != watched->hidden;
}

static NOINLINE void point_into(char *volatile *word, uintptr_t hidden, ptrdiff_t offset) {
    *word = reveal(hidden - (uintptr_t)offset);
}

TEST(a_program_with_no_set_up_is_correct) {
    const ClrType *ints = ClrDefineArrayType("int[]", 4, NULL, 0);
    ClrObject *string = FastAllocateString(2);
    int32_t *numbers = ClrElements(AllocateNewArray(ints, 100, 0));
    ClrChars(string)[0] = 'o';
    ClrChars(string)[1] = 'k';
    for (int i = 0; i < 100; i++) numbers[i] = i;
    for (int i = 0; i < 200000; i++) memset(ClrElements(AllocateNewArray(ints, 50, 0)), 0xAB, 200);
    CHECK_GT(ClrCollectionCount(ClrCurrentThread(), 0), 0);
    CHECK_STRING(string, "ok");
    for (int i = 0; i < 100; i++) CHECK_EQ(numbers[i], i);
}

static void check_pins_at(const void *argument) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    Watched control = watch_new_array(thread, 104), watched = watch_new_array(thread, 104);
    char *volatile word;
    point_into(&word, watched.hidden, *(const ptrdiff_t *)argument);
    scrub_stack();
    for (int generation = 0; generation <= 2; generation++) collect(thread, generation);
    compact(thread);
    CHECK(!has_moved(thread, &watched));
    CHECK(has_moved(thread, &control));
    CHECK(word);
}

TEST(a_pointer_to_any_part_pins_a_young_object) {
    /* The reference, the length, the elements, the last byte, and one past the end. */
    const ptrdiff_t offsets[] = {0, WORD_BYTES, HEAD, 61, HEAD + 103, HEAD + 104};
    for (int i = 0; i < COUNT_OF(offsets); i++) {
        set_context("offset %td", offsets[i]);
        CHECK_PASSES(check_pins_at, &offsets[i]);
    }
}

TEST(an_interior_pointer_pins_an_old_object_against_compaction) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    static Watched all[2000];
    for (int i = 0; i < COUNT_OF(all); i++) all[i] = watch_new_array(thread, 104);
    scrub_stack();
    make_old(thread);
    for (int i = 0; i < COUNT_OF(all); i++) {
        if (i % 100 == 99)
            all[i].hidden = hide(ClrGetHandleTarget(thread, all[i].handle));
        else
            CHECK_OK(ClrFreeHandle(thread, all[i].handle));
    }
    char *volatile word;
    point_into(&word, all[999].hidden, 61);
    scrub_stack();
    compact(thread);
    CHECK(!has_moved(thread, &all[999]));
    int moved = 0;
    for (int i = 99; i < COUNT_OF(all); i += 100) moved += has_moved(thread, &all[i]);
    CHECK_GT(moved, 0);
    CHECK(word);
}

typedef struct Shape {
    int32_t length, offset;
    bool pinned;
} Shape;

static NOINLINE uintptr_t new_hidden_array(ClrThread *thread, const Shape *shape) {
    /* The garbage may cause a collection. */
    ClrObject *volatile array = new_bytes(thread, shape->length, FILL, shape->pinned);
    churn(thread, KIB);
    return hide(array);
}

static void check_kept_alive(const void *argument) {
    const Shape *shape = argument;
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    char *volatile word;
    point_into(&word, new_hidden_array(thread, shape), HEAD + shape->offset);
    scrub_stack();
    for (int round = 0; round < 9; round++) {
        collect(thread, round % 3);
        new_bytes(thread, shape->length, 0xAB, shape->pinned);
        churn(thread, 64 * KIB);
        scrub_stack();
    }
    CHECK_GE(ClrGetTotalMemory(thread, true), shape->length);
    CHECK_BYTES(word - shape->offset, FILL, (size_t)shape->length);
}

TEST(a_pointer_inside_or_just_past_any_kind_of_object_keeps_it_alive) {
    /* Those just under 64 and 128 KiB end at a region's end, so the pointer past them is in the next. */
    enum { ONE = 64 * KIB - ARRAY_BASE_BYTES, TWO = ONE + 64 * KIB };
    const int32_t lengths[] = {8,      4000,
                               20000,  ONE - WORD_BYTES,
                               ONE,    ONE + WORD_BYTES,
                               90000,  TWO - WORD_BYTES,
                               TWO,    TWO + WORD_BYTES,
                               1000000};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        for (int variant = 0; variant < 4; variant++) {
            Shape shape = {lengths[i], variant % 2 ? lengths[i] : lengths[i] * 3 / 4, variant / 2};
            set_context("length %d, offset %d, pinned %d", shape.length, shape.offset, shape.pinned);
            CHECK_PASSES(check_kept_alive, &shape);
        }
    }
}

TEST(what_a_pinned_object_refers_to_survives_and_moves) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    Node *volatile list = new_list(thread, 1000);
    static uintptr_t before[1000];
    for (const Node *node = list; node; node = node->next) before[node->id] = hide(node);
    collect(thread, 0);
    int moved = 0;
    for (const Node *node = list; node; node = node->next) moved += hide(node) != before[node->id];
    CHECK_EQ(hide(list), before[0]);
    CHECK_GT(moved, 950);
    churn(thread, 4 * MIB);
    CHECK_LIST(list, 1000);
}

TEST(stray_words_anywhere_in_the_heap_are_harmless) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    Node *volatile list = new_list(thread, 5000);
    volatile uintptr_t strays[1000];
    uint64_t random = 1;
    for (int round = 0; round < 150; round++) {
        /* Near live objects, dead ones and free memory of every kind, and at both ends of the range. */
        const void *anchors[] = {list->next,
                                 new_list(thread, 500),
                                 new_bytes(thread, 100000, 0xAB, round % 2),
                                 new_bytes(thread, 100, 0xAB, true),
                                 (void *)thread->heapBase,
                                 (void *)(thread->heapBase + thread->heapSize)};
        for (int i = 0; i < COUNT_OF(strays); i++)
            if (round == 0 || random_below(&random, 4) == 0)
                strays[i] =
                    (uintptr_t)anchors[i % COUNT_OF(anchors)] + random_below(&random, 256 * KIB) - 128 * KIB;
        CHECK_OK(ClrCollect(thread, round % 3, round % 2 ? CLR_COLLECT_COMPACTING : CLR_COLLECT_BLOCKING));
        CHECK_LIST(list, 5000);
    }
}

/* ---- Another thread collects ---- */

static sem_t parked, collected;

static void *collect_once_parked(void *unused) {
    sem_wait(&parked);
    ClrThread *thread = ClrCurrentThread();
    collect(thread, 0);
    compact(thread);
    sem_post(&collected);
    return unused;
}

static pthread_t start_collector(void) {
    pthread_t id;
    sem_init(&parked, 0, 0);
    sem_init(&collected, 0, 0);
    CHECK_EQ(pthread_create(&id, NULL, collect_once_parked, NULL), 0);
    return id;
}

/* Also overwrites the frames of the call that entered native mode. */
static void block_until_collected(void) {
    scrub_stack();
    sem_post(&parked);
    sem_wait(&collected);
}

static void poll_until_collected(ClrThread *thread) {
    sem_post(&parked);
    while (sem_trywait(&collected) != 0) ClrPoll(thread);
}

static void check_stack_of_waiting_thread(bool native) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    pthread_t collector = start_collector();
    Watched control = watch_new_array(thread, 104), watched = watch_new_array(thread, 104);
    char *volatile word;
    point_into(&word, watched.hidden, 61);
    scrub_stack();
    if (native) {
        CHECK_OK(ClrEnterNative(thread));
        block_until_collected();
        CHECK_OK(ClrLeaveNative(thread));
    } else {
        poll_until_collected(thread);
    }
    pthread_join(collector, NULL);
    CHECK(!has_moved(thread, &watched));
    CHECK(has_moved(thread, &control));
    CHECK(word);
}

TEST(the_stack_of_a_native_thread_is_scanned) { check_stack_of_waiting_thread(true); }

TEST(the_stack_of_a_polling_thread_is_scanned) { check_stack_of_waiting_thread(false); }

/* ---- Registers ---- */

static void check_registers(const Step steps[3], bool another_thread_collects) {
    ClrThread *thread = start_conservative_heap("");
    for (int i = 0; i < COUNT_OF(holders); i++) {
        set_context("holder %d", i);
        Watched control = watch_new_array(thread, 104), watched = watch_new_array(thread, 104);
        pthread_t collector = another_thread_collects ? start_collector() : pthread_self();
        scrub_stack();
        holders[i](watched.hidden, thread, steps);
        if (another_thread_collects) pthread_join(collector, NULL);
        CHECK(!has_moved(thread, &watched));
        CHECK(has_moved(thread, &control));
    }
}

TEST(each_register_of_the_collecting_thread_is_scanned) {
    check_registers((const Step[]){scrub_stack, (Step)ClrCollect, scrub_stack}, false);
}

TEST(each_register_of_a_native_thread_is_scanned) {
    check_registers((const Step[]){(Step)ClrEnterNative, block_until_collected, (Step)ClrLeaveNative}, true);
}

TEST(each_register_of_a_polling_thread_is_scanned) {
    check_registers((const Step[]){scrub_stack, (Step)poll_until_collected, scrub_stack}, true);
}
