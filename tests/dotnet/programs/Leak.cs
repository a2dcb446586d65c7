using System.Reflection.Emit;
using System.Runtime.Loader;

// Keeps some objects and drops others, and prints what the diagnostics should call their types.
static class Leak
{
    sealed class Kept(Kept next) { public readonly Kept Next = next; }
    sealed class Dropped { public long A, B, C; }
    sealed class Größe;

    static Kept list;
    static object latest;

    public static void Run()
    {
        for (int i = 0; i < 200_000; i++)
        {
            list = new Kept(list);
            for (int j = 0; j < 10; j++) latest = new Dropped { A = i, B = j, C = 0 };
        }
        latest = new string('x', 20);
        // A census before the types below are loaded.
        GC.Collect();
        Apart(() => { Sink = new Dictionary<string, Kept[,]>[] { new() { ["key"] = new Kept[1, 1] } }; });
        var (loaded, emitted) = (Load(), Emit());
        GC.Collect();
        GC.KeepAlive((latest, loaded, emitted));
        foreach (var type in new[] { typeof(Kept), typeof(Dropped), Sink.GetType(), typeof(Kept[,]), loaded.GetType() })
            Console.WriteLine(type);
        Console.WriteLine($"MethodTable 0x{emitted.GetType().TypeHandle.Value:x}");
    }

    static object Load()
    {
        var image = new MemoryStream(File.ReadAllBytes(typeof(Leak).Assembly.Location));
        var assembly = new AssemblyLoadContext(null, isCollectible: true).LoadFromStream(image);
        return Activator.CreateInstance(assembly.GetType(typeof(Größe).FullName));
    }

    // Another assembly gets the memory of each that is unloaded. Prints the names that a census has lacked.
    public static void Reload(string census, string first, string second)
    {
        for (int round = 0; round < 40; round++)
        {
            Apart(() =>
            {
                var context = new AssemblyLoadContext(null, isCollectible: round % 4 != 3);
                var assembly = context.LoadFromStream(new MemoryStream(File.ReadAllBytes(round % 3 == 0 ? first : second)));
                var instance = Activator.CreateInstance(assembly.GetExportedTypes().Single());
                GC.Collect();
                if (!File.ReadAllText(census).Contains($"\"{instance.GetType()}\"")) Console.WriteLine(instance.GetType());
                if (context.IsCollectible) context.Unload();
            });
            for (int step = 0; step < 3; step++) CollectAndFinalize();
        }
    }

    static object Emit()
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new("Emitted"), AssemblyBuilderAccess.Run);
        return Activator.CreateInstance(assembly.DefineDynamicModule("Emitted").DefineType("Emitted").CreateType());
    }
}
