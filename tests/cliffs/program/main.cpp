// Runs one recipe, and prints its figures. The collector is the one whose folder is on the include path.
#include <pthread.h>
#include <sys/resource.h>

#include <chrono>
#include <fstream>

#include "mutator.hpp"

namespace cliffs {
namespace {

constexpr size_t globalCount = 4 << 20;
Node *globals[globalCount];

// Returns how many each thread has. The rest are left out of the scan.
size_t shareOutGlobals(Thread &thread, const Plan &plan) {
    size_t each = plan.recipe.hold == Hold::globals ? plan.mostPlaces : 0, used = each * plan.recipe.threads;
    if (used >= globalCount) stop(Exit::badRecipe, "too many items for hold=globals");
    thread.excludeGlobals(globals + used, globals + globalCount);
    return each;
}

size_t stackBytes(const Plan &plan) { return MB + 112 * plan.depth + sizeof(Node *) * plan.mostPlaces; }

void growMainStack(size_t bytes) {
    rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    limit.rlim_cur = std::max<rlim_t>(limit.rlim_cur, bytes);
    if (setrlimit(RLIMIT_STACK, &limit)) stop(Exit::badRecipe, "the stack's limit is too low for this depth");
}

struct Worker {
    Share share;
    pthread_t id = {};
    uint64_t checksum = 0;

    void start() {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, stackBytes(share.plan));
        auto run = [](void *self) -> void * {
            auto *worker = static_cast<Worker *>(self);
            worker->checksum = runMutator(worker->share);
            return nullptr;
        };
        if (pthread_create(&id, &attributes, run, this)) stop(Exit::broken, "cannot start a thread");
        pthread_attr_destroy(&attributes);
    }
};

// A second thread would make Boehm's collector take locks and mark in parallel.
uint64_t runAlone(const Plan &plan) {
    return runMutator({plan, 0, globals, [](Thread &thread) { thread.reportCounters(); }});
}

// The workers wait, with their data, while `main` looks at the heap. Then their stacks go, with every stale
// word.
uint64_t runWorkers(Thread &main, const Plan &plan, size_t globalsEach) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, plan.recipe.threads + 1);
    auto meet = [&](Thread &thread) { thread.block([&] { pthread_barrier_wait(&barrier); }); };
    auto waitForMain = [&](Thread &thread) { meet(thread), meet(thread); };

    std::vector<Worker> workers;
    for (size_t index = 0; index < plan.recipe.threads; index++)
        workers.push_back({{plan, index, globals + index * globalsEach, waitForMain}});
    main.block([&] {
        for (Worker &worker : workers) worker.start();
    });
    meet(main);
    main.reportCounters();
    if (plan.recipe.audited()) auditSurvivors(main, plan.recipe);
    meet(main);

    uint64_t checksum = 0;
    for (Worker &worker : workers) {
        main.block([&] { pthread_join(worker.id, nullptr); });
        checksum = checksum * 31 + worker.checksum;
    }
    if (plan.recipe.audited()) auditDrop(main, plan.recipe);
    return checksum;
}

// Unlike `getrusage`, this does not count the process that forked this one.
int64_t peakResidentBytes() {
    std::ifstream status("/proc/self/status");
    int64_t kilobytes = 0;
    for (std::string word; status >> word;)
        if (word == "VmHWM:") status >> kilobytes;
    return kilobytes * KB;
}

} // namespace
} // namespace cliffs

int main(int count, char **words) {
    using namespace cliffs;
    const Recipe recipe = parseRecipe(count - 1, words + 1);
    const Plan plan(recipe);
    bool alone = recipe.threads == 1 && !recipe.audited();
    if (alone) growMainStack(stackBytes(plan));
    report("live", plan.liveBytes);
    report("root_words", plan.rootWords);
    report("limit", plan.limitBytes);

    auto start = std::chrono::steady_clock::now();
    startCollector(plan);
    Thread thread(recipe);
    size_t globalsEach = shareOutGlobals(thread, plan);
    uint64_t checksum = alone ? runAlone(plan) : runWorkers(thread, plan, globalsEach);
    report("wall_us", (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1));
    reportPauses();
    report("resident", peakResidentBytes());
    report("checksum", checksum >> 1);
    stop(Exit::done);
}
