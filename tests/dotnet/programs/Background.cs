static class Background
{
    static long Last(GCKind kind) => GC.GetGCMemoryInfo(kind).Index;

    // It takes the markers many pauses to come to the end.
    static object Chain(object end) => Enumerable.Range(0, 1_500_000).Aggregate(end, (next, _) => new Box(0) { Next = next });

    public static void ACollectionThatNeedNotBlockIsConcurrent()
    {
        Equal(GCLatencyMode.Interactive, GCSettings.LatencyMode);
        var dead = Apart(() => new WeakReference(Sparse(1, index => new Box(index))[0]));
        long ephemeral = Last(GCKind.Ephemeral);
        Equal((1, 1, 1), CollectionsDuring(CollectInBackground));
        Equal(ephemeral, Last(GCKind.Ephemeral));
        var info = GC.GetGCMemoryInfo(GCKind.Background);
        That(info.Concurrent && info.Generation == 2 && info.Index == GC.CollectionCount(0));
        That(info.PauseDurations[0] > TimeSpan.Zero && info.PauseDurations[1] > TimeSpan.Zero);
        Equal(0, Last(GCKind.FullBlocking));
        That(!dead.IsAlive);
    }

    // A caller that waited for the cycle could never find it under way.
    static long BeginCycle()
    {
        for (int tries = 0; tries < 20; tries++)
        {
            GC.Collect();
            Equal((1, 1, 1), CollectionsDuring(AskWithoutBlocking));
            if (Last(GCKind.Background) < GC.CollectionCount(0)) return GC.CollectionCount(0);
        }
        throw new InvalidDataException("each call returned only when its cycle had ended");
    }

    public static void TheCallerGoesOnAndTheCycleEndsUnaided()
    {
        var chain = Chain(null);
        long index = BeginCycle();
        GC.Collect(0);
        while (Last(GCKind.Background) < index) Thread.Sleep(1);
        Equal((index, index + 1), (Last(GCKind.Background), Last(GCKind.Ephemeral)));
        Equal(index + 1, GC.CollectionCount(0));
        That(GC.GetGCMemoryInfo(GCKind.Background).PromotedBytes > 1_500_000 * 32);
        GC.KeepAlive(chain);
    }

    public static void ABlockingCollectionEndsTheCycleToo()
    {
        var chain = Chain(null);
        long index = BeginCycle();
        GC.Collect();
        Equal((index, index + 1, index + 1), (Last(GCKind.Background), Last(GCKind.FullBlocking), Last(GCKind.Any)));
        GC.KeepAlive(chain);
    }

    // The runtime asks for another only after five times as long as the last has taken.
    public static void MemoryPressureLeavesTimeBetweenCycles()
    {
        var chain = Chain(null);
        GC.Collect();
        GC.Collect();
        int ended = 0, begun = GC.CollectionCount(2);
        var (idle, running, clock) = (TimeSpan.Zero, TimeSpan.Zero, System.Diagnostics.Stopwatch.StartNew());
        for (long last = Last(GCKind.Background); ended < 3; clock.Restart())
        {
            GC.AddMemoryPressure(1 << 28);
            Thread.Sleep(1);
            GC.RemoveMemoryPressure(1 << 28);
            if (last != (last = Last(GCKind.Background))) ended++;
            bool isRunning = GC.CollectionCount(2) - begun > ended;
            if (isRunning && ended < 2) running += clock.Elapsed;
            if (!isRunning && ended > 0) idle += clock.Elapsed;
        }
        That(running > TimeSpan.Zero && idle > running / 2, $"{running} in cycles, and {idle} between them");
        GC.KeepAlive(chain);
    }

    public static void AnOptimizedRequestNeedNotBlockEither()
    {
        var kept = new List<byte[]>();
        for (int begun = 0; begun == 0; begun = CollectionsDuring(() => GC.Collect(2, GCCollectionMode.Optimized, blocking: false)).Item3)
            kept.Add(GC.AllocateArray<byte>(20_000, pinned: true));
        That(Last(GCKind.FullBlocking) < GC.CollectionCount(0));
    }

    sealed class Proxy
    {
        public static volatile bool WasFinalized;

        ~Proxy() => WasFinalized = true;
    }

    sealed unsafe class Proxies : ComWrappers
    {
        protected override ComInterfaceEntry* ComputeVtables(object item, CreateComInterfaceFlags flags, out int count) => throw new NotSupportedException();

        protected override object CreateObject(nint external, CreateObjectFlags flags) => new Proxy();

        protected override void ReleaseObjects(System.Collections.IEnumerable objects) => throw new NotSupportedException();
    }

    public static void AProxyThatIsFinalizedIsNotHandedOutAgain()
    {
        var (proxies, wrappers) = (new Proxies(), new Handles.Wrappers());
        nint unknown = wrappers.GetOrCreateComInterfaceForObject(new Box(0), CreateComInterfaceFlags.None);
        var first = Apart(() => new WeakReference(Sink = proxies.GetOrCreateObjectForComInstance(unknown, CreateObjectFlags.None), true));
        GC.Collect();
        GC.Collect();
        Sink = null;
        CollectInBackground();
        GC.WaitForPendingFinalizers();
        That(Proxy.WasFinalized);
        That(proxies.GetOrCreateObjectForComInstance(unknown, CreateObjectFlags.None) != first.Target);
        GC.KeepAlive(wrappers);
    }

    public static void InBatchModeItBlocks()
    {
        GCSettings.LatencyMode = GCLatencyMode.Batch;
        AskWithoutBlocking();
        Equal(0, Last(GCKind.Background));
        That(GC.GetGCMemoryInfo(GCKind.FullBlocking) is { Index: > 0, Concurrent: false });
    }

    public static void TheLatencyModeDecidesHowABigHeapIsCollected()
    {
        var kept = Enumerable.Range(0, 64_000).Select(_ => new object[125]).ToArray();
        foreach (var mode in new[] { GCLatencyMode.Interactive, GCLatencyMode.SustainedLowLatency, GCLatencyMode.Batch })
        {
            GC.Collect();
            GCSettings.LatencyMode = mode;
            int before = GC.CollectionCount(2);
            // Pinned arrays are born old.
            while (GC.CollectionCount(2) == before) Sink = GC.AllocateArray<byte>(100_000, pinned: true);
            Equal(mode == GCLatencyMode.Batch, Last(GCKind.FullBlocking) == GC.CollectionCount(0));
        }
        GC.KeepAlive(kept);
    }

    // The verifier checks each cycle's marks, so this tests the runtime's own barrier and its bulk copy.
    public static void ReferencesMoveWhileItMarks()
    {
        const int Shelves = 64, Places = 600;
        var shelves = Sparse(Shelves, shelf => Enumerable.Range(shelf * Places, Places).Select(id => new Box(id)).ToArray());
        var cycles = Task.Run(() => { for (int cycle = 0; cycle < 10; cycle++) CollectInBackground(); });
        var (random, spare) = (new Random(1), new Box[8]);
        while (!cycles.IsCompleted)
        {
            var (from, to, at) = (shelves[random.Next(Shelves)], shelves[random.Next(Shelves)], random.Next(Places - 8));
            (from[at], to[0]) = (to[0], from[at]);
            Array.Copy(from, at, spare, 0, spare.Length);
            Array.Copy(to, at, from, at, spare.Length);
            Array.Copy(spare, 0, to, at, spare.Length);
        }
        cycles.Wait();
        That(Last(GCKind.Background) > 0);
        That(shelves.SelectMany(shelf => shelf).Select(box => box.Value).Order().SequenceEqual(Enumerable.Range(0, Shelves * Places)));
    }

    // The cycle cannot mark the chain within the pause that queues its finalizable head.
    public static void ALongWeakReferenceNeverGivesAnOwnerOfWhatIsFinalized()
    {
        bool? wasAlive = null;
        WeakReference owner = null;
        Apart(() =>
        {
            Sink = new Box(0) { Next = new Finalizable(_ => wasAlive = owner.IsAlive) { Child = Chain(null) } };
            owner = new WeakReference(Sink, trackResurrection: true);
        });
        GC.Collect();
        GC.Collect();
        Sink = null;
        CollectInBackground();
        GC.WaitForPendingFinalizers();
        Equal(false, wasAlive);
    }

    // The collector watches a slot that it promotes if the target is unmarked. The runtime's barrier then takes the
    // whole page to be watched.
    public static void AStoreNearAPromotedSlotIsSeen()
    {
        const int Boxes = 4;
        var (chain, shelf, watchers) = Apart(() =>
        {
            var boxes = Enumerable.Range(0, Boxes).Select(id => new Box(id)).ToArray();
            return (Chain(boxes), new WeakReference(boxes), boxes.Select(box => new WeakReference(box)).ToArray());
        });
        GC.Collect();
        GC.Collect();
        int before = GC.CollectionCount(0);
        var cycle = Task.Run(CollectInBackground);
        while (GC.CollectionCount(0) == before) Thread.Yield();
        var holders = Enumerable.Range(0, Boxes).Select(id =>
        {
            var holder = new object[300];
            holder[0] = shelf.Target;
            while (GC.GetGeneration(holder) < 2) GC.Collect(1);
            var boxes = (Box[])holder[0];
            (holder[holder.Length / 2], boxes[id]) = (boxes[id], null);
            return holder;
        }).ToArray();
        cycle.Wait();
        Equal(Boxes, watchers.Count(watcher => watcher.IsAlive));
        GC.KeepAlive((chain, holders));
    }
}
