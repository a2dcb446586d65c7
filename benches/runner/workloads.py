"""Every workload by its program, with the checksum that it must give."""

from typing import NamedTuple

# Averaged over their lengths: an entry, its key, its payload and its slot in the table.
ENTRY_BYTES = 40 + 80 + 75 + 8
# An order of the service with its key and its place in the dictionary, as the runtime counts them.
ORDER_BYTES = 4000


class Cache(NamedTuple):
    """A variant of `cache`, as the stalls programs run it."""

    argument: str
    checksum: str
    entries: int
    full_collections: int = 0  # fewer would not make it worth its name
    limit: int = 0

    def limited(self) -> "Cache":
        """Under a hard limit of 1.5 times the live data."""
        return self._replace(limit=self.entries * ENTRY_BYTES * 3 // 2)


class Service(NamedTuple):
    """The size of the service's cache, and the load on it."""

    entries: int
    rate: int  # requests a second
    warm_up_s: float
    window_s: float
    limit: int = 0

    def limited(self) -> "Service":
        """Under a hard limit of 1.5 times the live data, in whole MiB."""
        return self._replace(limit=self.entries * ORDER_BYTES * 3 // 2 >> 20 << 20)


SUITE = {
    "small": "000b5e5d48322680",
    "trees": "fae2de4cf69553ff",
    "strings": "ddadbb6a1e39f849",
    "buffers-zero": "fcf3391ff36a1268",
    "buffers-uninit": "fcf3391ff36a1268",
    "cache": "764d60a36df11ce7",
    "pinned": "e748fd08aeaafb7b",
    "threads": "9e80f4c14e553fe0",
    "fullgc": "54241b60e61df000",
}
SHAPES = {
    "fifo": "2b002cf302d2f80e",
    "splay": "99ed8492389b9449",
    "list": "b92be5a7261a5980",
    "phases": "3f26d8c50ba8be7f",
    "fragmented": "d9d41d0f3c12b079",
    "lru": "a69592d93c80aefd",
    "persistent": "1115cb7a5c9120d4",
    "rehash": "c7a840881c1faec0",
    "graph": "8dca658312d8a1ab",
}
PROGRAM_OF = {**dict.fromkeys(SUITE, "workloads"), **dict.fromkeys(SHAPES, "shapes")}
CACHE_1X = Cache("cache-1x", SUITE["cache"], 1 << 20)
CACHE_10X = Cache("cache-10x", "552288f39a2338fd", 10 << 20, full_collections=1)
STALLS = {
    "cache-1x": CACHE_1X,
    "cache-long": Cache("cache-long", "a5ebf0ffd79039c4", 1 << 20, full_collections=5),
    "cache-10x": CACHE_10X,
    "cache-1x-limit": CACHE_1X.limited(),
    "cache-10x-limit": CACHE_10X.limited(),
}
TENTH_OF = {"cache-10x": "cache-1x", "cache-10x-limit": "cache-1x-limit"}
EXPORTS = {
    "string-1-16": "68dab2d2c673b1de",
    "string-1-200": "bc1f7e41868dc757",
    "array-16-79": "de5a42b45ab9ec9a",
    "array-16-1039": "2566aee874fb9bd4",
}
SCALING = {"live-1x": "1f582617fe02de7f", "live-10x": "a8a943ceb108f07f"}
SERVICE = Service(entries=1 << 18, rate=2500, warm_up_s=8, window_s=42)
SERVICES = {"service": SERVICE, "service-limit": SERVICE.limited()}
CHECKSUMS = {**SUITE, **SHAPES, **EXPORTS, **SCALING}
NAMES = [*CHECKSUMS, *STALLS, *SERVICES]
