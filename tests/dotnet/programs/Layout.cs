using System.Runtime.ConstrainedExecution;

// What the tracer assumes of the runtime's types and objects.
static unsafe class Layout
{
#pragma warning disable CS0649 // The fields are there to take up room.
    [InlineArray(4096)]
    struct Page { byte first; }

    struct Leading { public object First; public long Second, Third; }

    [StructLayout(LayoutKind.Explicit)]
    struct Scattered
    {
        [FieldOffset(8)] public object First;
        [FieldOffset(24)] public object Second;
        [FieldOffset(32)] public object Third;
    }

    struct Sandwich { public long Before; public object Middle; public long After; }

    sealed class Ordinary { ~Ordinary() => Sink = null; }

    sealed class Critical(int number) : CriticalFinalizerObject { ~Critical() => Sink = number; }

    sealed class Mixed { public long Long; public object First; public int Int; public object Second; }

    class Base { public object First; public long Second; }

    sealed class Derived : Base { public object Third; public long Fourth; }
#pragma warning restore CS0649

    static long Step(uint references, uint bytesToSkip) => references | (long)bytesToSkip << 32;

    public static void MethodTablesHaveTheirFlagsSizesAndDescriptions()
    {
        (Type Type, uint Flags, uint BaseSize, long[] Description)[] rows =
        [
            (typeof(object), 0x0000_0200, 24, []),
            (typeof(string), 0x8000_0002, 22, []),
            (typeof(byte[]), 0x800A_0001, 24, []),
            (typeof(double[]), 0x800A_0008, 24, []),
            (typeof(Page[]), 0x800A_1000, 24, []),
            (typeof(int[,]), 0x8008_0004, 40, []),
            (typeof(Ordinary), 0x0010_0200, 24, []),
            (typeof(Critical), Environment.Version.Major == 8 ? 0x0810_0000u : 0x0010_0002u, 24, []),
            (typeof(Mixed), 0x0100_0200, 48, [1, 8, -32]),
            (typeof(Derived), 0x0100_0200, 48, [2, 8, -40, 24, -40]),
            (typeof(object[]), 0x810A_0008, 24, [1, 16, -24]),
            (typeof(Leading[]), 0x810A_0018, 24, [-1, 16, Step(1, 16)]),
            (typeof(Sandwich[]), 0x810A_0018, 24, [-1, 16, Step(1, 16)]),
            (typeof(Scattered[]), 0x810A_0028, 24, [-2, 24, Step(1, 8), Step(2, 8)]),
        ];
        foreach (var (type, flags, baseSize, description) in rows)
        {
            var table = (uint*)type.TypeHandle.Value;
            Equal((type, flags, baseSize), (type, table[0], table[1]));
            for (int index = 0; index < description.Length; index++)
                Equal((type, index, description[index]), (type, index, ((long*)table)[-1 - index]));
        }
    }

    static string Words(object item, int count) =>
        string.Join(' ', new ReadOnlySpan<int>((void*)(AddressOf(item) + 8), count).ToArray());

    public static void LengthsAndElementsKeepTheirPlacesThroughAMove()
    {
        object[] items = [new[] { 7, 8 }, new[,] { { 1, 2, 3 }, { 4, 5, 6 } }, new string('\u0001', 2)];
        var before = Array.ConvertAll(items, AddressOf);
        Compact();
        That(items.Zip(before).All(pair => AddressOf(pair.First) != pair.Second));
        foreach (var item in items) Equal(item.GetType().TypeHandle.Value, *(nint*)AddressOf(item));
        Equal("2 0 7 8", Words(items[0], 4));
        Equal("6 0 2 3 0 0 1 2 3 4 5 6", Words(items[1], 12));
        Equal($"2 {0x0001_0001} 0", Words(items[2], 3));
    }
}
