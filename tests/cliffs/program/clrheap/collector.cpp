#include "collector.hpp"

#include "counters.hpp"
#include "types.hpp"

namespace cliffs {
namespace {

const ClrSlots nodeSlots = slots(3, CLR_SLOT_REFERENCE, offsetof(Node, left));

// The last word is a weak reference to the node itself, or the tag of `data`.
struct WideNode {
    Node node;
    uintptr_t last;
};

// Side memory is only reported and counted, since the checks see no more of it.
int64_t sideBytesOfHead;

void addSideMemory(ClrThread *thread, int64_t delta) {
    requireOk(ClrAddMemoryPressure(thread, delta));
    countSideMemory(delta);
}

void releaseHead(ClrObject *) {
    if (sideBytesOfHead) addSideMemory(ClrCurrentThread(), -sideBytesOfHead);
}

const ClrType *defineNode(const char *name, Type type) {
    ClrTypeDescriptor descriptor = describe(name, sizeof(Node));
    descriptor.fields = &nodeSlots;
    descriptor.fieldCount = 1;
    ClrSlots wideSlots[2] = {nodeSlots, slots(1, CLR_SLOT_WEAK, offsetof(WideNode, last))};
    switch (type) {
    case Type::plain:
    case Type::own: break;
    case Type::traced:
        descriptor.fieldCount = 0;
        descriptor.trace = [](ClrObject *node, ClrVisitor *visitor) {
            ClrVisitSlots(visitor, node, &nodeSlots);
        };
        break;
    case Type::release: descriptor.release = releaseHead; break;
    case Type::finalizer: descriptor.flags = CLR_TYPE_FINALIZABLE; break;
    case Type::aligned:
        descriptor.alignment = 32;
        descriptor.alignedOffset = offsetof(Node, id);
        break;
    case Type::tagByte:
        wideSlots[0].count = 2;
        wideSlots[1] = slots(1, CLR_SLOT_REFERENCE, offsetof(Node, data));
        wideSlots[1].tagOffset = offsetof(WideNode, last) - offsetof(Node, data);
        wideSlots[1].tagMask = wideSlots[1].tagBits = 1;
        [[fallthrough]];
    case Type::weakField:
        descriptor.instanceSize = sizeof(WideNode);
        descriptor.fields = wideSlots;
        descriptor.fieldCount = 2;
        break;
    }
    return define(descriptor);
}

struct {
    const ClrType *node, *head, *bytes;
} types;

uint32_t flagsOf(Step step) {
    switch (step) {
    case Step::blocks:
    case Step::mixed:
    case Step::full: return CLR_HEAP_NO_BARRIERS | CLR_HEAP_NEVER_MOVE;
    case Step::inPlace: return CLR_HEAP_NEVER_MOVE;
    case Step::exact: return CLR_HEAP_EXACT_ROOTS;
    case Step::anchored: return CLR_HEAP_STACKS_ONLY_PIN;
    default: return 0;
    }
}

ClrThread *attach() {
    ClrThread *thread = ClrCurrentThread();
    require(thread);
    return thread;
}

} // namespace

void startCollector(const Plan &plan) {
    std::string limit = "GCHeapHardLimit=" + std::to_string(plan.limitBytes / KB) + "K";
    const char *settings[] = {plan.limitBytes ? limit.c_str() : nullptr, nullptr};
    ClrHeapOptions options{sizeof options, flagsOf(plan.recipe.step), settings, nullptr, {}};
    if (plan.recipe.hold == Hold::tagged) options.values = valueEncoding;
    requireOk(ClrConfigureDefaultHeap(&options));
    sideBytesOfHead = plan.recipe.sideBytes;
    types.node = defineNode("Node", Type::plain);
    types.head = plan.recipe.type == Type::plain ? types.node : defineNode("Head", plan.recipe.type);
    types.bytes = defineArray("Bytes", 1, slots(0));
    startCounting(attach(), plan);
}

Thread::Thread(const Recipe &recipe)
    : clr(attach()), step(recipe.step), barriers(hasBarriers(step)),
      exactRoots(step == Step::exact || step == Step::anchored), type(recipe.type),
      sideBytes(recipe.sideBytes), audited(recipe.audited()), nodeType(types.node), headType(types.head),
      bytesType(types.bytes) {}

Node *Thread::newRareHead(bool pinned) {
    if (step == Step::blocks) return type == Type::finalizer ? newFinalizableBlock() : newNode();
    if (sideBytes) {
        Node *head = newOf(headType, pinned);
        addSideMemory(clr, sideBytes);
        return head;
    }
    if (type == Type::own) {
        const ClrType *own = defineNode("Own", type);
        Node *head = newOf(own, pinned);
        requireOk(ClrReleaseType(own));
        return head;
    }
    Node *head = newOf(headType, pinned);
    reinterpret_cast<WideNode *>(head)->last = type == Type::tagByte ? 1 : reinterpret_cast<uintptr_t>(head);
    return head;
}

// Registering never collects, so at a limit that is the host's job.
Node *Thread::newFinalizableBlock() {
    Node *head = newNode();
    head->type = headType; // for `runFinalizers` to check
    return allocate<Node>([&] {
        if (ClrRegisterForFinalize(clr, asObject(head), nullptr) == CLR_OK) return head;
        requireOk(ClrCollect(clr, 2, CLR_COLLECT_AGGRESSIVE));
        return ClrRegisterForFinalize(clr, asObject(head), nullptr) == CLR_OK ? head : nullptr;
    });
}

// Making a handle never collects, so at a limit that is the host's job.
ClrHandle *Thread::newHandle(uint32_t kind) {
    return allocate<ClrHandle>([&] {
        if (ClrHandle *handle = ClrCreateHandle(clr, nullptr, kind)) return handle;
        requireOk(ClrCollect(clr, 2, CLR_COLLECT_AGGRESSIVE));
        return ClrCreateHandle(clr, nullptr, kind);
    });
}

void Thread::runFinalizers() {
    if (type != Type::finalizer) return;
    while (ClrObject *object = ClrNextFinalizable(clr, nullptr))
        if (ClrTypeOf(object) != headType) stop(Exit::broken, "a finalizable object is damaged");
}

void Thread::excludeGlobals(void *start, void *end) {
    requireOk(ClrExcludeRoots(clr, start, static_cast<char *>(end) - static_cast<char *>(start)));
}

} // namespace cliffs
