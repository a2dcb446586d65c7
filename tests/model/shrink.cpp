#include "shrink.hpp"

#include <chrono>
#include <fstream>

#include "systems/system.hpp"

namespace model {

namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned CANDIDATE_SECONDS = 20;
constexpr auto SHRINKING_TIME = std::chrono::seconds(60);
// Threads make some failures a matter of timing.
constexpr int ATTEMPTS = 20;
constexpr size_t LONGEST_LISTING = 60;

// Takes out ever shorter stretches, for as long as the rest still fails.
Program shrink(Program program) {
    auto deadline = Clock::now() + SHRINKING_TIME;
    for (size_t before = 0; before != program.size();) {
        before = program.size();
        for (size_t stretch = (before + 1) / 2; stretch; stretch /= 2) {
            for (size_t end = program.size(); end && Clock::now() < deadline;) {
                size_t start = end - std::min(stretch, end);
                Program rest = program;
                rest.erase(rest.begin() + ptrdiff_t(start), rest.begin() + ptrdiff_t(end));
                if (failsQuietly(rest, CANDIDATE_SECONDS)) program = std::move(rest);
                end = start;
            }
        }
    }
    return program;
}

} // namespace

void save(const Program &program, const std::filesystem::path &path) {
    std::ofstream file(path, std::ios::binary);
    file.write(reinterpret_cast<const char *>(program.data()),
               std::streamsize(sizeof(Instruction) * program.size()));
    EXPECT(file.flush(), "%s cannot be written", path.string().c_str());
}

void shrinkAndReport(uint64_t seed) {
    std::printf("Seed %" PRIu64 " failed. To run it again: model seeds %" PRIu64 " 1\n", seed, seed);
    Program program = generate(seed);
    int attempt = 0;
    while (attempt < ATTEMPTS && !failsQuietly(program, CANDIDATE_SECONDS)) attempt++;
    if (attempt == ATTEMPTS) {
        std::printf("It passed %d times on its own, so it needs other timing or the seeds before it.\n",
                    ATTEMPTS);
        return;
    }
    Program shrunk = shrink(program);
    std::printf("Its %zu instructions shrink to %zu:\n", program.size(), shrunk.size());
    for (size_t i = 0; i < std::min(shrunk.size(), LONGEST_LISTING); i++)
        std::printf("  %016" PRIx64 " %s\n", shrunk[i], nameOf(shrunk[i]));

    auto path = std::filesystem::absolute("model-" + std::to_string(seed) + ".program");
    save(shrunk, path);
    std::printf("To run those in one process: model replay %s\n", path.string().c_str());
}

} // namespace model
