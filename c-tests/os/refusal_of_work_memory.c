/* With no memory for its stack of work, a trace finds what it has dropped by scanning again. Each fan has
 * more cells than a thread's own stack has room for, and only a scan of such a cell's twig reaches its leaf.
 */
#include "cycles.h"
#include "refusals.h"

enum { FANS = 2 * STRONG_BOX_KINDS, SHARED_ROUNDS = 3 };

static int32_t fan_length(int32_t fan) { return fan < STRONG_BOX_KINDS ? 2 * MEDIUM_BOX : LARGE_BOX; }

/* No collection sees the fans half built, and the regions for their copies are open already. */
static void plant(ClrThread *thread, Box **fans) {
    stop_refusing();
    *fans = NULL;
    CHECK(ClrNewArray(thread, bytes_type, 32 * MIB));
    collect(thread, 2);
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

static void run_cycle(ClrThread *thread) {
    start_cycle(thread);
    finish_cycle(thread);
}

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

/* The pool gets one page, without which no helper would be given work. Whether one wakes in time is up to the
 * scheduler, so every round is checked and only shared ones count. */
static void check_shared(int agings, void (*run)(ClrThread *)) {
    require_cpus(2);
    define_fixture_types();
    ClrThread *thread = ENTER_BOX_HEAP(0, "gcServer=1", "HeapVerify=1");
    Box *fans = NULL;
    ClrPushRoot(thread, &fans);
    for (int round = 0, shared = 0; shared < SHARED_ROUNDS; round++) {
        set_context("round %d", round);
        plant(thread, &fans);
        refuse(COMMIT, round == 0, FOR_GOOD);
        for (int i = 0; i < agings; i++) collect_young(thread);
        check_survival(thread, &fans, run);
        shared += last_collection(thread).threads > 1;
    }
}

TEST(a_shared_young_collection_rescans_after_an_overflow) { check_shared(0, collect_young); }

TEST(a_shared_full_collection_rescans_after_an_overflow) { check_shared(2, collect_all); }

static Box *trunk;
/* Inverted, or the verifier would take it for a forgotten root. */
static uintptr_t trunk_before;

/* The verifier calls it too, but before the root has moved. */
static void dawdle_until_a_refusal(void) {
    if ((uintptr_t)trunk != ~trunk_before && refusal_count() == 0) nap();
}

/* The leader is kept busy with a list that only it can scan, so the fan goes to a helper. */
TEST(an_overflow_of_a_helper_alone_is_rescanned) {
    enum { TWIGS = 2 * MEDIUM_BOX, MAX_NAPS = 30000 };
    require_cpus(2);
    ClrThread *thread = ENTER_BOX_HEAP(0, "gcServer=1", "HeapVerify=1");
    ClrPushRoot(thread, &trunk);
    CHECK_OK(ClrDeferCollections(thread));
    Box *fan = new_box(thread, PLAIN_BOX, TWIGS, 0, false), *list = NULL;
    for (int32_t at = 0; at < TWIGS; at++) {
        put_box(thread, fan, at, new_box(thread, PLAIN_BOX, 1, at, false));
        put_box(thread, box_at(fan, at), 0, new_box(thread, PLAIN_BOX, 0, -at, false));
    }
    for (int i = 0; i < MAX_NAPS; i++) {
        Box *link = new_box(thread, TRACED_BOX, 1, i, false);
        put_box(thread, link, 0, list);
        list = link;
    }
    trunk = new_box(thread, PLAIN_BOX, 2, 0, false);
    trunk_before = ~(uintptr_t)trunk;
    put_box(thread, trunk, 0, fan);
    put_box(thread, trunk, 1, list);
    CHECK_OK(ClrAllowCollections(thread));

    on_box_traced = dawdle_until_a_refusal;
    refuse(COMMIT, 1, FOR_GOOD);
    collect_young(thread);
    CHECK_GT(refusal_count(), 0);
    CHECK_GT(last_collection(thread).threads, 1);
    for (int32_t at = 0; at < TWIGS; at++) check_box(box_at(box_at(box_at(trunk, 0), at), 0), -at);
}
