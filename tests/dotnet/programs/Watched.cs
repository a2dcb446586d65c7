using Planted;

// What `Tracer` and the profiler watch. A case prints facts, a line each: a name and numbers.
static class Watched
{
    internal const string Waiting = "waiting";

    // Lets the tracer attach, or detach.
    static void Wait()
    {
        if (Environment.GetEnvironmentVariable("WATCHED_WAITS") == null) return;
        Console.WriteLine(Waiting);
        Console.ReadLine();
    }

    static void Tell(string name, params long[] numbers) => Console.WriteLine($"{name} {string.Join(' ', numbers)}");

    static long LastBackground => GC.GetGCMemoryInfo(GCKind.Background).Index;

    // Takes long to mark, and adds no edges to a dump.
    static object Ballast() => Enumerable.Range(0, 16).Select(_ => new object[500_000]).ToArray();

    static void WaitForADump()
    {
        Tell("literal", AddressOf(Waiting));
        Wait();
        Wait();
    }

    public static void Garden() => Planted.Garden.Keep(WaitForADump);

    static void DuringCycles(Action work)
    {
        var (ballast, stop) = (Ballast(), new CancellationTokenSource());
        GC.Collect();
        var asker = new Thread(() =>
        {
            for (; !stop.IsCancellationRequested; Thread.Sleep(1)) AskWithoutBlocking();
        }) { IsBackground = true };
        asker.Start();
        That(SpinWait.SpinUntil(() => LastBackground > 0, TimeSpan.FromMinutes(1)));
        work();
        stop.Cancel();
        asker.Join();
        GC.KeepAlive(ballast);
    }

    // The stock collector may announce its first background collection and then make it a blocking one.
    static void PassTheFirstCycle()
    {
        DuringCycles(() => { });
        GC.Collect();
    }

    public static void GardenDuringCycles() => Planted.Garden.Keep(() => DuringCycles(WaitForADump));

    sealed class Small { public long A = 1, B = 2, C = 3, D = 4, E = 5, F = 6; }
    record struct Medium(long Field);
    record struct Large(long Field);
    record struct Pinned(long Field);
    record struct Filler(long Field);

    // Tells the numbers of the last collections before and during `work`, and the bytes that it allocated.
    static void Phase(string name, Action work)
    {
        GC.Collect();
        var (before, bytes) = (GC.CollectionCount(0), GC.GetAllocatedBytesForCurrentThread());
        work();
        Tell(name, before, GC.CollectionCount(0), GC.GetAllocatedBytesForCurrentThread() - bytes);
    }

    static void AllocateUntilCollected(int atLeast, Func<object> make)
    {
        for (int before = GC.CollectionCount(0); atLeast > 0 || GC.CollectionCount(0) == before; atLeast--) Sink = make();
    }

    // Allocates during cycles until some have had another collection inside. The list takes longer to mark than a
    // nursery takes to fill.
    static void CollectInsideACycle()
    {
        object ballast = null;
        // The stock collector tells a profiler of no start for a young collection that shares a cycle's first pause.
        GCSettings.LatencyMode = GCLatencyMode.Batch;
        for (int i = 0; i < 2_000_000; i++) ballast = new Box(i) { Next = ballast };
        GCSettings.LatencyMode = GCLatencyMode.Interactive;
        for (int attempt = 0, nested = 0; attempt < 100 && nested < 2; attempt++)
        {
            GC.Collect();
            int before = GC.CollectionCount(0);
            AskWithoutBlocking();
            AllocateUntilCollected(0, () => new Filler[1000]);
            if (Math.Max(LastBackground, GC.GetGCMemoryInfo(GCKind.FullBlocking).Index) <= before) nested++;
        }
        GC.KeepAlive(ballast);
    }

    static void TellCounts(string name)
    {
        var counts = Counts();
        Tell(name, counts.Item1, counts.Item2, counts.Item3, GC.GetTotalAllocatedBytes(precise: true));
    }

    public static void EveryReason()
    {
        PassTheFirstCycle();
        var kept = Enumerable.Range(0, 100_000).Select(id => new Payload(id)).ToArray();
        Wait();
        GC.Collect();
        TellCounts("first");
        Phase("small", () => AllocateUntilCollected(400_000, () => new Small()));
        Phase("medium", () => AllocateUntilCollected(4000, () => new Medium[400]));
        Phase("large", () => AllocateUntilCollected(100, () => new Large[30_000]));
        Phase("pinned", () => { for (int i = 0; i < 1000; i++) Sink = GC.AllocateArray<Pinned>(1000, pinned: true); });
        Sink = null;
        for (int generation = 0; generation <= 2; generation++) Phase($"induced{generation}", () => GC.Collect(generation));
        var info = GC.GetGCMemoryInfo(GCKind.FullBlocking);
        Tell("heap", info.Index, info.HeapSizeBytes, info.PromotedBytes);
        Phase("compacting", Compact);
        Phase("aggressive", () => GC.Collect(2, GCCollectionMode.Aggressive, blocking: true, compacting: true));
        Phase("unforced", AskWithoutBlocking);
        Phase("nested", CollectInsideACycle);
        GC.Collect();
        TellCounts("last");
        Wait();
        GC.KeepAlive(kept);
    }

