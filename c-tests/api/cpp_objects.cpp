// clrheap.hpp: types, fields, arrays and strings.
#include <numeric>

#include "cpp_fixtures.hpp"

using namespace std::literals;
using Links = clr::Array<clr::Field<Link *>>;

static_assert(!std::is_copy_constructible_v<clr::Field<Link *>> && !std::is_copy_assignable_v<Link>);
static_assert(!std::is_trivially_copy_assignable_v<clr::Field<Link *>>, "std::copy would skip the barrier");

struct Entry {
    int64_t key;
    clr::Field<Link *> value;
};

struct Table : clr::WithTail<Table, Entry> {
    clr::Field<Link *> spares[2];
    Entry nested;
    clr::Field<int64_t *> interior;
    uintptr_t number;
};

static void makeOld() {
    clr::collect();
    clr::collect();
}

TEST(every_way_to_store_applies_the_barrier) {
    clr::Thread thread(exactHeap());
    clr::Root<Link *> direct = newLink(0), copied = newLink(0);
    clr::Root<Links *> array = clr::make<Links>(1000);
    makeOld();
    direct->next = newLink(1);
    clr::collect(0);
    CHECK_EQ(direct->next->id, 1);

    clr::Root<Link *> young = newLink(0);
    young->next = newLink(2);
    copied->next = young->next;
    std::copy(&young->next, &young->next + 1, array->end() - 1);
    clr::collect(0);
    clr::Root<Link *> moved = young->next;
    CHECK(copied->next == moved && array->at(999) == moved && moved->id == 2);
}

TEST(the_value_of_a_store_may_move_its_owner) {
    clr::Thread thread(exactHeap());
    auto collectThenMake = [](int64_t id) { return clr::collect(0), newLink(id); };
    clr::Root<Link *> owner = newLink(0);
    Link *before = owner;
    owner->next = collectThenMake(1);
    CHECK(owner != before && owner->next && owner->next->id == 1);

    clr::Handle<Links *> array(clr::make<Links>(1));
    (*array)[0] = collectThenMake(2);
    CHECK(array->at(0) && array->at(0)->id == 2);
}

TEST(a_type_has_the_fields_of_its_struct_and_no_others) {
    clr::Thread thread(exactHeap());
    clr::Root<Table *> table = clr::make<Table>(3);
    table->spares[1] = newLink(1);
    table->nested.value = newLink(2);
    table->at(2).value = newLink(3);
    table->interior = &newLink(4)->id;
    uintptr_t address = table->number = table->at(2).key =
        reinterpret_cast<uintptr_t>(table->spares[1].get());
    clr::collect(0);
    CHECK_NE(table->spares[1].get(), address);
    CHECK(table->spares[1]->id == 1 && table->nested.value->id == 2 && table->at(2).value->id == 3);
    CHECK_EQ(*table->interior, 4);
    CHECK(table->number == address && table->at(2).key == static_cast<int64_t>(address));
    CHECK_TEXT(ClrTypeName(table->type()), "Table");
    CHECK(table->as<Table>() == table && !table->as<Link>());
}

TEST(structs_that_cannot_live_in_the_heap_are_refused) {
    struct Defaulted : clr::Object {
        int count = 1;
    };
    struct Misplaced : Entry, clr::Object {};
    clr::Thread thread;
    CHECK_THROWS(clr::make<Defaulted>(), CLR_ARGUMENT, "Defaulted gives a member a default value");
    CHECK_THROWS(clr::make<Misplaced>(), CLR_ARGUMENT, "first base");
    CHECK_THROWS(std::make_unique<Link>(), CLR_INVALID_OPERATION, "belongs in a heap object");
}

TEST(elements_keep_their_alignment_across_moves) {
    struct alignas(64) Line {
        char bytes[64];
    };
    clr::Thread thread(exactHeap());
    for (int i = 0; i < 8; i++) {
        clr::Root<clr::Array<char> *> offset = clr::make<clr::Array<char>>(8 * i);
        clr::Root<clr::Array<Line> *> lines = clr::make<clr::Array<Line>>(2);
        Line *before = lines->data();
        clr::collect(0);
        volatile uintptr_t after = reinterpret_cast<uintptr_t>(lines->data());
        CHECK_NE(after, before);
        CHECK_EQ(after % 64, 0);
    }
}

TEST(arrays_are_typed_ranges_with_checked_lengths) {
    using Shorts = clr::Array<int16_t>;
    clr::Thread thread(exactHeap("GCStress=1"));
    clr::Root<Shorts *> array = clr::make<Shorts>(5);
    CHECK_EQ(array->data(), ClrElements(clr::raw(array)));
    std::iota(array->begin(), array->end(), 1);
    array = clr::resize(array.get(), 7);
    CHECK(std::vector<int>(array->begin(), array->end()) == std::vector<int>({1, 2, 3, 4, 5, 0, 0}));
    CHECK_THROWS(array->at(7), CLR_ARGUMENT_OUT_OF_RANGE, "index is 7");
    CHECK_THROWS(clr::make<Shorts>(-1), CLR_OVERFLOW, "-1");
    CHECK_THROWS(clr::make<Shorts>(4 * GIB + 1), CLR_OUT_OF_MEMORY, "4294967297");
}

TEST(strings_are_views_of_utf16) {
    clr::Thread thread(exactHeap("GCStress=1"));
    clr::Root<clr::String *> text = clr::String::fromUtf8("a\0é😀"sv);
    CHECK(text->view() == u"a\0é😀"sv && text->toUtf8() == "a\0é😀"sv && text->as<clr::String>());
    CHECK(text->substring(2, 1)->view() == u"é");
    CHECK(clr::String::concat(text, text)->view() == u"a\0é😀a\0é😀"sv);
    CHECK(clr::String::from({})->view().empty() && clr::String::fromUtf8({})->toUtf8().empty());
    CHECK_THROWS(text->substring(4, 2), CLR_ARGUMENT_OUT_OF_RANGE, "length");
    clr::Pin<clr::String *> pinned(text);
    clr::Native native;
    CHECK_THROWS(pinned->toUtf8(), CLR_INVALID_OPERATION, "native mode");
}

TEST(a_string_is_made_from_a_view_that_its_allocation_moves) {
    clr::Thread thread(exactHeap("GCStress=1"));
    std::u16string expected = u"the only reference to each of these strings is a view";
    std::u16string_view view = clr::String::from(expected)->view();
    for (size_t i = 1; i < expected.size(); i++) {
        view = clr::String::from(view.substr(1))->view();
        CHECK(view == expected.substr(i));
    }
}
