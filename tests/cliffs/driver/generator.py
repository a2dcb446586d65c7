"""Turns a seed into a recipe, sized so that Boehm's collector would run it in about a fifth of a second."""

from dataclasses import asdict, dataclass
from random import Random
from typing import TypeVar

from .recipes import Recipe

T = TypeVar("T")

MB = 1 << 20
NODE_BYTES = 48
LEAST_LIVE = 5  # MB
PAYLOAD_BYTES = {"tiny": 0, "small": 160, "medium": 8_700, "large": 110_000, "huge": 3 * MB // 2}

LIVES_OF_SHAPE = {
    "table": ["random", "random", "fifo", "skewed", "lifo", "grow", "brief"],
    "graph": ["random", "fifo", "skewed", "grow"],
    "queue": ["fifo"],
    "chain": ["lifo", "grow"],
    "splay": ["random"],
}
SLOTS = ["tagged", "tagbyte", "interior", "traced"]
ROOTS = ["locals", "globals", "block", "singles", "conservative", "hook", "fibers", "handles", "pinned"]
WEAKS = ["slots", "ephemerons", "short", "long", "dependent", "intern"]
PINS = ["locals", "handles", "call", "heap"]

# From this seed on, a program also uses what VMs of dynamic languages do. Lower ones keep their recipes.
FIRST_VM_SEED = 10_000
VM_HOLDS = ["vector", "vectors", "stacks", "pins"]
VM_WEAKS = ["longslots", "hashed", "entries"]
BLOCK_STEPS = ["blocks", "mixed"]

# Rough times in nanoseconds, which only size the recipes.
BUDGET_NS = 250e6
GARBAGE_NODE_NS, KEPT_NODE_NS, PAYLOAD_BYTE_NS, SCATTERED_NS, REGISTERED_NS = 35, 60, 0.2, 200, 600
APPEND_NS = 30
SHAPE_NS = {"graph": 500, "splay": 2500}


@dataclass
class Phase:
    """The defaults are the program's."""

    life: str = "random"
    shape: str = "table"
    size: str = "tiny"
    nodes: int = 1
    body: str = "tree"
    mutate: int = 0
    garbage: int = 0
    append: int = 0
    free: int = 0

    def item_bytes(self) -> int:
        return self.nodes * NODE_BYTES + PAYLOAD_BYTES[self.size]


@dataclass
class Program:
    """The defaults are the program's."""

    live: int = 20
    alloc: int = 240
    hold: str = "array"
    weak: str = "none"
    type: str = "plain"
    class_: str = "none"
    pin: str = "none"
    depth: int = 0
    threads: int = 1
    step: str = "moving"
    limit: float = 0
    side: int = 0


class Dice:
    """Uses only `Random.random`, which alone is the same in every version of Python."""

    def __init__(self, seed: int) -> None:
        self.random = Random(seed).random

    def among(self, choices: list[T]) -> T:
        return choices[int(self.random() * len(choices))]

    def sometimes(self, chance: float, choices: list[T], otherwise: T) -> T:
        return self.among(choices) if self.random() < chance else otherwise


def draw_program(dice: Dice) -> Program:
    return Program(
        live=dice.among([10, 20, 20, 30, 40]),
        hold=dice.sometimes(0.6, SLOTS + ROOTS, "array"),
        weak=dice.sometimes(0.25, WEAKS, "none"),
        type=dice.sometimes(0.25, ["traced", "release", "finalizer", "aligned"], "plain"),
        class_=dice.sometimes(0.25, PINS, "none"),
        pin=dice.sometimes(0.25, PINS, "none"),
        depth=dice.sometimes(0.12, [10_000, 100_000, 300_000, 1_000_000], 0),
        threads=dice.sometimes(0.3, [2, 2, 16, 64], 1),
        step=dice.among(["full", "inplace", "moving", "moving", "exact"]),
        limit=dice.sometimes(0.2, [1.5, 2, 3, 4], 0),
    )


def add_vm_features(dice: Dice, program: Program) -> None:
    program.hold = dice.sometimes(0.5, VM_HOLDS, program.hold)
    program.weak = dice.sometimes(0.4, VM_WEAKS, program.weak)
    program.pin = dice.sometimes(0.15, ["undone"], program.pin)
    program.step = dice.sometimes(0.3, BLOCK_STEPS, program.step)
    program.side = dice.sometimes(0.2, [64, 1024, 8192], 0)
    if program.side:
        program.type, program.limit = "release", 0
    if program.step == "blocks" and program.type not in ("plain", "finalizer"):
        program.step = "mixed"


def add_vm_habits(dice: Dice, program: Program, phase: Phase) -> None:
    if phase.size != "tiny":
        phase.append = dice.sometimes(0.5, [16, 256], 0)
    if program.step in BLOCK_STEPS:
        phase.free = dice.sometimes(0.6, [50, 100], 0)
    # One entry that is strong keeps all that was below its item, which no plan can count.
    if program.weak == "entries" and phase.shape == "chain":
        program.limit = 0


def fills_small_run(phase: Phase, live: int, threads: int) -> bool:
    """Whether each thread still holds an item at a tenth of the size."""
    return phase.item_bytes() * threads <= live * MB / 10


def draw_phase(dice: Dice, program: Program) -> Phase:
    # Only a table or a graph has a place for each item, and so puts a kind of place to the test.
    shape = dice.sometimes(0.6 if program.hold == "array" else 0.1, ["queue", "chain", "splay"], "")
    shape = shape or dice.sometimes(0.2, ["graph"], "table")
    while True:
        phase = Phase(
            life=dice.among(LIVES_OF_SHAPE[shape]),
            shape=shape,
            size=dice.among(["tiny"] * 4 + ["small"] * 3 + ["medium", "medium", "large", "huge"]),
            nodes=dice.sometimes(0.4, [3, 8, 64, 1000], 1),
            mutate=dice.sometimes(0.3, [5, 30, 100], 0),
            garbage=dice.sometimes(0.5, [1, 4, 16], 0),
        )
        phase.body = dice.among(["tree", "list"]) if phase.nodes > 3 else "tree"
        if fills_small_run(phase, program.live, program.threads):
            return phase


def nanoseconds(program: Program, phase: Phase, allocated: float) -> float:
    item_ns = phase.nodes * KEPT_NODE_NS + PAYLOAD_BYTES[phase.size] * PAYLOAD_BYTE_NS
    item_ns += APPEND_NS * PAYLOAD_BYTES[phase.size] / phase.append if phase.append else 0
    item_ns += SHAPE_NS.get(phase.shape, 0) * (1 + phase.mutate / 100)
    item_ns += SCATTERED_NS * ((phase.life in ("random", "skewed")) + phase.mutate / 50)
    item_ns += REGISTERED_NS * ((program.weak != "none") + (program.type in ("release", "finalizer")))
    kept: float = program.live * MB
    if phase.life != "grow":
        kept += (allocated - kept) / (1 + phase.garbage)
    items = kept / (phase.item_bytes() + program.side)
    return items * item_ns + max(0, allocated - kept) / NODE_BYTES * GARBAGE_NODE_NS


def fit_to_budget(program: Program, phases: list[Phase]) -> None:
    """Keeps less alive or dilutes the dearest phase with garbage, and spends what is left on a longer run."""

    def cost(phase: Phase) -> float:
        return nanoseconds(program, phase, program.alloc * MB / len(phases))

    while True:
        program.alloc = program.live * (6 + 2 * len(phases))  # well past the filling of the heap
        if sum(map(cost, phases)) <= BUDGET_NS:
            break
        dearest, less = max(phases, key=cost), max(LEAST_LIVE, program.live - 10)
        can_dilute = dearest.garbage < 4 and dearest.life != "grow"
        can_shrink = less < program.live and all(fills_small_run(it, less, program.threads) for it in phases)
        if can_shrink and (program.live > 10 or not can_dilute):
            program.live = less
        elif can_dilute:
            dearest.garbage = 4 * dearest.garbage or 1
        else:
            break
    while sum(map(cost, phases)) <= BUDGET_NS / 2 and program.alloc < 500:
        program.alloc *= 2


def generate(seed: int) -> Recipe:
    dice = Dice(seed)
    program = draw_program(dice)
    if seed >= FIRST_VM_SEED:
        add_vm_features(dice, program)
    phases = [draw_phase(dice, program) for _ in range(dice.sometimes(0.3, [2, 3], 1))]
    if seed >= FIRST_VM_SEED:
        for phase in phases:
            add_vm_habits(dice, program, phase)
    fit_to_budget(program, phases)

    recipe = {}
    for key, default in asdict(Phase()).items():
        values = [getattr(phase, key) for phase in phases]
        if set(values) != {default}:
            recipe[key] = ",".join(map(str, values if len(set(values)) > 1 else values[:1]))
    for key, value in asdict(program).items():
        if value != getattr(Program, key):
            recipe[key.rstrip("_")] = str(value)
    return recipe
