// Threads that really run at once. The shadow stands still meanwhile, so they check their own data: lists
// that hang from neighbouring elements of one array, whose cards they share.
#include <array>

#include "world.hpp"

namespace model {

namespace {

constexpr size_t LISTS_EACH = 8, LONGEST_LIST = 40;

struct Node {
    ClrObjectHead head;
    Node *next, *same;
    Word stamp;
};

struct Racer {
    const World &world;
    const Type &node;
    ClrHandle *table;
    size_t number, racers, steps;
    Dice dice;
    int64_t nodes = 0, allocatedBytes = 0;
    std::array<std::vector<Word>, LISTS_EACH> stamps{};

    Node *&head(ClrThread *thread, size_t list) const {
        return static_cast<Node **>(ClrElements(ClrGetHandleTarget(thread, table)))[list * racers + number];
    }

    void check(ClrThread *thread, size_t list) const {
        const Node *at = head(thread, list);
        for (auto stamp = stamps[list].rbegin(); stamp != stamps[list].rend(); ++stamp, at = at->next)
            EXPECT(at && at->stamp == *stamp && at->same == at->next, "a racing thread lost a node");
        EXPECT(!at, "a racing thread's list is too long");
    }

    void push(ClrThread *thread, size_t list) {
        Node *fresh =
            node.isBlock ? static_cast<Node *>(ClrMalloc(sizeof(Node))) : CLR_NEW(thread, node.real, Node);
        EXPECT(fresh || world.isLimited(), "%s", ClrLastErrorMessage());
        if (!fresh) return void(steps = 0);
        nodes++;
        fresh->next = fresh->same = head(thread, list);
        fresh->stamp = stamps[list].emplace_back(Word(dice.word()));
        CLR_STORE(thread, head(thread, list), fresh);
    }

    void exchange(ClrThread *thread, size_t list, size_t other) {
        Node *first = head(thread, list);
        CLR_STORE(thread, head(thread, list), head(thread, other));
        CLR_STORE(thread, head(thread, other), first);
        std::swap(stamps[list], stamps[other]);
    }

    void pause(ClrThread *thread) {
        EXPECT_OK(ClrEnterNative(thread));
        std::this_thread::yield();
        EXPECT_OK(ClrLeaveNative(thread));
    }

    void run(ClrThread *thread) {
        int64_t before = GetAllocatedBytesForCurrentThread();
        for (size_t step = 0; step < steps; step++) {
            size_t list = dice.below(LISTS_EACH);
            push(thread, list);
            if (dice.oneIn(4)) exchange(thread, list, dice.below(LISTS_EACH));
            if (stamps[list].size() > LONGEST_LIST) {
                check(thread, list);
                stamps[list].clear();
                CLR_STORE(thread, head(thread, list), nullptr);
            }
            ClrPoll(thread);
            if (dice.oneIn(2000)) pause(thread);
            if (!world.isDeferred && dice.oneIn(steps + 1)) {
                uint32_t mode = dice.among({CLR_COLLECT_BLOCKING, CLR_COLLECT_BACKGROUND});
                EXPECT_OK(ClrCollect(thread, int32_t(dice.below(3)), mode));
            }
        }
        for (size_t list = 0; list < LISTS_EACH; list++) check(thread, list);
        allocatedBytes = GetAllocatedBytesForCurrentThread() - before;
        // There may have been room for a last node, but none to register it.
        auto size = int64_t(node.size(0)), refused = allocatedBytes - nodes * size;
        EXPECT(node.isBlock || !refused || (refused == size && node.hasRelease && !steps),
               "a racing thread was charged %" PRId64 " bytes for %" PRId64 " nodes", allocatedBytes, nodes);
    }
};

} // namespace

void race(World &world, Dice &dice, Type &node, const Type &vector) {
    ClrThread *thread = world.thread();
    size_t count = 2 + dice.below(3), length = count * LISTS_EACH,
           steps = dice.skewed(world.settings.churn / 2);
    ClrObject *array = ClrNewArray(thread, vector.real, int32_t(length));
    if (!world.accept(array, vector, length)) return;
    ClrHandle *table = ClrCreateHandle(thread, array, CLR_HANDLE_STRONG);
    EXPECT(table || world.isLimited(), "%s", ClrLastErrorMessage());
    if (!table) return;

    std::vector<Racer> racers;
    for (size_t i = 0; i < count; i++)
        racers.push_back(Racer{world, node, table, i, count, steps, Dice(dice.word())});
    std::vector<std::thread> others;
    for (size_t i = 1; i < count; i++) {
        others.emplace_back([&, i] {
            isHostThread = true;
            racers[i].run(ClrAttachThread(world.heap));
        });
    }
    racers[0].run(thread);
    EXPECT_OK(ClrEnterNative(thread));
    for (std::thread &other : others) other.join();
    EXPECT_OK(ClrLeaveNative(thread));
    EXPECT_OK(ClrFreeHandle(thread, table));

    world.settle();
    world.countAllocated(racers[0].allocatedBytes);
    for (size_t i = 1; i < count; i++) world.allocatedBytes += racers[i].allocatedBytes;
    for (const Racer &racer : racers) {
        world.totals.operations += size_t(racer.nodes);
        if (node.hasRelease) node.unreleased += racer.nodes;
    }
}

} // namespace model
