#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "system.hpp"

namespace model {

namespace {

int statusOf(const std::function<void()> &work) {
    std::fflush(nullptr);
    pid_t child = fork();
    EXPECT(child >= 0, "fork failed");
    if (!child) {
        work();
        std::exit(0);
    }
    int status = 0;
    EXPECT(waitpid(child, &status, 0) == child, "waitpid failed");
    return status;
}

} // namespace

void *shareWithChild(size_t size) {
    void *shared = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(shared != MAP_FAILED, "mmap failed");
    return shared;
}

bool succeeds(const std::function<void()> &work) {
    int status = statusOf(work);
    if (WIFSIGNALED(status))
        std::printf("%s\n", WTERMSIG(status) == SIGALRM ? "Hung" : strsignal(WTERMSIG(status)));
    return status == 0;
}

bool failsQuietly(const Program &program, unsigned seconds) {
    return statusOf([&] {
        rlimit noCore{};
        setrlimit(RLIMIT_CORE, &noCore);
        EXPECT(std::freopen("/dev/null", "w", stderr), "stderr cannot be closed");
        restartWatchdog(seconds);
        Totals totals{};
        Machine(totals).run(program);
    });
}

void restartWatchdog(unsigned seconds) { alarm(seconds); }

void prepareToMeasure() {
#ifdef __GLIBC__
    // `malloc_trim` leaves the tops of the other arenas resident.
    mallopt(M_ARENA_MAX, 1);
#endif
}

size_t residentBytes() {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    size_t mapped = 0, resident = 0;
    EXPECT(std::ifstream("/proc/self/statm") >> mapped >> resident, "/proc/self/statm cannot be read");
    return resident * size_t(sysconf(_SC_PAGESIZE));
}

} // namespace model
