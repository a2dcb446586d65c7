#include <clrheap_inline.h>
#include <inttypes.h>
#include <stdio.h>

int main(void) {
    const ClrType *ints = ClrDefineArrayType("int[]", sizeof(int), NULL, 0);
    ClrObject *kept = AllocateNewArray(ints, 100, 0);          /* a local variable keeps it alive */
    for (int i = 0; i < 1000000; i++) FastAllocateString(100); /* garbage, collected on the way */
    printf("%d ints kept, %" PRId64 " bytes allocated\n", ClrLength(kept),
           GetAllocatedBytesForCurrentThread());
    return 0;
}
