using System.Diagnostics;
using System.Diagnostics.Tracing;

// Starts a case of `Watched` as a process of its own, and attaches to it as the operators' tools do. The client library
// is a private part of the SDK, so each case takes its path and binds to it at run time.
static class Tracer
{
    const string Runtime = "Microsoft-Windows-DotNETRuntime";

    // As dotnet-gcdump. The runtime collects before it serves the next command, so the stop cannot cut the dump short.
    public static void Dump(string library, string watched, string file, string keywords)
    {
        using var target = new Target(library, watched);
        // The end of a session makes the runtime forget which types it has described.
        target.Record("Microsoft-DotNETCore-SampleProfiler", EventLevel.Informational, 0, rundown: false, 1024, Stream.Null, () => { });
        using var output = File.Create(file);
        target.Record(Runtime, EventLevel.Verbose, long.Parse(keywords), rundown: true, 1024, output, () => { });
        target.Work();
    }

    // As dotnet-trace.
    public static void Trace(string library, string watched, string file, string keywords)
    {
        using var target = new Target(library, watched);
        using var output = File.Create(file);
        target.Record(Runtime, EventLevel.Verbose, long.Parse(keywords), rundown: true, 256, output, target.Work);
    }

    public static void Profile(string library, string watched, string profiler, string id)
    {
        using var target = new Target(library, watched);
        target.Call("AttachProfiler", TimeSpan.FromMinutes(1), new Guid(id), profiler, null);
        target.Work();
    }

    sealed class Target : IDisposable
    {
        readonly Assembly library;
        readonly Process process;
        readonly object client;

        public Target(string path, string watched)
        {
            library = Assembly.LoadFrom(path);
            string[] arguments = [typeof(Tracer).Assembly.Location, nameof(Watched), watched];
            process = Process.Start(new ProcessStartInfo(Environment.ProcessPath, arguments)
            {
                RedirectStandardInput = true,
                RedirectStandardOutput = true,
                Environment = { ["DOTNET_EnableDiagnostics_IPC"] = "1", ["WATCHED_WAITS"] = "1" },
            });
            EchoUntilItWaits();
            client = Make("DiagnosticsClient", process.Id);
        }

        object Make(string type, params object[] arguments) =>
            Activator.CreateInstance(library.GetType($"Microsoft.Diagnostics.NETCore.Client.{type}"), arguments);

        static object Use(object item, string member, params object[] arguments) =>
            item.GetType().InvokeMember(member, BindingFlags.InvokeMethod | BindingFlags.GetProperty, null, item, arguments);

        public object Call(string method, params object[] arguments) => Use(client, method, arguments);

        public void Record(string name, EventLevel level, long keywords, bool rundown, int megabytes, Stream output, Action meanwhile)
        {
            object provider = Make("EventPipeProvider", name, level, keywords, null);
            using var session = (IDisposable)Call("StartEventPipeSession", provider, rundown, megabytes);
            var copying = ((Stream)Use(session, "EventStream")).CopyToAsync(output);
            meanwhile();
            Use(session, "Stop");
            copying.Wait();
        }

        public void Work()
        {
            process.StandardInput.WriteLine();
            EchoUntilItWaits();
        }

        void EchoUntilItWaits()
        {
            while (process.StandardOutput.ReadLine() is var line and not Watched.Waiting)
                Console.WriteLine(line ?? throw new EndOfStreamException("the watched process has ended"));
        }

        public void Dispose()
        {
            process.StandardInput.Close();
            if (!process.WaitForExit(TimeSpan.FromMinutes(1))) process.Kill();
            process.WaitForExit();
            if (process.ExitCode != 0) throw new InvalidDataException($"the watched process ended with {process.ExitCode}");
        }
    }
}
