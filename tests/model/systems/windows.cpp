// With no fork, a child is this program started again.
#include <malloc.h>
#include <windows.h>

#include <psapi.h>

#include "../shrink.hpp"
#include "system.hpp"

namespace model {

namespace {

constexpr DWORD EXIT_HUNG = 124;
// Holds the name of the shared memory, and so tells the child from the parent.
constexpr wchar_t SHARED_VARIABLE[] = L"MODEL_SHARED_MEMORY";

bool isChild;

// A quiet child has no streams.
DWORD statusOf(std::wstring commandLine, bool isQuiet, DWORD milliseconds) {
    std::fflush(nullptr);
    // The child inherits this, and so shows no dialog when it crashes.
    SetErrorMode(SEM_NOGPFAULTERRORBOX);
    std::wstring path(32768, L'\0');
    EXPECT(GetModuleFileNameW(nullptr, path.data(), DWORD(path.size())), "the program has no path");
    STARTUPINFOW start{};
    start.cb = sizeof start;
    start.dwFlags = STARTF_USESTDHANDLES;
    if (!isQuiet) {
        start.hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE);
        start.hStdError = GetStdHandle(STD_ERROR_HANDLE);
    }
    PROCESS_INFORMATION child;
    EXPECT(CreateProcessW(path.c_str(), commandLine.data(), nullptr, nullptr, true, 0, nullptr, nullptr,
                          &start, &child),
           "CreateProcessW failed with %lu", GetLastError());
    if (WaitForSingleObject(child.hProcess, milliseconds) == WAIT_TIMEOUT) {
        TerminateProcess(child.hProcess, EXIT_HUNG);
        WaitForSingleObject(child.hProcess, INFINITE);
    }
    DWORD status = 0;
    EXPECT(GetExitCodeProcess(child.hProcess, &status), "the child has no status");
    CloseHandle(child.hThread);
    CloseHandle(child.hProcess);
    return status;
}

void CALLBACK endAsHung(void *, BOOLEAN) { TerminateProcess(GetCurrentProcess(), EXIT_HUNG); }

} // namespace

void *shareWithChild(size_t size) {
    const wchar_t *inherited = _wgetenv(SHARED_VARIABLE);
    isChild = inherited;
    std::wstring name =
        isChild ? inherited : L"Local\\clrheap-model-" + std::to_wstring(GetCurrentProcessId());
    SetEnvironmentVariableW(SHARED_VARIABLE, name.c_str());
    HANDLE memory =
        CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE, 0, DWORD(size), name.c_str());
    void *shared = memory ? MapViewOfFile(memory, FILE_MAP_WRITE, 0, 0, size) : nullptr;
    EXPECT(shared, "sharing memory failed with %lu", GetLastError());
    return shared;
}

// The child has the same arguments, and so comes to the same call.
bool succeeds(const std::function<void()> &work) {
    if (isChild) {
        work();
        std::exit(0);
    }
    DWORD status = statusOf(GetCommandLineW(), false, INFINITE);
    if (status) std::printf(status == EXIT_HUNG ? "Hung\n" : "Ended with the status %#lx\n", status);
    return status == 0;
}

bool failsQuietly(const Program &program, unsigned seconds) {
    std::filesystem::path path = "model-candidate-" + std::to_string(GetCurrentProcessId()) + ".program";
    save(program, path);
    DWORD status = statusOf(L"model replay " + path.wstring(), true, 1000 * seconds);
    std::filesystem::remove(path);
    return status != 0;
}

void restartWatchdog(unsigned seconds) {
    static HANDLE timer;
    if (timer) DeleteTimerQueueTimer(nullptr, timer, nullptr);
    EXPECT(CreateTimerQueueTimer(&timer, nullptr, endAsHung, nullptr, 1000 * seconds, 0, 0),
           "the watchdog cannot start");
}

void prepareToMeasure() {}

size_t residentBytes() {
    _heapmin();
    PROCESS_MEMORY_COUNTERS counters;
    EXPECT(GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters),
           "the working set is unknown");
    return counters.WorkingSetSize;
}

} // namespace model
