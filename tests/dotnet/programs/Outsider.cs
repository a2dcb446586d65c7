// A thread in native code waits for each cycle, while blocking collections cut them short and move what they were marking.
static class Outsider
{
    public static unsafe void Run(string goBetween)
    {
        var awaitCycle = (delegate* unmanaged<int>)NativeLibrary.GetExport(NativeLibrary.Load(goBetween), "await_cycle");
        var random = new Random(1);
        var boxes = Enumerable.Range(0, 300_000).Select(id => new Box(id) { Next = new Box(id) }).ToArray();
        random.Shuffle(boxes);
        var stop = new CancellationTokenSource();
        var outsider = new Thread(() => { for (; !stop.IsCancellationRequested; Thread.Sleep(1)) Equal(0, awaitCycle()); });
        outsider.Start();
        for (int round = 0; round < 60; round++)
        {
            AskWithoutBlocking();
            Thread.Sleep(random.Next(6));
            Compact();
            foreach (var box in boxes)
            {
                Equal(box.Value, ((Box)box.Next).Value);
                if (box.Value % 7 == round % 7) box.Next = new Box(box.Value);
            }
        }
        stop.Cancel();
        outsider.Join();

        GC.Collect();
        AskWithoutBlocking();
        Equal(0, awaitCycle());
        Equal(GC.CollectionCount(0), GC.GetGCMemoryInfo(GCKind.Background).Index);
    }
}
