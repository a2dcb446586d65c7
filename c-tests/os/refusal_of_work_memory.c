/* With no memory for its stack of work, a trace finds what it has dropped by scanning again. Each fan has
 * more cells than a thread's own stack has room for, and only a scan of such a cell's twig reaches its leaf.
 */
#include "cycles.h"
#include "refusals.h"

enum { FANS = 2 * STRONG_BOX_KINDS, SHARED_ROUNDS = 3 };

static int32_t fan_length(int32_t fan) { return fan < STRONG_BOX_KINDS ? 2 * MEDIUM_BOX : LARGE_BOX; }

static void open_regions(ClrThread *thread) {
    CHECK(ClrNewArray(thread, bytes_type, 32 * MIB));
    collect(thread, 2);
    grant_regions(thread->heapBase, thread->heapSize);
}

/* No collection sees the fans half built, and the regions for their copies are open already. */
static void plant(ClrThread *thread, Box **fans) {
    stop_refusing();
    *fans = NULL;
    open_regions(thread);
    CHECK_OK(ClrDeferCollections(thread));
    *fans = new_box(thread, PLAIN_BOX, FANS, 0, false);
    for (int32_t i = 0; i < FANS; i++) {
        Box *fan = new_box(thread, (BoxKind)(i % STRONG_BOX_KINDS), fan_length(i), i, false);
        put_box(thread, *fans, i, fan);
        for (int32_t at = 0; at < fan_length(i); at++) {
            Box *twig = new_box(thread, at % 2 ? PLAIN_BOX : TRACED_BOX, 1, at, false);
            put_box(thread, twig, 0, new_box(thread, PLAIN_BOX, 0, -at, false));
            put_box(thread, fan, at, twig);
        }
    }
    CHECK_OK(ClrAllowCollections(thread));
}

static void check_survival(ClrThread *thread, Box **fans, void (*run)(ClrThread *)) {
    int64_t refusals = refusal_count();
    run(thread);
    CHECK_GT(refusal_count(), refusals);
    for (int32_t i = 0; i < FANS; i++) {
        for (int32_t at = 0; at < fan_length(i); at++) {
            Box *twig = box_at(box_at(*fans, i), at);
            check_box(twig, at);
            check_box(box_at(twig, 0), -at);
        }
    }
}

static void collect_young(ClrThread *thread) { collect(thread, 1); }

static void collect_all(ClrThread *thread) { collect(thread, 2); }

static void check_alone(int agings, void (*run)(ClrThread *)) {
    define_fixture_types();
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Box *fans = NULL;
    ClrPushRoot(thread, &fans);
    plant(thread, &fans);
    refuse(COMMIT, 0, FOR_GOOD);
    for (int i = 0; i < agings; i++) collect_young(thread);
    check_survival(thread, &fans, run);
}

TEST(a_young_collection_rescans_after_an_overflow) { check_alone(0, collect_young); }

TEST(a_full_collection_rescans_after_an_overflow) { check_alone(2, collect_all); }

TEST(a_concurrent_marker_rescans_after_an_overflow) { check_alone(2, run_cycle); }

/* The shelves get one page, without which no helper would be given work. */
static void check_shared(int agings, void (*run)(ClrThread *)) {
    ClrThread *thread = ENTER_SHARED_HEAP(0, NULL);
    Box *fans = NULL;
    ClrPushRoot(thread, &fans);
    for (int round = 0; round < SHARED_ROUNDS; round++) {
        set_context("round %d", round);
        plant(thread, &fans);
        refuse(COMMIT, round == 0, FOR_GOOD);
        for (int i = 0; i < agings; i++) collect_young(thread);
        check_survival(thread, &fans, run);
        CHECK_SHARED(thread);
    }
}

TEST(a_shared_young_collection_rescans_after_an_overflow) { check_shared(0, collect_young); }

TEST(a_shared_full_collection_rescans_after_an_overflow) { check_shared(2, collect_all); }

/* The fan is the only task, so a helper takes it, and scans it in one step. What the leader may steal
 * afterwards is too little to overflow. */
TEST(an_overflow_of_a_helper_alone_is_rescanned) {
    enum { TWIGS = 2 * MEDIUM_BOX };
    ClrThread *thread = ENTER_SHARED_HEAP(0, NULL);
    open_regions(thread);
    CHECK_OK(ClrDeferCollections(thread));
    Box *fan = new_box(thread, PLAIN_BOX, TWIGS, 0, false);
    ClrPushRoot(thread, &fan);
    for (int32_t at = 0; at < TWIGS; at++) {
        put_box(thread, fan, at, new_box(thread, PLAIN_BOX, 1, at, false));
        put_box(thread, box_at(fan, at), 0, new_box(thread, PLAIN_BOX, 0, -at, false));
    }
    CHECK_OK(ClrAllowCollections(thread));

    refuse(COMMIT, 1, FOR_GOOD);
    collect_young(thread);
    CHECK_GT(refusal_count(), 0);
    CHECK_SHARED(thread);
    for (int32_t at = 0; at < TWIGS; at++) check_box(box_at(box_at(fan, at), 0), -at);
}
