static class Check
{
    // A store here keeps the JIT from removing an allocation or putting it on the stack.
    public static object Sink;

    public static void That(bool holds, [CallerArgumentExpression(nameof(holds))] string claim = null)
    {
        if (!holds) throw new InvalidDataException($"not true: {claim}");
    }

    public static void Equal<T>(T expected, T actual, [CallerArgumentExpression(nameof(actual))] string what = null)
    {
        if (!EqualityComparer<T>.Default.Equals(expected, actual))
            throw new InvalidDataException($"{what} is {actual}, not {expected}");
    }

    public static T Throws<T>(Action action, [CallerArgumentExpression(nameof(action))] string what = null)
        where T : Exception
    {
        try { action(); }
        catch (T expected) { return expected; }
        throw new InvalidDataException($"{what} did not throw {typeof(T).Name}");
    }

    // Runs in a frame of its own, so that the caller's stack holds none of its references.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static T Apart<T>(Func<T> work) => work();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Apart(Action work) => work();

    // Not inlined, because the JIT would assume that two calls give the same result.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static nint AddressOf(object item) => Unsafe.As<object, nint>(ref item);

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static unsafe nint AddressOf(ref long element) => (nint)Unsafe.AsPointer(ref element);

    public static void Compact() => GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);

    public static void AskWithoutBlocking() => GC.Collect(2, GCCollectionMode.Forced, blocking: false);

    // Returns once the background collection has ended.
    public static void CollectInBackground()
    {
        long before = GC.GetGCMemoryInfo(GCKind.Background).Index;
        AskWithoutBlocking();
        while (GC.GetGCMemoryInfo(GCKind.Background).Index == before) Thread.Sleep(1);
    }

    public static void CollectAndFinalize()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    public static (int, int, int) Counts() => (GC.CollectionCount(0), GC.CollectionCount(1), GC.CollectionCount(2));

    public static (int, int, int) CollectionsDuring(Action work)
    {
        var before = Counts();
        work();
        var after = Counts();
        return (after.Item1 - before.Item1, after.Item2 - before.Item2, after.Item3 - before.Item3);
    }

    public static void Churn(long bytes, int each = 1000)
    {
        for (long done = 0; done < bytes; done += each) Sink = new byte[each - 24];
        Sink = null;
    }

    // Old objects with garbage between them, which the next compaction moves.
    public static T[] Sparse<T>(int count, Func<int, T> make)
    {
        var pairs = Enumerable.Range(0, count).Select(index => (Kept: make(index), Padding: new byte[2000])).ToArray();
        GC.Collect(1);
        GC.Collect(1);
        var kept = pairs.Select(pair => pair.Kept).ToArray();
        Array.Clear(pairs);
        return kept;
    }
}

sealed class Box(int value)
{
    public int Value = value;
    public object Next;
}

sealed class Finalizable(Action<Finalizable> onFinalize)
{
    public object Child;
    ~Finalizable() => onFinalize(this);
}

// Holds up the finalizer thread, so that objects can be looked at while they wait for it.
sealed class FinalizerGate : IDisposable
{
    readonly ManualResetEventSlim entered = new(), opened = new();

    public FinalizerGate()
    {
        Apart(() => { _ = new Finalizable(_ => { entered.Set(); opened.Wait(); }); });
        GC.Collect();
        entered.Wait();
    }

    public void Dispose()
    {
        opened.Set();
        GC.WaitForPendingFinalizers();
    }
}
