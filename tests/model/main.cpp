// The model test's command line.
#include <algorithm>
#include <charconv>
#include <chrono>
#include <fstream>
#include <iterator>
#include <optional>

#include "shrink.hpp"
#include "systems/system.hpp"

using namespace model;

namespace {

constexpr char USAGE[] =
    "usage: model seeds FIRST COUNT     runs each seed's program on new heaps\n"
    "       model soak MINUTES FIRST    runs seeds from FIRST on, with one heap that lasts\n"
    "       model replay FILE           runs a saved program, without a fork\n"
    "The numbers are whole, and COUNT and MINUTES are at least 1.\n";

constexpr double MOST_GROWTH_PERCENT = 10;
constexpr uint64_t PROGRAMS_THAT_COVER_ALL = 100;
constexpr unsigned HANG_SECONDS = 300;

constexpr const char *SIGHT_NAMES[SIGHT_KINDS] = {
    "dead blocks",
    "blocks resized in place",
    "blocks replaced",
    "arrays grown in place",
    "arrays outgrown",
    "tags cleared",
    "weak keys cleared",
    "strong keys cleared",
    "types changed in a cycle",
    "open stores in a cycle",
    "moves after an unpin",
    "moves of doubles",
    "arrays of many doubles",
    "moves behind a 64-bit tag",
};

// Shared with the child that runs the programs, so that it outlasts a crash.
struct Progress {
    Totals totals;
    uint64_t seed, programs;
    double residentHalfway, residentAtEnd;
};

bool lacksCoverage(const Progress &progress) {
    const Totals &totals = progress.totals;
    auto hasZero = [](const auto &counts) { return std::count(counts.begin(), counts.end(), 0) != 0; };
    return progress.programs >= PROGRAMS_THAT_COVER_ALL &&
           (!totals.crowdedCollections || hasZero(totals.beforeSweepEnded) || hasZero(totals.seen));
}

void runSeed(Machine &machine, Progress &progress, uint64_t seed) {
    progress.seed = seed;
    restartWatchdog(HANG_SECONDS);
    machine.run(generate(seed));
    progress.programs++;
}

// Resident memory is read between programs. Each figure is the median over a tenth of the time.
void soak(Progress &progress, uint64_t minutes, uint64_t seed) {
    std::printf("Soaking for %" PRIu64 " min from seed %" PRIu64 "\n", minutes, seed);
    std::fflush(stdout);
    prepareToMeasure();
    Machine machine(progress.totals);
    auto start = std::chrono::steady_clock::now();
    for (int tenth = 1; tenth <= 10; tenth++) {
        auto end = start + std::chrono::seconds(6 * minutes * tenth);
        std::vector<float> samples;
        do {
            runSeed(machine, progress, seed++);
            samples.push_back(float(residentBytes()) / (1 << 20));
        } while (std::chrono::steady_clock::now() < end);
        std::sort(samples.begin(), samples.end());
        progress.residentAtEnd = samples[samples.size() / 2];
        if (tenth == 5) progress.residentHalfway = progress.residentAtEnd;
        std::printf("%3d%%: %" PRIu64 " operations, %.1f MiB resident\n", 10 * tenth,
                    progress.totals.operations, progress.residentAtEnd);
        std::fflush(stdout);
    }
}

// Returns the figures if all programs passed, and have covered what they should.
std::optional<Progress> supervise(const std::function<void(Progress &)> &work) {
    Progress &progress = *new (shareWithChild(sizeof(Progress))) Progress{};
    if (!succeeds([&] { work(progress); })) {
        shrinkAndReport(progress.seed);
        return {};
    }
    const Totals &totals = progress.totals;
    std::printf("%" PRIu64 " programs, %" PRIu64 " operations, nothing lost\n", progress.programs,
                totals.operations);
    std::printf("%" PRIu64 " comparisons, %" PRIu64 " of them exact; %" PRIu64 " concurrent cycles; %" PRIu64
                " refusals at a limit; "
                "at most %" PRIu64 " MiB of objects\n",
                totals.comparisons, totals.exactComparisons, totals.concurrentCycles, totals.refusals,
                totals.largestHeap >> 20);
    const Events &events = totals.beforeSweepEnded;
    std::printf("%" PRIu64 " collections by over two threads; before a sweep ended: %" PRIu64
                " young collections, %" PRIu64 " lookups, "
                "%" PRIu64 " weak handles, %" PRIu64 " pinned allocations, %" PRIu64 " walks\n",
                totals.crowdedCollections, events[YOUNG_COLLECTION], events[LOOKUP], events[WEAK_HANDLE],
                events[PINNED_ALLOCATION], events[WALK]);
    for (size_t i = 0; i < SIGHT_KINDS; i++)
        std::printf("%" PRIu64 " %s%s", totals.seen[i], SIGHT_NAMES[i], i + 1 < SIGHT_KINDS ? ", " : "\n");
    if (!lacksCoverage(progress)) return progress;
    std::puts("None of these counts may be zero after so many programs");
    return {};
}

bool runSeeds(uint64_t first, uint64_t count) {
    auto work = [&](Progress &progress) {
        // How many threads join a collection is up to the scheduler, so a busy machine may need more seeds.
        for (uint64_t i = 0; i < count || (lacksCoverage(progress) && i < 5 * count); i++) {
            Machine machine(progress.totals);
            runSeed(machine, progress, first + i);
        }
    };
    return supervise(work).has_value();
}

bool runSoak(uint64_t minutes, uint64_t first) {
    auto figures = supervise([&](Progress &progress) { soak(progress, minutes, first); });
    if (!figures) return false;
    double growth = 100 * (figures->residentAtEnd / figures->residentHalfway - 1);
    std::printf("Resident memory grew by %.1f%% over the second half, from %.1f to %.1f MiB; %.0f%% fails\n",
                growth, figures->residentHalfway, figures->residentAtEnd, MOST_GROWTH_PERCENT);
    return growth < MOST_GROWTH_PERCENT;
}

bool replay(const char *path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) return std::perror(path), false;
    std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    ModelRun(bytes.data(), bytes.size());
    return true;
}

std::optional<uint64_t> number(std::string_view text) {
    uint64_t value = 0;
    auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

} // namespace

int main(int count, char **arguments) {
    std::string_view command = count > 1 ? arguments[1] : "";
    if (command == "replay" && count == 3) return !replay(arguments[2]);
    if (count == 4) {
        auto first = number(arguments[2]), second = number(arguments[3]);
        if (command == "seeds" && first && second > 0u) return !runSeeds(*first, *second);
        if (command == "soak" && first > 0u && second) return !runSoak(*first, *second);
    }
    std::fputs(USAGE, stderr);
    return 2;
}
