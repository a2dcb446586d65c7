// The `cache` workload at three sizes, statement for statement as in ../stalls.c.
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Stalls
{
    const int Ring = 256, SourceLength = 4096;
    const int Entries = 1 << 20, Batches = 16384, BatchOps = 64;

    static double NowMs() => Stopwatch.GetTimestamp() * 1e3 / Stopwatch.Frequency;

    public static double PeakRssMb() =>
        long.Parse(File.ReadLines("/proc/self/status").First(l => l.StartsWith("VmHWM:"))[6..^2]) / 1024.0;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static int Below(ref ulong rng, int n)
    {
        rng = rng * 6364136223846793005 + 1442695040888963407;
        return (int)(((rng >> 32) * (uint)n) >> 32);
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static string Substring(string source, ref ulong rng, int length) =>
        source.Substring(Below(ref rng, SourceLength - 200), length);

    static Entry NewEntry(string source, ref ulong rng, ulong id)
    {
        string key = Substring(source, ref rng, 12 + Below(ref rng, 32));
        var payload = new byte[16 + Below(ref rng, 64)];
        payload[0] = (byte)id;
        return new Entry { Key = key, Payload = payload, Id = id };
    }

    static void ScaledCache(int entries, int batches)
    {
        ulong sum = 0, rng = 3, id = 0;
        var stalls = new double[batches];
        string source = new([.. Enumerable.Range(0, SourceLength).Select(i => (char)(0x400 + i * 7 % 251))]);
        var ring = new Slot<Small>[Ring];
        var table = new Slot<Entry>[entries];
        for (; id < (ulong)entries; id++) table[id].Ref = NewEntry(source, ref rng, id);
        GC.Collect();
        int fullBefore = GC.CollectionCount(2);
        double start = NowMs(), before = start;
        for (int batch = 0; batch < batches; batch++)
        {
            for (int op = 0; op < BatchOps; op++, id++)
            {
                for (ulong k = 0; k < 8; k++) ring[(id * 8 + k) % Ring].Ref = new Small { Value = id };
                sum += Substring(source, ref rng, 64)[63];

                Entry entry = NewEntry(source, ref rng, id);
                int slot = Below(ref rng, entries);
                Entry old = table[slot].Ref;
                sum = sum * 31 + old.Id + old.Key[0] + old.Payload[0];
                table[slot].Ref = entry;
            }
            double after = NowMs();
            stalls[batch] = after - before;
            before = after;
        }
        int full = GC.CollectionCount(2) - fullBefore;
        Console.WriteLine($"checksum={sum:x16} wall_ms={before - start:F1} rss_mb={PeakRssMb():F1} " +
                          $"full_gcs={full} max_ms={stalls.Max():F4}");
        if (Environment.GetEnvironmentVariable("BATCH_TIMES") is string path)
            File.WriteAllBytes(path, MemoryMarshal.AsBytes(stalls.AsSpan()));
    }

    static int Main(string[] args)
    {
        switch (args)
        {
            case ["cache-1x"]: ScaledCache(Entries, Batches); return 0;
            case ["cache-long"]: ScaledCache(Entries, 6 * Batches); return 0;
            case ["cache-10x"]: ScaledCache(10 * Entries, 12 * Batches); return 0;
        }
        Console.Error.WriteLine("usage: Stalls WORKLOAD, which is one of: cache-1x cache-long cache-10x");
        return 2;
    }
}
