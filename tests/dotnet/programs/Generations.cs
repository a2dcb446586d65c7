static unsafe class Generations
{
    public static void SurvivorsMoveUpOneGeneration()
    {
        Equal(2, GC.MaxGeneration);
        (string, string)[] histories = [("000", "111"), ("111", "122"), ("222", "122"), ("0012", "1122"), ("102", "112")];
        foreach (var (collected, expected) in histories)
        {
            var box = new Box(0);
            Equal(expected, string.Concat(collected.Select(digit => { GC.Collect(digit - '0'); return GC.GetGeneration(box); })));
        }
    }

    public static void ACollectionCountsForYoungerGenerationsToo()
    {
        Equal((1, 0, 0), CollectionsDuring(() => GC.Collect(0)));
        Equal((1, 1, 0), CollectionsDuring(() => GC.Collect(1)));
        foreach (int generation in new[] { 2, 3, 100 }) Equal((1, 1, 1), CollectionsDuring(() => GC.Collect(generation)));
        Equal((0, 0, 0), CollectionsDuring(() => GC.Collect(2, GCCollectionMode.Optimized)));
        Equal(0, GC.CollectionCount(3));
        Throws<ArgumentOutOfRangeException>(() => GC.Collect(-1));
        Throws<ArgumentOutOfRangeException>(() => GC.CollectionCount(-1));
    }

    public static void ADeadPinnedHeapArrayWaitsForAFullCollection()
    {
        var weak = Apart(() => new WeakReference(GC.AllocateArray<byte>(100, pinned: true)));
        GC.Collect(0);
        GC.Collect(1);
        That(weak.IsAlive);
        GC.Collect(2);
        That(!weak.IsAlive);
    }

    // The stock collector waits for a full collection.
    public static void ADeadLargeArrayDiesYoung()
    {
        var weak = Apart(() => new WeakReference(new byte[100_000]));
        GC.Collect(0);
        That(!weak.IsAlive);
    }

    public static void OldArraysKeepYoungObjectsThroughEveryKindOfStore()
    {
        object[][] arrays = [new object[4000], new object[40_000], GC.AllocateArray<object>(4000, pinned: true)];
        var structs = new (long, object, long)[4000];
        GC.Collect();
        GC.Collect();
        Apart(() =>
        {
            foreach (var array in arrays)
            {
                array[0] = new Box(0);
                Interlocked.Exchange(ref array[1000], new Box(1));
                Array.Copy(new object[] { new Box(2), null, null }, 0, array, 2000, 3);
                array.AsSpan()[3000] = new Box(3);
            }
            structs[2000] = Apart(() => (1L, (object)new Box(4), 1L));
        });
        GC.Collect(0);
        Churn(1 << 20);
        foreach (var array in arrays)
            for (int index = 0; index < 4; index++) Equal(index, ((Box)array[1000 * index]).Value);
        Equal(4, ((Box)structs[2000].Item2).Value);
        Throws<ArgumentException>(() => GCHandle.Alloc(arrays[2], GCHandleType.Pinned));
    }

    public static void PinnedObjectsStayWhileTheirNeighboursMove()
    {
        byte[] byHandle = new byte[100], byFixed = new byte[100], loose = new byte[100];
        var before = (AddressOf(byHandle), AddressOf(byFixed), AddressOf(loose));
        var handle = GCHandle.Alloc(byHandle, GCHandleType.Pinned);
        fixed (byte* inside = &byFixed[50])
        {
            for (int round = 0; round < 3; round++) Compact();
            Equal((before.Item1, before.Item2), (AddressOf(byHandle), AddressOf(byFixed)));
        }
        That(AddressOf(loose) != before.Item3);
        handle.Free();
    }

    public static void InteriorPointersKeepAndFollowTheirArray()
    {
        Span<long> tail = Apart(() => new long[] { 1, 2, 3, 4 }).AsSpan(3);
        ref long end = ref MemoryMarshal.GetReference(Apart(() => new long[] { 5, 6 }).AsSpan(2));
        nint before = AddressOf(ref end);
        for (int round = 0; round < 3; round++) Compact();
        Churn(1 << 20);
        That(AddressOf(ref end) != before);
        Equal((4, 6), (tail[0], Unsafe.Subtract(ref end, 1)));
    }

    public static void FrozenObjectsHaveNoGeneration()
    {
        foreach (var frozen in new object[] { "a literal", string.Empty, typeof(int) }) Equal(int.MaxValue, GC.GetGeneration(frozen));
        That(!ReferenceEquals(Apart(() => new byte[0]), Apart(() => new byte[0])));
    }

    // Hashing an object while it is locked gives it a sync block.
    public static void SyncBlocksFollowYoungAndCompactedObjects()
    {
        var hashes = new int[500];
        var boxes = Sparse(hashes.Length, index =>
        {
            var box = new Box(index);
            Monitor.Enter(box);
            hashes[index] = box.GetHashCode();
            return box;
        });
        var before = Array.ConvertAll(boxes, AddressOf);
        Compact();
        That(boxes.Count(box => AddressOf(box) != before[box.Value]) > 250);
        Churn(4 << 20);
        CollectAndFinalize();
        foreach (var box in boxes) Equal((hashes[box.Value], true), (box.GetHashCode(), Monitor.IsEntered(box)));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static unsafe void WhilePinned(Box box, Action work)
    {
        fixed (int* value = &box.Value)
        {
            work();
            Equal(box.Value, *value);
        }
    }

    public static void SyncBlocksFollowObjectsAroundAPin()
    {
        var boxes = Sparse(200, index => new Box(index));
        var hashes = Array.ConvertAll(boxes, box => { lock (box) return box.GetHashCode(); });
        GC.Collect(0);
        WhilePinned(boxes[100], () =>
        {
            Compact();
            Equal(2, GC.GetGeneration(boxes[100]));
        });
        GC.Collect(0);
        Churn(4 << 20);
        CollectAndFinalize();
        for (int index = 0; index < 1000; index++) lock (Sink = new Box(0)) Sink.GetHashCode();
        That(hashes.SequenceEqual(boxes.Select(box => box.GetHashCode())));
    }

    public static void HeadersAreTheRuntimesOwn()
    {
        static uint Header(object item) => *(uint*)(AddressOf(item) - 4);
        GC.Collect();
        object first = Sink = new object(), second = Sink = new object();
        Equal(24, AddressOf(second) - AddressOf(first));
        Equal(0, *(long*)(AddressOf(first) - 8));
        uint hash = (uint)first.GetHashCode();
        var suppressed = new Finalizable(_ => { });
        GC.SuppressFinalize(suppressed);
        lock (second)
        {
            Compact();
            Equal((0x0C00_0000 | hash, (uint)Environment.CurrentManagedThreadId, 0x4000_0000u), (Header(first), Header(second), Header(suppressed)));
        }
    }
}
