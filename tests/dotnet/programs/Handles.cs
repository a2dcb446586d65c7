using System.Collections;

static class Handles
{
    // A short weak, a long weak and a dependent handle to one object.
    sealed class Watch(object target)
    {
        readonly GCHandle shortWeak = GCHandle.Alloc(target, GCHandleType.Weak);
        readonly GCHandle longWeak = GCHandle.Alloc(target, GCHandleType.WeakTrackResurrection);
        readonly DependentHandle dependent = new(target, new Box(7));

        public (bool, bool, bool) Set =>
            Apart(() => (shortWeak.Target != null, longWeak.Target != null, dependent.Dependent is Box { Value: 7 }));

        public int Generation => Apart(() => GC.GetGeneration(longWeak.Target));
    }

    public static void LongHandlesOutlastTheWaitForAFinalizer()
    {
        Watch parent, child;
        using (new FinalizerGate())
        {
            (parent, child) = Apart(() =>
            {
                var waiting = new Finalizable(_ => { }) { Child = new Box(0) };
                return (new Watch(waiting), new Watch(waiting.Child));
            });
            GC.Collect();
            Equal(((false, true, true), (false, true, true), 1), (parent.Set, child.Set, parent.Generation));
            GC.Collect();
            Equal((false, true, true), parent.Set);
        }
        Equal((false, true, true), parent.Set);
        GC.Collect();
        Equal(((false, false, false), (false, false, false)), (parent.Set, child.Set));
    }

    public static void LongHandlesFollowAResurrection()
    {
        int runs = 0;
        var watch = Apart(() => new Watch(new Finalizable(self => { Sink = self; runs++; })));
        CollectAndFinalize();
        CollectAndFinalize();
        Equal((false, true, true), watch.Set);
        Sink = null;
        CollectAndFinalize();
        Equal(((false, false, false), 1), (watch.Set, runs));
    }

    public static void WithoutAFinalizerAllClearAtOnce()
    {
        var (plain, suppressed) = Apart(() =>
        {
            var finalizable = new Finalizable(_ => { });
            GC.SuppressFinalize(finalizable);
            return (new Watch(new Box(0)), new Watch(finalizable));
        });
        GC.Collect(0);
        Equal(((false, false, false), (false, false, false)), (plain.Set, suppressed.Set));
    }

    public static void EveryKindFollowsACompaction()
    {
        var boxes = Sparse(500, index => new Box(index));
        GCHandleType[] types = [GCHandleType.Weak, GCHandleType.WeakTrackResurrection, GCHandleType.Normal];
        var handles = Array.ConvertAll(boxes, box => GCHandle.Alloc(box, types[box.Value % 3]));
        var dependents = Array.ConvertAll(boxes, box => new DependentHandle(box, boxes[499 - box.Value]));
        var before = Array.ConvertAll(boxes, AddressOf);
        Compact();
        That(boxes.Count(box => AddressOf(box) != before[box.Value]) > 250);
        foreach (var box in boxes)
        {
            Equal(box, handles[box.Value].Target);
            Equal((box, boxes[499 - box.Value]), dependents[box.Value].TargetAndDependent);
        }
    }

    public static void AnOldHandleTakesAYoungTarget()
    {
        var handle = GCHandle.Alloc(new Box(0));
        GC.Collect();
        GC.Collect();
        Apart(() => { handle.Target = new Box(1); });
        GC.Collect(0);
        Churn(1 << 20);
        Equal(1, ((Box)handle.Target).Value);
    }

    public static void ADeadKeyClearsItsHandleWhateverHoldsTheValue()
    {
        var rooted = new Box(0);
        var handles = Apart(() =>
        {
            var key = new Box(0);
            return new DependentHandle[] { new(key, new Box(1) { Next = key }), new(new Box(0), rooted), new(null, rooted) };
        });
        Equal((null, null), handles[2].TargetAndDependent);
        GC.Collect();
        foreach (var handle in handles) Equal((null, null), handle.TargetAndDependent);
        GC.KeepAlive(rooted);
    }

    public static void ChainsHoldInAnyOrder()
    {
        var handles = Apart(() =>
        {
            var boxes = Enumerable.Range(0, 5001).Select(index => new Box(index)).ToArray();
            var order = Enumerable.Range(0, 5000).ToArray();
            new Random(1).Shuffle(order);
            Sink = boxes[0];
            return Array.ConvertAll(order, index => new DependentHandle(boxes[index], boxes[index + 1]));
        });
        foreach (int generation in new[] { 0, 1, 2 })
        {
            GC.Collect(generation);
            Apart(() => That(handles.All(handle => ((Box)handle.Dependent).Value == ((Box)handle.Target).Value + 1)));
        }
        Sink = null;
        GC.Collect();
        That(handles.All(handle => handle.Target == null));
    }

    public static void AnOldKeyKeepsAYoungValue()
    {
        var key = new Box(0);
        var replaced = new DependentHandle(key, null);
        GC.Collect();
        GC.Collect();
        var created = Apart(() => new DependentHandle(key, new Box(1)));
        Apart(() => { replaced.Dependent = new Box(2); });
        GC.Collect(0);
        Churn(1 << 20);
        Equal((1, 2), (((Box)created.Dependent).Value, ((Box)replaced.Dependent).Value));
        GC.KeepAlive(key);
    }

    public sealed unsafe class Wrappers : ComWrappers
    {
        protected override ComInterfaceEntry* ComputeVtables(object item, CreateComInterfaceFlags flags, out int count)
        {
            count = 0;
            return null;
        }

        protected override object CreateObject(nint external, CreateObjectFlags flags) => throw new NotSupportedException();

        protected override void ReleaseObjects(IEnumerable objects) => throw new NotSupportedException();
    }

    public static void AComWrapperIsStrongWhileItIsReferenced()
    {
        var wrappers = new Wrappers();
        var (unknown, weak) = Apart(() =>
        {
            var box = new Box(9);
            return (wrappers.GetOrCreateComInterfaceForObject(box, CreateComInterfaceFlags.None), new WeakReference(box));
        });
        for (int round = 0; round < 3; round++) Compact();
        Apart(() => That(ComWrappers.TryGetObject(unknown, out var found) && found is Box { Value: 9 } && found == weak.Target));
        Equal(0, Marshal.Release(unknown));
        CollectAndFinalize();
        That(!weak.IsAlive);
        GC.KeepAlive(wrappers);
    }

    static class Statics<T>
    {
        public static long Number;
    }

    // Statics without references lie in arrays that weak interior handles follow.
    public static void StaticsSurviveMoves()
    {
        Statics<Box>.Number = 11;
        Statics<string>.Number = 12;
        for (int round = 0; round < 3; round++) Compact();
        Churn(4 << 20);
        Equal((11, 12), Apart(() => (Statics<Box>.Number, Statics<string>.Number)));
    }
}
