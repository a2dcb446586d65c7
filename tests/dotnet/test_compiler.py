"""The SDK's C# compiler writes the same bytes on this collector as on the stock one."""

import random
import tempfile
import unittest
from pathlib import Path
from string import Template

from harness import compiler, dotnet, sdk

LINES = 50_000
MODULE = Template("""\
namespace Module$n
{
    /// <summary>A shape of module $n.</summary>
    public abstract record Shape(string Name)
    {
        public abstract $number Area { get; }
    }

    public sealed record Square(string Name, $number Side) : Shape(Name)
    {
        public override $number Area => Side * Side + $a;
    }

    public enum State { Idle = $a, Busy, Done }

    public class Store<T> where T : class
    {
        readonly Dictionary<string, List<T>> items = new();

        public event Action<T> Added;

        public void Add(string key, T item)
        {
            lock (items)
            {
                if (!items.TryGetValue(key, out var list))
                    items[key] = list = [];
                list.Add(item);
            }
            Added?.Invoke(item);
        }

        public IEnumerable<T> Take(int count)
        {
            foreach (var (key, list) in items)
            {
                for (int i = 0; i < list.Count && count-- > 0; i += $b)
                    yield return list[i];
            }
        }
    }

    public static class Logic
    {
        public static string Describe(object value) => value switch
        {
            Square { Side: > $a } square => $$"big {square.Name} of {square.Area}",
            Module$other.Shape shape => Module$other.Logic.Describe(shape.Name),
            State.Busy or State.Done => "state $n",
            int[] and [$b, .., var last] => last.ToString(),
            _ => "unknown",
        };

        public static async Task<$number> Total(Store<Shape> store)
        {
            $number total = $b;
            try
            {
                foreach (var shape in store.Take($a).Where(shape => shape.Area $compare $b))
                    total += await Task.FromResult(shape.Area);
            }
            catch (InvalidOperationException failure) when (failure.HResult != $n)
            {
                total = -1;
            }
            return total;
        }
    }
}
""")


def write_sources(folder):
    chance = random.Random(1)
    count = LINES // MODULE.template.count("\n") + 1
    modules = [
        MODULE.substitute(
            n=n,
            other=chance.choice([other for other in range(count) if other != n]),
            a=chance.randrange(1, 1000),
            b=chance.randrange(1, 10),
            number=chance.choice(["int", "long", "double", "decimal"]),
            compare=chance.choice(["<", ">", "!="]),
        )
        for n in range(count)
    ]
    spaces = ["System", "System.Collections.Generic", "System.Linq", "System.Threading.Tasks"]
    usings = "".join(f"using {space};\n" for space in spaces)
    for first in range(0, count, 20):
        (folder / f"part{first}.cs").write_text(usings + "".join(modules[first : first + 20]))
    return sorted(folder.glob("*.cs"))


def compiler_command():
    references = max(sdk().parents[1].glob("packs/Microsoft.NETCore.App.Ref/10.*/ref/net10.0"))
    options = ["-nologo", "-noconfig", "-deterministic", "-optimize", "-debug:embedded", "-target:library"]
    return [compiler(), *options, *(f"-reference:{path}" for path in sorted(references.glob("*.dll")))]


class Compiler(unittest.TestCase):
    def test_output_is_identical(self):
        with tempfile.TemporaryDirectory() as folder:
            sources, output = write_sources(Path(folder)), Path(folder, "Generated.dll")
            self.assertGreaterEqual(sum(path.read_text().count("\n") for path in sources), LINES)
            command = [*compiler_command(), f"-out:{output}", *sources]
            dotnet(*command, collector="stock")
            expected = output.read_bytes()
            for settings in [{}, {"CLRHEAP_HeapVerify": "1"}]:
                with self.subTest(**settings):
                    output.unlink()
                    self.assertGreater(dotnet(*command, **settings).collections["csc"], 10)
                    self.assertTrue(output.read_bytes() == expected, "the assemblies differ")
