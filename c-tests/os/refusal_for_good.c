/* What os_refusal.c does with limits that only some systems have: the OS gives no more, and the heap goes on.
 */
#include "filling.h"
#include "refusals.h"

TEST(no_addresses_to_start_is_an_error) {
    refuse(RESERVE, 0, FOR_GOOD);
    CHECK_NULL(ClrCurrentThread(), CLR_OUT_OF_MEMORY, "the OS refused");
    stop_refusing();
    CHECK(ClrCurrentThread());
}

TEST(a_heap_that_gets_no_more_memory_reuses_what_it_has) {
    ClrThread *thread = start_exact_heap("RetainVM=1");
    Chain chain;
    start_chain(thread, &chain);
    grow_chain(thread, &chain, 256, 32 * MIB);
    refuse(COMMIT, 0, FOR_GOOD);
    CHECK_NULL(ClrNewArray(thread, bytes_type, 256 * MIB), CLR_OUT_OF_MEMORY, "the OS refused");
    while (extend_chain(thread, &chain, 256, false)) CHECK_LT(chain.bytes, 128 * MIB);
    CHECK_CONTAINS(ClrLastErrorMessage(), "the OS refused");
    drop_chain(&chain);
    churn(thread, 64 * MIB);
    CHECK_GT(capacity_for(thread, 256, false), 24 * MIB);
    stop_refusing();
    CHECK(ClrNewArray(thread, bytes_type, 256 * MIB));
}
