// clrheap.hpp: NaN-boxed values. They take eight bytes on every target, and so two words on some.
#include "cpp_fixtures.hpp"

constexpr uint64_t TAG_BITS = UINT64_C(0xFFFF) << 48, REFERENCE = UINT64_C(0xFFFC) << 48;
// Neither half of these is zero, so a half that is left out shows.
constexpr uint64_t NIL = UINT64_C(0xFFFA000000000001), DEAD = UINT64_C(0xFFFB000000000002);
constexpr uint64_t INTEGER = UINT64_C(0xFFF9) << 48;

struct Value {
    uint64_t bits;
};

static Value boxed(Link *link) { return {REFERENCE | reinterpret_cast<uintptr_t>(link)}; }

// All but its tag is that of a reference.
static Value lookalike(Link *link) { return {INTEGER | reinterpret_cast<uintptr_t>(link)}; }

static Link *unboxed(Value value) {
    CHECK_EQ(value.bits & TAG_BITS, REFERENCE);
    return reinterpret_cast<Link *>(static_cast<uintptr_t>(value.bits & ~TAG_BITS));
}

static clr::Heap boxingHeap() {
    return clr::Heap({CLR_HEAP_EXACT_ROOTS, {"HeapVerify=1"}, {TAG_BITS, REFERENCE, 0, 0}});
}

// With 32-bit words, the pointers leave the values after them at odd words.
struct Frame : clr::Object {
    clr::Field<Value> locals[2];
    clr::Field<Link *> plain;
    clr::Field<Value> last;
    clr::WeakField<Value, NIL> weak[2];
    clr::WeakField<Link *> plainWeak;
    clr::LongWeakField<Value, DEAD> longWeak;
    clr::Ephemeron<Value, Value, DEAD> entries[2];
};

static_assert(sizeof(clr::Field<Value>) == 8 && sizeof(clr::WeakField<Value, NIL>) == 8);
static_assert(sizeof(Frame) == 3 * sizeof(void *) + 10 * 8);

static void makeOld() {
    clr::collect();
    clr::collect();
}

TEST(fields_follow_references_and_keep_other_values_whole) {
    clr::Thread thread(boxingHeap());
    for (bool isOld : {false, true}) {
        clr::Root<Frame *> frame = clr::make<Frame>();
        if (isOld) makeOld();
        frame->plain = newLink(1);
        frame->last = boxed(newLink(2));
        frame->locals[1] = boxed(newLink(3));
        Link *before = unboxed(frame->locals[1]);
        frame->locals[0] = lookalike(before);
        clr::collect(0);
        CHECK_NE(unboxed(frame->locals[1]), before);
        CHECK_EQ(frame->locals[0].get().bits, lookalike(before).bits);
        CHECK(frame->plain->id == 1 && unboxed(frame->last)->id == 2 && unboxed(frame->locals[1])->id == 3);
    }
}

TEST(every_element_of_an_old_array_applies_the_barrier) {
    using Values = clr::Array<clr::Field<Value>>;
    constexpr int LENGTH = 200;
    clr::Thread thread(boxingHeap());
    clr::Root<Values *> values = clr::make<Values>(LENGTH);
    makeOld();
    for (int i = 0; i < LENGTH; i++) {
        Link *before = newLink(i);
        values->at(i) = boxed(before);
        clr::collect(0);
        CHECK_NE(unboxed(values->at(i)), before);
    }
    values = clr::resize(values.get(), LENGTH + 1);
    clr::collect(2, CLR_COLLECT_COMPACTING);
    for (int i = 0; i < LENGTH; i++) CHECK_EQ(unboxed(values->at(i))->id, i);
    CHECK_EQ(values->at(LENGTH).get().bits, 0);
}

TEST(roots_and_root_stacks_follow_references_and_keep_other_values_whole) {
    clr::Thread thread(boxingHeap());
    clr::Root<Value> root = boxed(newLink(1));
    Link *before = unboxed(root);
    clr::Root<Value> copy = root, number = lookalike(before);
    clr::RootStack<Value> stack(3);
    stack.push(lookalike(before));
    stack.push(boxed(newLink(2)));
    stack.push(boxed(newLink(3)));
    clr::WeakHandle<Link *> kept(unboxed(stack.at(1))), popped(unboxed(stack.pop()));
    clr::collect(0);
    CHECK_NE(unboxed(root), before);
    CHECK(unboxed(root)->id == 1 && unboxed(copy) == unboxed(root));
    CHECK_EQ(number.get().bits, lookalike(before).bits);
    CHECK_EQ(stack.at(0).bits, lookalike(before).bits);
    CHECK(unboxed(stack.at(1)) == kept.get() && kept->id == 2 && !popped.get());
}

TEST(weak_fields_and_ephemerons_get_all_of_their_tombstones) {
    clr::Thread thread(boxingHeap());
    for (bool isOld : {false, true}) {
        clr::Root<Frame *> frame = clr::make<Frame>();
        if (isOld) makeOld();
        clr::Root<Link *> target = newLink(1), dying = newLink(2);
        frame->weak[0] = frame->longWeak = frame->entries[0].key = boxed(target);
        frame->entries[0].value = boxed(newLink(3));
        frame->weak[1] = frame->entries[1].key = frame->entries[1].value = boxed(dying);
        frame->plainWeak = target;
        Link *before = target;
        dying = nullptr;
        clr::collect(0);
        CHECK_NE(target.get(), before);
        CHECK(unboxed(frame->weak[0]) == target && unboxed(frame->longWeak) == target);
        CHECK(unboxed(frame->entries[0].key) == target && unboxed(frame->entries[0].value)->id == 3);
        CHECK_EQ(frame->weak[1].get().bits, NIL);
        CHECK(frame->entries[1].key.get().bits == DEAD && frame->entries[1].value.get().bits == DEAD);
        CHECK(frame->plainWeak == target);

        Value number = frame->weak[1] = lookalike(target);
        target = nullptr;
        clr::collect();
        CHECK(frame->weak[0].get().bits == NIL && frame->longWeak.get().bits == DEAD && !frame->plainWeak);
        CHECK(frame->entries[0].key.get().bits == DEAD && frame->entries[0].value.get().bits == DEAD);
        CHECK_EQ(frame->weak[1].get().bits, number.bits);
    }
}

TEST(a_root_stack_keeps_values_of_eight_bytes_whose_tags_fit_a_word) {
    clr::Thread thread(clr::Heap({CLR_HEAP_EXACT_ROOTS, {"HeapVerify=1"}, {1, 0, 0, 0}}));
    clr::RootStack<Value> stack(4);
    for (int id = 0; id < 4; id++) stack.push({reinterpret_cast<uintptr_t>(newLink(id))});
    Value last = stack.at(3);
    clr::collect(0);
    CHECK_NE(stack.at(3).bits, last.bits);
    for (int id = 0; id < 4; id++)
        CHECK_EQ(reinterpret_cast<Link *>(static_cast<uintptr_t>(stack.at(static_cast<size_t>(id)).bits))->id,
                 id);
}