    // Tells where objects are after each kind of collection, and the number of that collection.
    public static void Movement()
    {
        PassTheFirstCycle();
        Wait();
        var known = new object[40];
        var places = new long[1 + known.Length];
        void Locate()
        {
            do
            {
                places[0] = GC.CollectionCount(0);
                for (int i = 0; i < known.Length; i++) places[1 + i] = AddressOf(known[i]);
            } while (places[0] != GC.CollectionCount(0));
            Tell("places", places);
        }
        var padding = new object[known.Length];
        for (int i = 0; i < known.Length; i++) (padding[i], known[i]) = (new Filler[500], new Payload(i));
        (known[0], known[1], known[2]) = (new Large[30_000], GC.AllocateArray<Pinned>(10, pinned: true), new Pinned[10]);
        GCHandle.Alloc(known[2], GCHandleType.Pinned);
        Action[] steps =
        [
            () => AllocateUntilCollected(0, () => new Filler[100]),
            () => GC.Collect(1),
            GC.Collect,
            () => { Array.Clear(padding); Compact(); },
            () => { Sink = Ballast(); GC.Collect(); },
            // A blocking collection waits for the cycle to end.
            () => { AskWithoutBlocking(); GC.Collect(); },
        ];
        Tell("known", known.Length);
        Locate();
        foreach (var step in steps)
        {
            step();
            Locate();
        }
        Wait();
    }

    static void TellClasses(params Type[] types)
    {
        foreach (var type in types) Tell(type.Name, type.TypeHandle.Value);
    }

    // Objects of every age and size die and survive through every kind of collection.
    static void Turnover()
    {
        var (random, shelf, id) = (new Random(1), new object[1500], 0);
        void Replace()
        {
            for (int i = 0; i < 500; i++)
            {
                Sink = new Filler[random.Next(100)];
                shelf[random.Next(shelf.Length)] = (++id % 100) switch
                {
                    0 => new Large[12_000],
                    1 => GC.AllocateArray<Pinned>(100, pinned: true),
                    < 10 => new object[] { new Payload(id), null, Waiting, new Payload(-id) },
                    _ => new Leaked(id),
                };
            }
        }
        Action[] steps =
        [
            () => AllocateUntilCollected(0, () => new Filler[100]),
            () => AllocateUntilCollected(0, () => new Filler[100]),
            () => GC.Collect(0),
            () => GC.Collect(1),
            () => AllocateUntilCollected(0, () => new Large[30_000]),
            AskWithoutBlocking,
            () => AllocateUntilCollected(0, () => new Filler[100]),
            GC.Collect,
            Compact,
        ];
        foreach (var step in steps)
        {
            Replace();
            var pin = GCHandle.Alloc(new Pinned[3], GCHandleType.Pinned);
            step();
            pin.Free();
        }
        GC.KeepAlive(shelf);
    }

    public static void Profiled()
    {
        TellClasses(typeof(Payload), typeof(Leaked), typeof(OnStack), typeof(ByInteriorPointer), typeof(ByStrongHandle),
            typeof(ByPinnedHandle[]), typeof(TableKey), typeof(TableValue), typeof(AwaitsFinalizer), typeof(DeadSuppressed),
            typeof(DeadOld), typeof(DeadYoung), typeof(InLargeArray[]), typeof(OnPinnedHeap[]));
        Turnover();
        Planted.Garden.Keep(() => Phase("garden", GC.Collect));
        Tell("background", LastBackground);
        TellCounts("last");
    }

    public static void ProfiledBriefly()
    {
        TellClasses(typeof(Payload));
        Turnover();
    }

    public static void ProfiledLate()
    {
        TellClasses(typeof(Payload));
        DuringCycles(Wait);
        GC.Collect();
        long before = LastBackground;
        Turnover();
        Tell("background", before, LastBackground);
        Wait();
    }

    // The newest objects lie in the thread's allocation context.
    public static unsafe void Counted()
    {
        var profiler = NativeLibrary.Load(Environment.GetEnvironmentVariable("CORECLR_PROFILER_PATH"));
        var count = (delegate* unmanaged<nint, nint>)NativeLibrary.GetExport(profiler, "count_instances");
        var kept = new List<Payload>();
        DuringCycles(() =>
        {
            for (int round = 0; round < 20; round++)
            {
                kept.AddRange(Enumerable.Range(0, 100).Select(id => new Payload(id)));
                Tell("counts", count(typeof(Payload).TypeHandle.Value));
                Churn(1 << 20);
            }
        });
        GC.KeepAlive(kept);
    }

    public static void ProfiledLightly()
    {
        object[] still = [new Large[30_000], GC.AllocateArray<Pinned>(10, pinned: true)];
        Tell("still", AddressOf(still[0]), AddressOf(still[1]));
        Turnover();
        CollectInsideACycle();
        GC.Collect();
        Tell("background", LastBackground);
        TellCounts("last");
        GC.KeepAlive(still);
    }
}
