/* Replays data/arrays.tsv. */
#include "sizes.h"
#include "table.h"

typedef enum Call { INLINE_NEW, FCALL, FCALL_UNINITIALIZED, ALLOCATE_ARRAY, ALLOCATE_UNINITIALIZED } Call;

typedef struct Request {
    Call call;
    const ClrType *type;
    int32_t length, element_size;
    bool pinned, has_references, has_doubles;
} Request;

static Request read_request(const Table *row, Call call) {
    Request request = {.call = call,
                       .length = (int32_t)cell_number(row, "length"),
                       .element_size = (int32_t)cell_number(row, "elem_size"),
                       .pinned = cell_number(row, "pinned"),
                       .has_references = cell_number(row, "has_refs"),
                       .has_doubles = cell_is(row, "elem_kind", "double")};
    if (cell_is(row, "elem_kind", "object")) request.element_size = WORD_BYTES;
    request.type = request.has_doubles
                       ? define_doubles()
                       : ClrDefineArrayType(cell(row, "elem_kind"), (uint32_t)request.element_size,
                                            &(uint32_t){0}, request.has_references);
    CHECK(request.type);
    return request;
}

static ClrObject *allocate(ClrThread *thread, Request request) {
    uint32_t flags = request.pinned ? CLR_ALLOC_PINNED_OBJECT_HEAP : 0;
    switch (request.call) {
    case INLINE_NEW: return ClrNewArray(thread, request.type, request.length);
    case FCALL: return AllocateNewArray(request.type, request.length, flags);
    case FCALL_UNINITIALIZED:
        return AllocateNewArray(request.type, request.length, flags | CLR_ALLOC_ZEROING_OPTIONAL);
    case ALLOCATE_ARRAY: return ClrAllocateArray(thread, request.type, request.length, request.pinned);
    default: return ClrAllocateUninitializedArray(thread, request.type, request.length, request.pinned);
    }
}

static bool may_hold_old_bytes(Request request) {
    if (request.has_references) return false;
    if (request.call == ALLOCATE_UNINITIALIZED)
        return request.pinned || request.length >= 2048 / request.element_size;
    return request.call == FCALL_UNINITIALIZED;
}

static void soil(ClrObject *array, Request request) {
    size_t size = (size_t)request.length * (size_t)request.element_size;
    if (!request.has_references) {
        memset(ClrElements(array), 0xAB, size);
        return;
    }
    ClrObject **words = ClrElements(array), *outside_the_heap = ClrEmptyString();
    for (size_t i = 0; i < size / sizeof *words; i++) words[i] = outside_the_heap;
}

/* Each round allocates over what the one before soiled. */
static void check_zeroed(ClrThread *thread, Request request) {
    size_t size = (size_t)request.length * (size_t)request.element_size;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < (size < 4096 ? 20 : 1); i++) {
            ClrObject *array = allocate(thread, request);
            CHECK(array);
            CHECK_BYTES(ClrElements(array), 0, size);
            soil(array, request);
        }
        collect(thread, 2);
    }
}

static void check_rules(const Table *row, Request request) {
    Footprint footprint =
        array_footprint(DOTNET_WORD, request.length, cell_number(row, "elem_size"), request.has_doubles);
    CHECK_EQ(footprint.bytes, cell_number(row, "allocated_bytes"));
    CHECK_EQ(generation_at_birth(footprint, request.pinned), cell_number(row, "generation"));
    CHECK_TEXT(heap_for(footprint, request.pinned), cell(row, "heap"));
}

static void check_row(ClrThread *thread, const Table *row, Request request) {
    check_rules(row, request);
    Footprint footprint =
        array_footprint(WORD_BYTES, request.length, request.element_size, request.has_doubles);
    int64_t before = GetAllocatedBytesForCurrentThread();
    ClrObject *array = allocate(thread, request);
    CHECK(array);
    CHECK_EQ(GetAllocatedBytesForCurrentThread() - before, footprint.bytes);
    CHECK_EQ(ClrTypeOf(array), request.type);
    CHECK_EQ(ClrLength(array), request.length);
    CHECK_EQ(ClrGetGeneration(thread, array), generation_at_birth(footprint, request.pinned));
    CHECK_TEXT(heap_of_only_object(thread, array), heap_for(footprint, request.pinned));
    if (may_hold_old_bytes(request)) return;
    CHECK_EQ(cell_number(row, "nonzero_seen"), 0);
    check_zeroed(thread, request);
}

static Call call_of(const Table *row) {
    if (cell_is(row, "api", "new")) return FCALL;
    if (cell_is(row, "api", "AllocateNewArray")) return FCALL_UNINITIALIZED;
    if (cell_is(row, "api", "AllocateArray")) return ALLOCATE_ARRAY;
    CHECK_TEXT(cell(row, "api"), "AllocateUninitializedArray");
    return ALLOCATE_UNINITIALIZED;
}

static void replay(const char *settings) {
    ClrThread *thread = start_exact_heap(settings);
    int replayed = 0, refused = 0;
    for (Table row = open_table("arrays.tsv"); next_row(&row); replayed++) {
        Request request = read_request(&row, call_of(&row));
        bool is_pair = request.call == ALLOCATE_ARRAY || request.call == ALLOCATE_UNINITIALIZED;
        if (is_pair && request.pinned && request.has_references) {
            /* On purpose, as in .NET 5 and 6. The call that the message points to must match the row. */
            CHECK_NULL(allocate(thread, request), CLR_ARGUMENT, "AllocateNewArray");
            request.call = request.call == ALLOCATE_ARRAY ? FCALL : FCALL_UNINITIALIZED;
            refused++;
        }
        check_row(thread, &row, request);
        if (cell_is(&row, "api", "new")) check_row(thread, &row, read_request(&row, INLINE_NEW));
    }
    CHECK_EQ(replayed, 750);
    CHECK_EQ(refused, 54);
}

TEST(every_row) { replay(""); }

TEST(every_row_with_the_verifier) { replay("HeapVerify=1"); }
