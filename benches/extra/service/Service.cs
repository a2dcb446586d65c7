// A cache behind Kestrel. It prints a line of JSON when it is ready, and one of figures when its stdin ends.
using System.Collections.Concurrent;
using System.Net;
using System.Runtime;
using System.Text.Json;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

static class Service
{
    static readonly ConcurrentDictionary<string, Order> Cache = new();
    static Totals beforeWindow;

    record struct Totals(TimeSpan Cpu, int FullCollections)
    {
        public static Totals Now() => new(Environment.CpuUsage.TotalTime, GC.CollectionCount(2));
    }

    static Order Read(string id) => Cache[$"order:{id}"];

    static Order Replace(string id) => Cache.AddOrUpdate(
        $"order:{id}", key => throw new KeyNotFoundException(key), (_, old) => OrderMaker.Make(old.Id, old.Version + 1));

    /// The first request after the warm-up is marked, so that both processes measure the same window.
    static IResult Answer(string read, string replace, bool first = false)
    {
        if (first) beforeWindow = Totals.Now();
        Order[] orders = [.. read.Split(',').Select(Read), .. replace.Split(',').Select(Replace)];
        return Results.Bytes(JsonSerializer.SerializeToUtf8Bytes(orders), "application/json");
    }

    static WebApplication Listen()
    {
        var builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.ConfigureKestrel(kestrel => kestrel.Listen(IPAddress.Loopback, 0));
        var app = builder.Build();
        app.MapPost("/orders", Answer);
        app.Start();
        return app;
    }

    static object Collector()
    {
        var settings = GC.GetConfigurationVariables();
        return new
        {
            path = settings.GetValueOrDefault("GCPath") ?? "",
            server = GCSettings.IsServerGC,
            concurrent = GCSettings.LatencyMode != GCLatencyMode.Batch,
            limit = settings["GCHeapHardLimit"],
        };
    }

    static double StatusMb(string field) =>
        long.Parse(File.ReadLines("/proc/self/status").First(line => line.StartsWith(field))[field.Length..^2]) / 1024.0;

    static int Main(string[] args)
    {
        if (args is not [string count] || !int.TryParse(count, out int entries))
        {
            Console.Error.WriteLine("usage: Service ENTRIES");
            return 2;
        }
        var app = Listen();
        for (int id = 0; id < entries; id++) Cache[$"order:{id}"] = OrderMaker.Make(id, 0);
        GC.Collect();
        double liveMb = GC.GetTotalMemory(false) / 1048576.0;
        Console.WriteLine(JsonSerializer.Serialize(new { port = new Uri(app.Urls.Single()).Port, collector = Collector() }));

        Console.In.ReadToEnd();
        var end = Totals.Now();
        Console.WriteLine($"cpu_s={(end.Cpu - beforeWindow.Cpu).TotalSeconds:F2} " +
                          $"full_gcs={end.FullCollections - beforeWindow.FullCollections} live_mb={liveMb:F1} " +
                          $"final_rss_mb={StatusMb("VmRSS:"):F1} rss_mb={StatusMb("VmHWM:"):F1}");
        return 0;
    }
}
