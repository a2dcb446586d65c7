"""Every bound that a program is held to, with its reason. Sizes are in bytes."""

KB, MB, GB = 1 << 10, 1 << 20, 1 << 30

# ---- Work, in bytes that the collector reads or writes ----

# Ten times the program is ten times the work, give or take where the last collection falls.
GROWTH = 13
# A heap with less than this alive is given more room than its share, since so little memory is cheap. Ten
# times the program cannot have ten times that room, so such a run is not held against it: for each byte
# allocated, it counts as at least the work of reading the byte once while young, and marking it once.
SMALL_HEAP = 16 * MB
SMALL_HEAP_WORK = 2
# Any other counts as at least this, below which the threads' timing decides.
LEAST_WORK = 0.5
# Concurrent cycles take up to this many times the work of blocking collections. A program pays that once,
# when it outgrows the pause goal.
CYCLE_WORK = 2
# For each byte allocated. A byte that survives may be copied twice (4), and with room to double, old data is
# marked twice for each byte that joins it (2). The rest is for roots, cards and sweeping.
WORK = 8
# A finalizable object keeps its memory until it has been found dead a second time.
DEATHS_WITH_FINALIZER = 2
# A run is ended at this many times its bound, so that a quadratic one fails soon.
HOPELESS = 2


def work_under_limit(limit: float) -> float:
    """`limit` is a multiple of the live size. Half of that in room, in place of all, doubles the collections.

    With less, cycles come as much more often, for as long as they must keep a collection from blocking.
    """
    has_cycles = 1 / limit < NEARLY_FULL
    return WORK / (min(limit - 1, 0.5) if has_cycles else 0.5)


# ---- Progress, after eight collections in which the program has made only garbage ----

# The program's own frames may have stored a few references.
SETTLED_CARDS = 16
# A young collection reads each root's word and the type word of its target, in each of two passes.
SETTLED_WORK_PER_ROOT = 32
# It clears the nursery's bitmaps and cards.
SETTLED_WORK_PER_NURSERY_BYTE = 1 / 16
# Where objects cannot move, new ones may lie among old ones, which fill up to four fifths of their regions.
RESIDENTS_PER_NURSERY_BYTE = 4
# It also reads the libraries' globals and the tables of regions.
SETTLED_WORK = 256 * KB

# ---- Memory, as committed bytes ----

# Old data may double between full collections, and as much again is for the nursery, its copies and the
# tables. Roots count as live data, since only a bigger nursery can pay for scanning them.
MEMORY_PER_LIVE_BYTE = 3
# Below this, a bigger nursery is a better buy than the memory.
MEMORY = 32 * MB
# What a program that holds nothing may keep: a nursery that fits the cache, and the tables.
MEMORY_AT_REST = 16 * MB
# Free memory goes back once it has been spare for 1 GiB of allocation, and the collection that frees it may
# come just after such a period has begun.
ALLOCATION_TO_SHRINK = 2 * GB

# ---- Death, as bytes allocated ----

# The audits give up here, and take what they wait for as never coming.
PATIENCE = 32 * GB


def allocation_to_die(heap: int) -> float:
    """The rules of docs/limits.md for a generation 2 that does not grow, and a quarter more for a cycle."""
    return 1.25 * max(64 * heap, min(128 * heap, 2 * GB), 128 * MB)


# ---- Pause, as the work of one that the program did not ask for, less that of the host's roots ----

# In milliseconds. It is the least that can be set, so that a small heap is many slices big.
PAUSE_GOAL = 1
# What takes 0.7 of the goal at the counted price of 0.25 ns for each byte.
SLICE = PAUSE_GOAL * 1e6 * 0.7 / 0.25
# One for the young generations and one for a cycle. The third is for a young budget that was set before more
# began to survive.
SLICES_PER_PAUSE = 3
# Ten times the program has ten times as many pauses to take the longest of. One that follows the heap
# grows tenfold.
PAUSE_GROWTH = 2
# With less than this alive, no pause need fill its slice, so the small run says nothing of the large.
MANY_SLICES = 2 * SLICE
# From this share of a hard limit on, the live data leaves a cycle no room to run in.
NEARLY_FULL = 0.8

# ---- Against Boehm's collector ----

TIME_RATIO = 1.3
RESIDENT_RATIO = 1.5
RESIDENT_ALLOWANCE = 16 * MB
