using System.Collections.Concurrent;
using System.Diagnostics.Tracing;

static class Counters
{
    static long Growth(Func<long> counter, int length)
    {
        long before = counter();
        Sink = new byte[length];
        return counter() - before;
    }

    // The inexact counters also fall by a context's unused bytes if the allocation collects.
    static long GrowthAfterCollecting(Func<long> counter, int length)
    {
        Growth(counter, length);
        GC.Collect();
        return Growth(counter, length);
    }

    public static void AllocatedBytesAreExact()
    {
        foreach (var counter in new Func<long>[] { GC.GetAllocatedBytesForCurrentThread, () => GC.GetTotalAllocatedBytes(true) })
        {
            Growth(counter, 0);
            for (int round = 0; round < 3; round++) Equal(128, Growth(counter, 100));
            Equal(1_000_024, Growth(counter, 1_000_000));
        }
        Equal(1_000_024, GrowthAfterCollecting(() => GC.GetTotalAllocatedBytes(false), 1_000_000));
        long before = GC.GetAllocatedBytesForCurrentThread();
        GC.Collect();
        Equal(before, GC.GetAllocatedBytesForCurrentThread());
    }

    public static void EndedThreadsCountInTheTotalOnly()
    {
        long theirs = 0;
        void RunThreads()
        {
            for (int index = 0; index < 50; index++)
            {
                var thread = new Thread(() => { Churn(100_000); theirs += GC.GetAllocatedBytesForCurrentThread(); });
                thread.Start();
                thread.Join();
            }
        }
        RunThreads();
        CollectAndFinalize();
        theirs = 0;
        var (total, own) = (GC.GetTotalAllocatedBytes(true), GC.GetAllocatedBytesForCurrentThread());
        RunThreads();
        (total, own) = (GC.GetTotalAllocatedBytes(true) - total, GC.GetAllocatedBytesForCurrentThread() - own);
        That(theirs >= 5_000_000 && own < 100_000);
        // The finalizer thread allocates a little too.
        That(total - own - theirs is >= 0 and < 20_000);
    }

    public static void TotalMemoryFollowsLiveData()
    {
        GC.GetTotalMemory(true);
        long empty = GC.GetTotalMemory(true);
        Sink = new byte[1_000_000];
        long holding = GC.GetTotalMemory(true);
        Sink = null;
        That(Math.Abs(holding - empty - 1_000_024) <= 64);
        Equal((2, 2, 2), CollectionsDuring(() => That(GC.GetTotalMemory(true) < empty + 1000)));
        Equal(1_000_024, GrowthAfterCollecting(() => GC.GetTotalMemory(false), 1_000_000));
    }

    public static void MemoryInfoDescribesTheLastCollection()
    {
        var kept = Apart(() => new byte[1_000_000]);
        GC.Collect();
        GC.Collect();
        var full = GC.GetGCMemoryInfo();
        Sink = new byte[1000];
        var later = GC.GetGCMemoryInfo();
        Equal((full.Index, full.HeapSizeBytes), (later.Index, later.HeapSizeBytes));
        Equal((GC.CollectionCount(0), 2, false), (full.Index, full.Generation, full.Concurrent));
        var generations = full.GenerationInfo.ToArray();
        Equal(5, generations.Length);
        Equal(full.HeapSizeBytes, generations.Sum(generation => generation.SizeAfterBytes));
        Equal(full.FragmentedBytes, generations.Sum(generation => generation.FragmentationAfterBytes));
        That(full.PromotedBytes > kept.Length && full.TotalCommittedBytes >= full.HeapSizeBytes);
        That(full.PauseDurations is [{ Ticks: > 0 }, { Ticks: 0 }] && GC.GetTotalPauseDuration() >= full.PauseDurations[0]);
        That(full.MemoryLoadBytes > 0 && full.MemoryLoadBytes <= full.TotalAvailableMemoryBytes);
        That(full.HighMemoryLoadThresholdBytes > full.TotalAvailableMemoryBytes / 2);

        Apart(() => { for (int index = 0; index < 3; index++) _ = new Finalizable(_ => { }); });
        GC.Collect(0);
        var young = GC.GetGCMemoryInfo();
        Equal((full.Index + 1, 0, 3), (young.Index, young.Generation, young.FinalizationPendingCount));
        That(young.PromotedBytes < 100_000);
        Equal((young.Index, full.Index), (GC.GetGCMemoryInfo(GCKind.Ephemeral).Index, GC.GetGCMemoryInfo(GCKind.FullBlocking).Index));
        Equal((0, 0), (GC.GetGCMemoryInfo(GCKind.Background).Index, GC.GetGCMemoryInfo(GCKind.Background).HeapSizeBytes));
        GC.KeepAlive(kept);
    }

