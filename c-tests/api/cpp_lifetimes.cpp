// clrheap.hpp: weak fields, ephemerons and finalizers.
#include "cpp_fixtures.hpp"

using Entry = clr::Ephemeron<Link *>;
using Table = clr::Array<Entry>;

static_assert(sizeof(clr::WeakField<Link *>) == sizeof(void *) && sizeof(Entry) == 2 * sizeof(void *));
static_assert(!std::is_copy_constructible_v<clr::WeakField<Link *>> && !std::is_copy_constructible_v<Entry>);
static_assert(!std::is_trivially_copy_assignable_v<Entry>, "std::copy would skip the barrier");

// Each kind lies next to each other one, so that runs of slots must be kept apart.
struct Mixed : clr::Object {
    clr::Field<Link *> before;
    clr::WeakField<Link *> weak[2];
    clr::Field<Link *> between;
    Entry entries[2];
    clr::Field<Link *> after;
    clr::WeakField<int64_t *> interior;
    clr::Ephemeron<Mixed *, Link *> incomplete;
};

TEST(a_weak_field_follows_a_move_and_is_cleared) {
    clr::Thread thread(exactHeap());
    clr::Root<Mixed *> owner = clr::make<Mixed>();
    clr::Root<Link *> target = newLink(7);
    owner->weak[0] = newLink(8);
    owner->weak[1] = target;
    owner->interior = &target->id;
    Link *before = target;
    clr::collect(0);
    CHECK_NE(target.get(), before);
    CHECK(!owner->weak[0] && owner->weak[1] == target && owner->interior == &target->id);
    target = nullptr;
    clr::collect();
    CHECK(!owner->weak[1] && !owner->interior);
}

TEST(each_field_keeps_its_own_strength) {
    clr::Thread thread(exactHeap("GCStress=1"));
    clr::Root<Mixed *> owner = clr::make<Mixed>();
    owner->before = newLink(1);
    owner->between = newLink(2);
    owner->after = newLink(3);
    owner->weak[0] = newLink(0);
    owner->weak[1] = newLink(0);
    owner->entries[0].key = owner->before;
    owner->entries[0].value = newLink(4);
    owner->entries[1].value = newLink(0);
    owner->entries[1].key = newLink(0);
    owner->incomplete.key = owner;
    owner->incomplete.value = newLink(5);
    clr::collect();
    CHECK(owner->before->id == 1 && owner->between->id == 2 && owner->after->id == 3);
    CHECK(owner->entries[0].value->id == 4 && owner->incomplete.value->id == 5);
    CHECK(!owner->weak[0] && !owner->weak[1] && !owner->entries[1].key && !owner->entries[1].value);
}

TEST(stores_into_old_weak_slots_apply_the_barrier) {
    clr::Thread thread(exactHeap());
    clr::Root<Mixed *> direct = clr::make<Mixed>(), copied = clr::make<Mixed>();
    clr::Root<clr::Array<clr::WeakField<Link *>> *> array =
        clr::make<clr::Array<clr::WeakField<Link *>>>(1000);
    clr::Root<Table *> table = clr::make<Table>(1000);
    clr::collect();
    clr::collect();
    clr::Root<Link *> young = newLink(7);
    direct->weak[0] = young;
    array->at(999) = direct->weak[0];
    array->at(500) = newLink(0);
    copied->entries[0].key = array->at(999);
    copied->entries[0].value = newLink(8);
    table->at(999) = copied->entries[0];
    Link *before = young;
    clr::collect(0);
    CHECK_NE(young.get(), before);
    CHECK(direct->weak[0] == young && array->at(999) == young && !array->at(500));
    CHECK(table->at(999).key == young && table->at(999).value == copied->entries[0].value);
    CHECK_EQ(table->at(999).value->id, 8);
}

TEST(an_ephemeron_dies_though_its_value_refers_to_its_key) {
    clr::Thread thread(exactHeap("GCStress=1"));
    clr::Root<Table *> table = clr::make<Table>(1);
    clr::Root<Link *> key = newLink(1);
    (*table)[0].key = key;
    (*table)[0].value = newLink(2);
    (*table)[0].value->next = key;
    clr::WeakHandle<Link *> value(table->at(0).value);
    table = clr::resize(table.get(), 2);
    clr::collect();
    CHECK(table->at(0).key == key && table->at(0).value == value.get() && value->id == 2);
    key = nullptr;
    clr::collect();
    CHECK(!table->at(0).key && !table->at(0).value && !value.get());
}

// A reference, or a number with its low bit set.
struct Tagged {
    uintptr_t bits;
};

static Tagged tagged(Link *link) { return {reinterpret_cast<uintptr_t>(link)}; }

TEST(each_encoded_slot_gets_its_own_tombstone) {
    struct Cells : clr::Object {
        clr::WeakField<Tagged, 3> first;
        clr::WeakField<Tagged, 5> second;
        clr::Ephemeron<Tagged, Tagged, 7> dying, numbered;
    };
    clr::Thread thread(clr::Heap({CLR_HEAP_EXACT_ROOTS, {"HeapVerify=1"}, {1, 0, 0, 0}}));
    clr::Root<Cells *> cells = clr::make<Cells>();
    CHECK_EQ(cells->first.get().bits, 0);
    cells->first = cells->second = tagged(newLink(0));
    cells->dying.key = cells->dying.value = tagged(newLink(0));
    cells->numbered.key = Tagged{41};
    cells->numbered.value = tagged(newLink(9));
    clr::collect();
    CHECK(cells->first.get().bits == 3 && cells->second.get().bits == 5);
    CHECK(cells->dying.key.get().bits == 7 && cells->dying.value.get().bits == 7);
    CHECK_EQ(cells->numbered.key.get().bits, 41);
    CHECK_EQ(reinterpret_cast<Link *>(cells->numbered.value.get().bits)->id, 9);
}

