using System.Text.Json;

// These depend on the settings that the test gives.
static class Settings
{
    public static void Print()
    {
        GC.Collect();
        Console.WriteLine(JsonSerializer.Serialize(new Dictionary<string, object>(GC.GetConfigurationVariables())
        {
            ["IsServerGC"] = GCSettings.IsServerGC,
            ["TotalAvailableMemoryBytes"] = GC.GetGCMemoryInfo().TotalAvailableMemoryBytes,
            ["GenerationOf100K"] = GC.GetGeneration(new byte[100_000]),
        }));
    }

    // Each kind of object fills most of the limit, fails cleanly, and leaves the heap fit for the next.
    public static void ExhaustTheLimit()
    {
        long limit = (long)GC.GetConfigurationVariables()["GCHeapHardLimit"];
        Func<object>[] makers =
        [
            () => new byte[200],
            () => new byte[1_000_000],
            () => GC.AllocateArray<byte>(5000, pinned: true),
            () => new Finalizable(_ => { }),
        ];
        foreach (var make in makers)
        {
            Throws<OutOfMemoryException>(() => { while (true) Sink = new Box(0) { Next = (Sink, make()) }; });
            long held = GC.GetTotalMemory(false);
            Sink = null;
            That(held > limit * 0.7 && held <= limit, $"{held} bytes fill the limit");
            CollectAndFinalize();
            Churn(2 * limit);
        }
    }

    static long Resident => long.Parse(File.ReadAllText("/proc/self/statm").Split(' ')[1]) * Environment.SystemPageSize;

    public static void AllocateSparseBuffers()
    {
        long before = Resident;
        var buffers = Enumerable.Range(0, 1000).Select(_ => new byte[1 << 20]).ToArray();
        foreach (var buffer in buffers) buffer[0] = 1;
        That(Resident - before < 64 << 20, $"{Resident - before} more bytes are resident");
        GC.KeepAlive(buffers);
    }

    // Nothing allocates while it sleeps, and afterwards no collection keeps bringing on the next.
    public static void DropAndSleep()
    {
        const int Spike = 512 << 20;
        System.Buffers.ArrayPool<byte>.Shared.Return(System.Buffers.ArrayPool<byte>.Shared.Rent(100));
        Apart(() => { for (int i = 0; i < Spike / 1024; i++) Sink = new Box(0) { Next = (Sink, new byte[960]) }; });
        That(Resident > Spike);
        Sink = null;
        int before = GC.CollectionCount(2);
        while (GC.CollectionCount(2) == before || GC.GetTotalMemory(false) > Spike / 8) Thread.Sleep(100);
        Thread.Sleep(1000);
        int afterwards = GC.CollectionCount(0);
        Thread.Sleep(6000);
        Equal(afterwards, GC.CollectionCount(0));
        That(Resident < Spike / 4, $"{Resident} bytes are resident");
    }

    // A store behind the barrier's back, for the verifier to find.
    public static unsafe void SkipTheBarrier()
    {
        var old = new object[10_000];
        GC.Collect();
        GC.Collect();
        GC.Collect(0);
        Unsafe.As<object, nint>(ref old[5000]) = AddressOf(Sink = new Box(0));
        GC.Collect(0);
        GC.KeepAlive(old);
    }
}
