// Each box has one reference, which moves by every kind of store that has a barrier of its own. A box that a cycle
// misses is overwritten, and its number is gone at the end.
static class Rewiring
{
    const int Holders = 60_000, RowLength = 6, BoxesInHolder = RowLength + 5;

    struct Pair
    {
        public Box First, Second;
    }

    sealed record Holder
    {
        public Box Field;
        public Pair Pair;
        public Box[] Row;
        public GCHandle Handle;
        public object Key;
        public DependentHandle Dependent;

        public IEnumerable<object> Boxes => [.. Row, Field, Pair.First, Pair.Second, Handle.Target, Dependent.Dependent];
    }

    public static void Run(string cyclesText)
    {
        int next = 0;
        Box Fresh() => new(next++);
        var holders = Enumerable.Range(0, Holders).Select(_ => new object()).Select(key => new Holder
        {
            Field = Fresh(),
            Pair = new() { First = Fresh(), Second = Fresh() },
            Row = [.. Enumerable.Range(0, RowLength).Select(_ => Fresh())],
            Handle = GCHandle.Alloc(Fresh()),
            Key = key,
            Dependent = new(key, Fresh()),
        }).ToArray();
        int end = GC.CollectionCount(2) + int.Parse(cyclesText);
        Parallel.For(0, 2, half =>
        {
            var random = new Random(half);
            ref Holder Any() => ref holders[2 * random.Next(Holders / 2) + half];
            while (GC.CollectionCount(2) < end)
            {
                Renew(ref Any(), random);
                Exchange(Any(), Any(), random);
            }
        });
        That(GC.GetGCMemoryInfo(GCKind.Background).Index > 0);
        var boxes = holders.SelectMany(holder => holder.Boxes).Cast<Box>();
        That(boxes.Select(box => box.Value).Order().SequenceEqual(Enumerable.Range(0, Holders * BoxesInHolder)));
    }

    static void Renew(ref Holder holder, Random random)
    {
        Sink = new byte[random.Next(400)];
        holder = holder with { Field = new(holder.Field.Value), Row = [.. holder.Row] };
    }

    static void Exchange(Holder one, Holder other, Random random)
    {
        int at = random.Next(RowLength);
        switch (random.Next(7))
        {
            case 0: (one.Field, other.Pair.First) = (other.Pair.First, one.Field); break;
            case 1: (one.Row[at], other.Field) = (other.Field, one.Row[at]); break;
            case 2: Swap(ref one.Pair, ref other.Pair); break;
            case 3: one.Field = Interlocked.Exchange(ref other.Row[at], one.Field); break;
            case 4: (one.Field, other.Handle.Target) = ((Box)other.Handle.Target, one.Field); break;
            case 5: (one.Field, other.Dependent.Dependent) = ((Box)other.Dependent.Dependent, one.Field); break;
            default:
                Box[] spare = [.. one.Row];
                other.Row.CopyTo(one.Row, 0);
                spare.CopyTo(other.Row, 0);
                break;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Swap(ref Pair one, ref Pair other) => (one, other) = (other, one);
}