    public static void AutomaticYoungCollectionsCountForGeneration0()
    {
        var (all, middle, _) = CollectionsDuring(() => Churn(200 << 20));
        That(all > 3 && middle < all / 3, $"{all}, {middle}");
        var recent = new byte[2_000][];
        (all, middle, var old) = CollectionsDuring(() => { for (int index = 0; index < 3_000_000; index++) recent[index % recent.Length] = new byte[100]; });
        That(all > middle && middle > old, $"{all}, {middle}, {old}");
    }

#if NET9_0_OR_GREATER
    public static void TheMeterHasCollectionsOfGeneration0()
    {
        Churn(200 << 20);
        var counts = new Dictionary<object, long>();
        using var listener = new System.Diagnostics.Metrics.MeterListener();
        listener.InstrumentPublished = (instrument, _) => { if (instrument.Name == "dotnet.gc.collections") listener.EnableMeasurementEvents(instrument); };
        listener.SetMeasurementEventCallback<long>((_, count, tags, _) => counts[tags[0].Value] = count);
        listener.Start();
        listener.RecordObservableInstruments();
        That(counts["gen0"] > counts["gen1"] + counts["gen2"]);
    }
#endif

    // The counter `time-in-gc`. It is about the last collection alone, however long the process has idled before.
    public static void TimeInCollectionsIsRecent()
    {
        var percent = typeof(GC).GetMethod("GetLastGCPercentTimeInGC", BindingFlags.Static | BindingFlags.NonPublic).CreateDelegate<Func<int>>();
        Thread.Sleep(500);
        int most = 0;
        for (int round = 0; round < 5; round++)
        {
            GC.Collect();
            most = Math.Max(most, percent());
        }
        That(most > 2 * GC.GetGCMemoryInfo().PauseTimePercentage, $"{most}");
    }

    sealed class Listener : EventListener
    {
        public readonly TaskCompletionSource<Dictionary<string, double>> Polled = new();
        readonly Dictionary<string, double> values = [];

        protected override void OnEventSourceCreated(EventSource source)
        {
            var interval = new Dictionary<string, string> { ["EventCounterIntervalSec"] = "0.1" };
            if (source.Name == "System.Runtime") EnableEvents(source, EventLevel.Informational, EventKeywords.All, interval);
        }

        protected override void OnEventWritten(EventWrittenEventArgs written)
        {
            if (written.Payload is [IDictionary<string, object> counter] && counter.TryGetValue("Mean", out var mean)
                && !values.TryAdd((string)counter["Name"], (double)mean))
                Polled.TrySetResult(values);
        }
    }

    // What dotnet-counters shows.
    public static async Task EventCountersHaveValues()
    {
        Sink = new byte[1_000_000];
        GC.Collect();
        GC.Collect();
        using var listener = new Listener();
        var values = await listener.Polled.Task;
        foreach (string name in new[] { "gc-heap-size", "gc-committed", "gen-2-size", "loh-size", "poh-size" })
            That(values[name] > 0, name);
        // In whole megabytes.
        That(values["gen-0-gc-budget"] <= (long)GC.GetConfigurationVariables()["GCGen0MaxBudget"] / 1e6);
    }

    sealed class CollectionListener : EventListener
    {
        const EventKeywords Collections = (EventKeywords)1;
        public readonly BlockingCollection<EventWrittenEventArgs> Events = [];

        protected override void OnEventSourceCreated(EventSource source)
        {
            if (source.Name == "Microsoft-Windows-DotNETRuntime") EnableEvents(source, EventLevel.Informational, Collections);
        }

        protected override void OnEventWritten(EventWrittenEventArgs written) => Events.Add(written);

        public Dictionary<string, object> Next(string name)
        {
            var next = Events.GetConsumingEnumerable().First(written => written.EventName.StartsWith(name));
            return next.PayloadNames.Zip(next.Payload).ToDictionary();
        }
    }

    public static void CollectionsSendEvents()
    {
        const uint ForAllocation = 0, Induced = 1;
        using var listener = new CollectionListener();
        Sink = new byte[1_000_000];
        GC.Collect();
        var info = GC.GetGCMemoryInfo(GCKind.FullBlocking);
        Churn(8 << 20);
        Dictionary<string, object> start;
        do start = listener.Next("GCStart"); while ((uint)start["Count"] < info.Index);
        Equal((info.Index, 2u, Induced), ((uint)start["Count"], (uint)start["Depth"], (uint)start["Reason"]));
        Equal(start["Count"], listener.Next("GCEnd")["Count"]);
        Equal((ulong)info.GenerationInfo[3].SizeAfterBytes, listener.Next("GCHeapStats")["GenerationSize3"]);
        Equal(ForAllocation, listener.Next("GCStart")["Reason"]);
    }
}
