// Objects for a heap walk to find, or to miss. Each way of being held has a type of its own.
namespace Planted;

sealed class Leaked(int id) { public readonly Payload Payload = new(id); }
sealed class Payload(long id) { public readonly long Id = id; }
sealed class Cache { public readonly List<Leaked> Entries = new(8192); }
sealed class OnStack;
sealed class ByInteriorPointer { public long Field; }
sealed class ByStrongHandle;
record struct ByPinnedHandle(long Field);
sealed class TableKey;
sealed class TableValue;
sealed class InLargeArray;
record struct OnPinnedHeap(long Field);
sealed class AwaitsFinalizer { ~AwaitsFinalizer() => Sink = null; }
sealed class DeadSuppressed { ~DeadSuppressed() => Sink = null; }
sealed class DeadOld;
sealed class DeadYoung;
sealed class DeadKey;
sealed class DeadValue(DeadKey key) { public readonly DeadKey Key = key; }
record struct DeadLarge(long Field);
record struct DeadPinned(long Field);

static class Garden
{
    static Cache leakingCache;
    static TableKey[] keys;
    static InLargeArray[] largeArray;
    static OnPinnedHeap[] pinnedArray;
    static readonly ConditionalWeakTable<object, object> table = [];

    static T[] Many<T>(int count) where T : new() => Enumerable.Range(0, count).Select(_ => new T()).ToArray();

    // Runs `meanwhile` with all of it in place.
    public static void Keep(Action meanwhile)
    {
        Apart(PlantOld);
        using var gate = new FinalizerGate();
        Apart(PlantYoung);
        var onStack = Apart(() => new OnStack());
        ref long inside = ref Apart(() => new ByInteriorPointer()).Field;
        Apart(meanwhile);
        GC.KeepAlive(onStack);
        AddressOf(ref inside);
    }

    static void PlantOld()
    {
        var doomed = (Many<DeadOld>(3000), new DeadLarge[20_000], GC.AllocateArray<DeadPinned>(500, pinned: true));
        leakingCache = new();
        for (int id = 0; id < 3000; id++) leakingCache.Entries.Add(new(id));
        largeArray = Many<InLargeArray>(12_000);
        pinnedArray = GC.AllocateArray<OnPinnedHeap>(500, pinned: true);
        GC.Collect();
        GC.Collect();
        // They must outlive the collection that closes the gate.
        Sink = doomed;
    }

    static void PlantYoung()
    {
        for (int id = 3000; id < 5000; id++) leakingCache.Entries.Add(new(id));
        GCHandle.Alloc(new ByStrongHandle());
        GCHandle.Alloc(new ByPinnedHandle[10], GCHandleType.Pinned);
        keys = Many<TableKey>(7);
        foreach (var key in keys) table.Add(key, new TableValue());
        foreach (var key in Many<DeadKey>(7)) table.Add(key, new DeadValue(key));
        foreach (var item in Many<DeadYoung>(50)) GCHandle.Alloc(item, GCHandleType.Weak);
        foreach (var item in Many<DeadSuppressed>(4)) GC.SuppressFinalize(item);
        Sink = Many<AwaitsFinalizer>(3);
        Sink = null;
    }
}
