// What a program asks of its collector, on clrheap. Each step of a port pays only for what that step adds.
#pragma once

#include <clrheap_inline.h>

#include "objects.hpp"
#include "outcome.hpp"
#include "plan.hpp"

namespace cliffs {

inline ClrObject *asObject(void *object) { return static_cast<ClrObject *>(object); }
inline Node *asNode(void *object) { return static_cast<Node *>(object); }

inline void require(bool succeeded) {
    if (!succeeded)
        stop(ClrLastError() == CLR_OUT_OF_MEMORY ? Exit::outOfMemory : Exit::broken, ClrLastErrorMessage());
}

inline void requireOk(ClrStatus status) { require(status == CLR_OK); }

// Integers end in 1, and references in 000 or 100.
constexpr uintptr_t referenceTag = 4;
constexpr ClrValueEncoding valueEncoding = {0, 0, 7, 1 << 0 | 1 << referenceTag};

// The calling thread in the default heap. Only the calls that allocate, and `block`, may collect.
class Thread {
  public:
    explicit Thread(const Recipe &recipe);

    Node *newNode() {
        if (hasBlocks(step)) return allocate<Node>([] { return ClrMalloc(sizeof(Node)); });
        return allocate<Node>([&] { return CLR_NEW(clr, nodeType, Node); });
    }

    // A node of the recipe's type.
    Node *newHead(bool pinned) {
        bool isRare = type >= Type::weakField || sideBytes || step == Step::blocks;
        return isRare ? newRareHead(pinned) : newOf(headType, pinned);
    }

    // Not zeroed.
    Bytes *newBytes(size_t length) {
        if (hasBlocks(step)) return allocate<Bytes>([&] { return ClrMallocData(sizeof(Bytes) + length); });
        return allocate<Bytes>([&] { return ClrNewUninitializedArray(clr, bytesType, length); });
    }

    Bytes *growBytes(Bytes *bytes, size_t length) {
        if (hasBlocks(step)) return resizeBlock(bytes, sizeof(Bytes) + length);
        return growArray(bytes, length);
    }

    template <class T> T *newBlock(size_t count) {
        return allocate<T>([&] { return ClrCalloc(count, sizeof(T)); });
    }

    template <class T> T *resizeBlock(T *block, size_t size) {
        return allocate<T>([&] { return ClrRealloc(block, size); });
    }

    // For what `newNode` and `newBytes` have made.
    void free(void *block) {
        if (hasBlocks(step)) ClrFree(block);
    }

    ClrObject *newArray(const ClrType *type, size_t length) {
        return allocate<ClrObject>([&] { return ClrNewArray(clr, type, length); });
    }

    template <class Element> Array<Element> *growArray(Array<Element> *array, size_t length) {
        if (length <= size_t(array->length)) return array;
        pushRoot(&array); // for a second attempt
        auto *grown = allocate<Array<Element>>([&] { return ClrGrowArray(clr, asObject(array), length); });
        popRoot();
        return grown;
    }

    ClrHandle *newHandle(uint32_t kind);

    template <class T> void store(Node *head, T *&field, T *value) {
        if (type != Type::traced) return storeWord(&field, reinterpret_cast<uintptr_t>(value));
        field = value;
        objectBarrier(head);
    }

    void storeWord(void *slot, uintptr_t word) {
        if (barriers) return ClrStoreWord(clr, slot, word);
        *static_cast<uintptr_t *>(slot) = word;
    }

    void objectBarrier(void *object) {
        if (barriers) ClrObjectBarrier(clr, asObject(object));
    }

    void pushRoot(void *variable) {
        if (exactRoots) ClrPushRoot(clr, variable);
    }

    void popRoot() {
        if (exactRoots) ClrPopRoots(clr, 1);
    }

    void pin(Node *node) { requireOk(ClrPinObject(clr, asObject(node))); }

    template <class Call> void block(Call call) {
        requireOk(ClrEnterNative(clr));
        call();
        requireOk(ClrLeaveNative(clr));
    }

    // Has the audits follow a node that lives to the program's end.
    void watch(Node *node);
    void runFinalizers();
    void excludeGlobals(void *start, void *end);
    void reportCounters();

    ClrThread *const clr;
    const Step step;
    const bool barriers, exactRoots;

  private:
    Node *newOf(const ClrType *of, bool pinned) {
        return allocate<Node>(
            [&] { return pinned ? asNode(ClrAllocateObject(clr, of, true)) : CLR_NEW(clr, of, Node); });
    }

    // One that takes more than an allocation.
    Node *newRareHead(bool pinned);
    Node *newFinalizableBlock();

    template <class T, class Attempt> T *allocate(Attempt attempt) {
        void *object = attempt();
        return static_cast<T *>(CLR_UNLIKELY(!object) ? retry(attempt) : object);
    }

    // Dead objects that wait for their finalizers fill a heap through no fault of the collector's.
    template <class Attempt> [[gnu::cold, gnu::noinline]] void *retry(Attempt attempt) {
        void *object = nullptr;
        for (int tries = 0; type == Type::finalizer && !object && tries < 4; tries++) {
            runFinalizers();
            object = attempt();
        }
        require(object);
        return object;
    }

    const Type type;
    const size_t sideBytes;
    const bool audited;
    const ClrType *const nodeType, *const headType, *const bytesType;
};

void startCollector(const Plan &plan);

// Makes garbage while the program holds its data and changes nothing, and reports how far that has aged.
void auditSurvivors(Thread &thread, const Recipe &recipe);

// Makes garbage once the program has dropped its data, and reports how much it took to get the memory back.
void auditDrop(Thread &thread, const Recipe &recipe);

// Comes last, so that the pauses of the audits count too.
void reportPauses();

} // namespace cliffs
