// Each case runs with exact and with conservative roots, with a verified collection at every allocation.
#include "harness.h"
#include "programs.hpp"

using namespace bytecode;

static void underStress(uint32_t flags, void (*body)(bool exact)) {
    clr::Heap heap({flags, {"GCStress=1", "HeapVerify=1"}, Value::ENCODING});
    clr::Thread thread(heap);
    body(flags == CLR_HEAP_EXACT_ROOTS);
    CHECK_GT(ClrCollectionCount(clr::Thread::current(), 0), 0);
}

#define VM_TEST(name)                                                                                        \
    static void name(bool exact);                                                                            \
    TEST(name##_exact) { underStress(CLR_HEAP_EXACT_ROOTS, name); }                                          \
    TEST(name##_conservative) { underStress(0, name); }                                                      \
    static void name([[maybe_unused]] bool exact)

static std::string textOf(Value value) {
    CHECK(value.as<Bytes>());
    return std::string(value.as<Bytes>()->view());
}

static Program binary(Op op) {
    return {{2, 0, {}, {{Op::GetLocal, 1}, {Op::GetLocal, 2}, {op}, {Op::Return}}}};
}

static std::string failureOf(Vm &vm, const std::vector<Value> &arguments) try {
    vm.run(arguments);
    return "none";
} catch (const std::exception &error) {
    return error.what();
}

VM_TEST(a_closure_keeps_what_is_stored_in_it) {
    std::string piece("a\0\xFF", 3), expected;
    for (int i = 0; i < 100; i++) expected += piece;
    Vm vm(repeatProgram());
    CHECK(textOf(vm.run({Bytes::from(piece), 100.0})) == expected);
}

VM_TEST(strings_are_equal_by_their_bytes) {
    Vm vm(binary(Op::Equal));
    auto same = [&](const char *first, const char *second) {
        clr::Root<Value> kept(Bytes::from(first));
        Value other = Bytes::from(second);
        return vm.run({kept, other}).number() == 1;
    };
    CHECK(same("moved", "moved") && same("", "") && !same("moved", "mover"));
    CHECK_EQ(Bytes::from("a")->hash, 0xE40C292C);
    uint32_t hash = Bytes::from("costarring")->hash;
    CHECK_EQ(Bytes::from("liquid")->hash, hash);
    CHECK(!same("costarring", "liquid"));
}

// nest(n) is "<" + nest(n - 1) + ">", so every frame holds a string while the deeper ones allocate.
static Program nestProgram() {
    // clang-format off
    return {{1, 0, {"<", ">", -1.0, ""}, {
        {Op::GetLocal, 1}, {Op::JumpIfZero, 12},
        {Op::Constant, 0}, {Op::GetLocal, 0}, {Op::GetLocal, 1}, {Op::Constant, 2}, {Op::Add}, {Op::Call, 1},
        {Op::Add}, {Op::Constant, 1}, {Op::Add}, {Op::Return},
        {Op::Constant, 3}, {Op::Return},
    }}};
    // clang-format on
}

VM_TEST(every_frame_of_a_recursion_is_a_root) {
    Vm vm(nestProgram());
    CHECK(textOf(vm.run({60.0})) == std::string(60, '<') + std::string(60, '>'));
}

VM_TEST(a_double_that_looks_like_an_address_is_left_alone) {
    // Keeps its argument in a closure and on the stack while it allocates. Returns it if the two still agree.
    // clang-format off
    Vm vm({{1, 0, {"garbage"}, {
               {Op::GetLocal, 1}, {Op::Close, 1}, {Op::Constant, 0}, {Op::Constant, 0}, {Op::Add}, {Op::Pop},
               {Op::Call, 0}, {Op::GetLocal, 1}, {Op::Equal}, {Op::JumpIfZero, 12}, {Op::GetLocal, 1}, {Op::Return},
               {Op::Constant, 0}, {Op::Return}}},
           {0, 1, {}, {{Op::GetCapture, 0}, {Op::Return}}}});
    // clang-format on
    clr::Root<Bytes *> target = Bytes::from("target");
    uint64_t address = reinterpret_cast<uintptr_t>(target.get());
    CHECK_EQ(vm.run({__builtin_bit_cast(double, address)}).bits(), address);
    // A conservative scan finds `address` here, and so holds the target in place.
    if (exact) CHECK_NE(target.get(), address);
    CHECK(target->view() == "target");

    Value forged = __builtin_bit_cast(double, Value(target.get()).bits());
    CHECK(forged.isNumber() && std::isnan(forged.number()));
}

VM_TEST(a_fault_leaves_the_machine_usable) {
    Vm vm(binary(Op::Add));
    CHECK_TEXT(failureOf(vm, {Bytes::from("a"), 1.0}).c_str(), "expected two numbers or two strings");
    CHECK_TEXT(failureOf(vm, {1.0}).c_str(), "expected 2 arguments, not 1");
    CHECK(vm.run({1.5, 2.0}).number() == 3.5);

    Vm endless({{0, 0, {}, {{Op::GetLocal, 0}, {Op::Call, 0}}}});
    CHECK_CONTAINS(failureOf(endless, {}).c_str(), "stack is full");
}
