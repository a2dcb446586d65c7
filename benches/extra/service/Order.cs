// What the service caches. `Seal` is a hash of the other values in the order of their JSON, which answers.h checks.
record Order(int Id, int Version, string Customer, Address ShipTo, string[] Tags, Line[] Lines, int[] Events, uint Seal);

record Address(string Street, string City, int Postcode);

record Line(string Sku, string Title, int Quantity, int Cents);

/// Makes up an order from its id and version, and hashes each value as it goes.
struct OrderMaker
{
    // Nothing in it needs an escape in JSON.
    static readonly string Source = new([.. Enumerable.Range(0, 4096).Select(i => (char)('a' + i * i % 4093 % 26))]);

    ulong rng;
    uint seal;

    public static Order Make(int id, int version)
    {
        var maker = new OrderMaker { rng = ((ulong)version << 32 | (uint)id) * 0x9E3779B97F4A7C15 };
        return maker.NewOrder(id, version);
    }

    Order NewOrder(int id, int version)
    {
        Sealed(id);
        Sealed(version);
        string customer = Text(8, 32);
        var shipTo = new Address(Text(12, 40), Text(4, 20), Number(100_000));
        var tags = new string[Between(2, 8)];
        for (int i = 0; i < tags.Length; i++) tags[i] = Text(4, 16);
        var lines = new Line[Between(2, 28)];
        for (int i = 0; i < lines.Length; i++) lines[i] = new Line(Text(8, 16), Text(16, 72), Number(10), Number(50_000));
        var events = new int[Between(4, 28)];
        for (int i = 0; i < events.Length; i++) events[i] = Number(1_000_000);
        return new Order(id, version, customer, shipTo, tags, lines, events, seal);
    }

    int Between(int least, int most)
    {
        rng = rng * 6364136223846793005 + 1442695040888963407;
        return least + (int)(((rng >> 32) * (uint)(most - least + 1)) >> 32);
    }

    int Sealed(int value)
    {
        seal = seal * 31 + (uint)value;
        return value;
    }

    int Number(int most) => Sealed(Between(1, most));

    string Text(int shortest, int longest)
    {
        string text = Source.Substring(Between(0, Source.Length - longest), Between(shortest, longest));
        foreach (char letter in text) Sealed(letter);
        return text;
    }
}