TEST(weak_slots_outside_the_heap_are_refused) {
    CHECK_THROWS(clr::WeakField<Link *>(), CLR_INVALID_OPERATION, "belongs in a heap object");
    CHECK_THROWS(Entry(), CLR_INVALID_OPERATION, "belongs in a heap object");
}

TEST(a_waiting_finalizer_loses_weak_fields_and_keeps_ephemerons) {
    clr::Thread thread(exactHeap());
    clr::Root<Mixed *> owner = clr::make<Mixed>();
    owner->weak[0] = owner->entries[0].key = newLink(1);
    clr::registerForFinalize(owner->weak[0]);
    owner->entries[0].value = newLink(2);
    clr::collect();
    CHECK(!owner->weak[0] && owner->entries[0].value->id == 2);
    CHECK(clr::nextFinalizable() == owner->entries[0].key);
    clr::collect();
    CHECK(!owner->entries[0].key && !owner->entries[0].value);
}

TEST(a_long_weak_field_follows_a_resurrection) {
    struct Watcher : clr::Object {
        clr::WeakField<Link *> weak;
        clr::LongWeakField<Link *> longWeak;
        clr::LongWeakField<Tagged, 3> encoded;
    };
    clr::Thread thread(clr::Heap({CLR_HEAP_EXACT_ROOTS, {"HeapVerify=1"}, {1, 0, 0, 0}}));
    clr::Root<Watcher *> watcher = clr::make<Watcher>();
    watcher->weak = watcher->longWeak = newLink(7);
    watcher->encoded = tagged(watcher->weak);
    clr::registerForFinalize(watcher->weak);
    clr::collect();
    CHECK(!watcher->weak && watcher->longWeak->id == 7);
    CHECK_EQ(watcher->encoded.get().bits, tagged(watcher->longWeak).bits);
    CHECK(clr::nextFinalizable() == watcher->longWeak);
    clr::collect();
    CHECK(!watcher->longWeak && watcher->encoded.get().bits == 3);
}

static Link *newRegistered(int64_t id, const char *data) {
    clr::Root<Link *> link = newLink(0);
    link->next = newLink(id);
    clr::registerForFinalize(link, const_cast<char *>(data));
    return link;
}

// Lists the data and the id of each, after a collection such as a finalizer may cause.
static std::string drain() {
    std::string seen;
    void *data;
    while (clr::Root<clr::Object *> dead = clr::nextFinalizable(&data)) {
        clr::collect(2, CLR_COLLECT_COMPACTING);
        seen += static_cast<char *>(data) + std::to_string(dead->as<Link>()->next->id);
    }
    return seen;
}

TEST(finalizers_come_by_death_then_by_registration_with_their_data) {
    clr::Thread thread(exactHeap());
    clr::Root<Link *> late = newRegistered(1, "a");
    newRegistered(2, "b");
    newRegistered(3, "c");
    CHECK(!clr::nextFinalizable());
    clr::collect();
    late = nullptr;
    clr::collect();
    std::string seen = drain();
    CHECK_TEXT(seen.c_str(), "b2c3a1");
    clr::collect();
    CHECK(!clr::nextFinalizable());
}

TEST(a_shutdown_queues_the_living_but_not_the_suppressed) {
    clr::Thread thread(exactHeap());
    clr::Root<Link *> living = newRegistered(1, "a"), suppressedLate = newRegistered(2, "b");
    clr::suppressFinalize(newRegistered(3, "c"));
    clr::collect();
    CHECK(!clr::nextFinalizable());
    clr::queueAllFinalizers();
    clr::suppressFinalize(suppressedLate);
    CHECK(drain() == "a1");
}

TEST(an_empty_queue_is_told_from_a_failure) {
    clr::Thread thread(exactHeap());
    newRegistered(1, "a");
    clr::collect();
    // Unknown to the header, so that it is the library that refuses.
    clr::check(ClrEnterNative(clr::Thread::current()));
    CHECK_THROWS(clr::nextFinalizable(), CLR_INVALID_OPERATION, "native mode");
    CHECK_THROWS(clr::queueAllFinalizers(), CLR_INVALID_OPERATION, "native mode");
    clr::check(ClrLeaveNative(clr::Thread::current()));
    CHECK(drain() == "a1");
}

TEST(a_cleared_handle_is_told_from_a_refused_read) {
    clr::Thread thread(exactHeap());
    clr::Handle<Link *> strong(newLink(7));
    clr::WeakHandle<Link *> weak(newLink(8));
    clr::collect();
    clr::check(ClrEnterNative(clr::Thread::current()));
    CHECK_THROWS(strong.get(), CLR_INVALID_OPERATION, "native mode");
    CHECK_THROWS(weak.get(), CLR_INVALID_OPERATION, "native mode");
    clr::check(ClrLeaveNative(clr::Thread::current()));
    CHECK(!weak.get() && strong->id == 7);
}

TEST(what_cannot_be_finalized_is_refused) {
    CHECK_THROWS(clr::nextFinalizable(), CLR_INVALID_OPERATION, "in no heap");
    clr::Thread thread(exactHeap());
    CHECK_THROWS(clr::registerForFinalize(nullptr), CLR_ARGUMENT_NULL, "object");
    CHECK_THROWS(clr::suppressFinalize(nullptr), CLR_ARGUMENT_NULL, "object");
    CHECK_THROWS(clr::registerForFinalize(reinterpret_cast<clr::Object *>(ClrEmptyString())), CLR_ARGUMENT,
                 "heap");
}
