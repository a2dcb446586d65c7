// Heaps whose pauses the test reads in the log.
static class Pauses
{
    public static void WrappersThatOnlyNativeCodeHolds()
    {
        var wrappers = new Handles.Wrappers();
        var unknowns = Enumerable.Range(0, 100_000)
            .Select(id => wrappers.GetOrCreateComInterfaceForObject(new Box(id), CreateComInterfaceFlags.None)).ToArray();
        GC.Collect();
        GC.Collect();
        CollectInBackground();
        That(Enumerable.Range(0, unknowns.Length).All(id => ComWrappers.TryGetObject(unknowns[id], out var box) && ((Box)box).Value == id));
        GC.KeepAlive(wrappers);
    }
}
