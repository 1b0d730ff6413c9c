"""Shapes of traffic: drawing them at random, and summing up their ratios. shape.h reads them."""

import random
import re
from dataclasses import astuple, dataclass, replace
from itertools import product
from statistics import geometric_mean

MEMORIES = ["allocated", "allocated", "allocated", "shared", "alloc_mem", "heap", "dynamic"]
CALLS = [
    *["put", "get", "acc"] * 3,
    "getacc",
    "getacc",
    "fop",
    "fop",
    "cas",
    "rput",
    "rget",
    "racc",
    "rgetacc",
]
SIZES = {"int8": 1, "short": 2, "int": 4, "long": 8, "float": 4, "double": 8, "complex": 16, "double_int": 12}
INTEGERS = ["int8", "short", "int", "long"]
ORDERED = ["sum", "sum", "prod", "min", "max"]
OPS = {
    **{name: [*ORDERED, "band", "bor", "bxor", "land", "lor", "lxor"] for name in INTEGERS},
    "float": ORDERED,
    "double": ORDERED,
    "complex": ["sum", "prod"],
    "double_int": ["maxloc"],
}
LAYOUTS = [*["dense"] * 5, "contiguous", "vector", "subarray", "indexed", "ragged", "struct"]
PASSIVE = ["flush", "flush", "flush", "flush_local", "shared", "exclusive", "lock_all"]
PRIVATE = ["small", "static"]
MESSAGES = ["send", "send", "isend", "isend", "isend", "sendrecv", "bcast"]
REDUCTIONS = ["reduce", "allreduce", "allreduce", "reduce_scatter"]
TRAITS = {
    "fresh": "data written and read",
    "multiple": "`MPI_THREAD_MULTIPLE`, one thread",
    "threads": "two threads",
    "brief": "short-lived windows",
    "first": "the first hundred calls",
}
PLACEMENTS = ("near", "far")
SMALL_BYTES = 1024
GOOD_ENOUGH = 0.95


@dataclass(frozen=True)
class Shape:
    memory: str = "allocated"
    call: str = "put"
    op: str = "-"
    type: str = "long"
    count: int = 1
    origin: str = "dense"
    target: str = "dense"
    sync: str = "flush"
    who: str = "one"
    batch: int = 1
    traits: tuple[str, ...] = ()

    def __str__(self):
        return ":".join(map(str, (*astuple(self)[:-1], *self.traits)))

    @property
    def kind(self) -> str:
        """Its line in the summary."""
        if self.memory == "messages" and "first" not in self.traits:
            return "messages" if self.call in MESSAGES and self.call != "bcast" else "collectives"
        return TRAITS[self.traits[-1]] if self.traits else self.memory

    @property
    def small(self):
        return self.count * SIZES[self.type] <= SMALL_BYTES


def draw_data(dice, size, fresh=False):
    """A count and two layouts: 30% are one element, 45% up to 1 KiB, and the rest up to 1 MiB.

    Most fresh data is long, up to 4 MiB.
    """
    kind = dice.uniform(0.6, 1) if fresh and dice.random() < 0.8 else dice.random()
    longest = 21.5 if fresh else 19.5
    if kind < 0.3:
        return 1, "dense", "dense"
    count = max(2, int(2 ** (dice.uniform(4, 10) if kind < 0.75 else dice.uniform(10, longest)) / size))
    ends, multiple = [], 1
    for choices in (LAYOUTS + ["dense"] * 5, [*LAYOUTS, "made"]):
        layout = dice.choice(choices if count >= 4 else ["dense", "contiguous"])
        block = dice.choice([block for block in (1, 1, 2, 4, 8, 32) if 2 * block <= count])
        plain = layout in ("dense", "contiguous", "struct")
        multiple = max(multiple, 4 if layout == "struct" else 1 if plain else block)
        ends.append(layout if plain else f"{layout}{block}")
    return count // multiple * multiple, *ends


def draw_operation(dice, fresh=False):
    call = dice.choice(CALLS)
    element = dice.choice(INTEGERS if call == "cas" else [*SIZES, "int", "long", "double", "double"])
    op = "-"
    if "acc" in call or call == "fop":
        op = dice.choice([*OPS[element], "replace", *["no_op"] * 2 * ("get" in call or call == "fop")])
    data = (1, "dense", "dense") if call in ("fop", "cas") else draw_data(dice, SIZES[element], fresh)
    sync = dice.choice(PASSIVE + (["wait"] * 7 if call.startswith("r") else ["fence", "pscw"]))
    return Shape(dice.choice(MEMORIES), call, op, element, *data, sync, dice.choice(["one", "one", "both"]))


def draw_message(dice: random.Random, fresh: bool) -> Shape:
    call = dice.choice([*MESSAGES, *REDUCTIONS, "barrier", "allgather", "alltoall"])
    element = dice.choice(["int", "long", "float", "double", "double"])
    count, origin, target = draw_data(dice, SIZES[element], fresh) if call != "barrier" else (1, "", "")
    if call not in MESSAGES:
        origin = target = "dense"
    op = dice.choice(OPS[element]) if call in REDUCTIONS else "-"
    one_sends = call in ("send", "bcast", "reduce") or (call == "isend" and dice.random() < 0.3)
    who = "one" if one_sends else "both"
    return Shape("messages", call, op, element, count, origin, target.replace("made", "subarray"), who=who)


def draw_one(dice: random.Random) -> Shape:
    """Nearly half are plain operations, and a fifth are messages or collectives."""
    is_message = dice.random() < 0.2
    if not is_message and dice.random() < 0.55:
        shape = draw_operation(dice)
        return replace(shape, memory=dice.choice(PRIVATE)) if dice.random() < 0.1 and shape.small else shape
    fresh = dice.random() < 0.55
    others = (
        ["multiple", "first"]
        if is_message
        else ["multiple", "multiple", "threads", "brief", "brief", "first"]
    )
    trait = dice.choice(others) if dice.random() < (0.15 if fresh or is_message else 1) else ""
    shape = draw_message(dice, fresh) if is_message else draw_operation(dice, fresh)
    if fresh and not is_message and not shape.call.startswith("r") and dice.random() < 0.5:
        shape = replace(shape, sync="fence")
    if trait == "threads":
        # The target sleeps, and the threads share one epoch.
        sync = shape.sync if shape.sync in ("flush_local", "wait") else "flush"
        return replace(shape, memory="allocated", sync=sync, who="one", traits=(trait,))
    return replace(shape, traits=("fresh",) * fresh + (trait,) * bool(trait))


def draw(seed, count):
    dice = random.Random(seed)
    return list(dict.fromkeys(draw_one(dice) for _ in range(count)))


def jobs_for(cases: list[str]) -> list[list[str]]:
    """A job has one thread level, and only one shape can make its first calls."""
    first = [case for case in cases if ":first" in case]
    threaded = [case for case in cases if case not in first and re.search(":multiple|:threads", case)]
    rest = [case for case in cases if case not in first and case not in threaded]
    return [rest, threaded, *([case] for case in first)]


def summary(ratios):
    """A table of each kind's geometric means, from each shape's ratio at each placement of the cores."""
    lines = [
        f"| kind | cores | shapes | geometric mean | up to 1 KiB | larger | worst | below {GOOD_ENOUGH}× |",
        "|---|---|--:|--:|--:|--:|--:|--:|",
    ]
    kinds = [*dict.fromkeys(MEMORIES), *PRIVATE, *TRAITS.values(), "messages", "collectives"]
    for kind, cores in product(kinds, PLACEMENTS):
        ours = {shape: ratio for (shape, at), ratio in ratios.items() if shape.kind == kind and at == cores}
        if not ours:
            continue
        groups = [[r for shape, r in ours.items() if shape.small in sizes] for sizes in ({0, 1}, {1}, {0})]
        means = " | ".join(f"{geometric_mean(group):.2f}×" if group else "" for group in groups)
        losses = sum(ratio < GOOD_ENOUGH for ratio in ours.values())
        lines.append(f"| {kind} | {cores} | {len(ours)} | {means} | {min(ours.values()):.2f}× | {losses} |")
    return "\n".join(lines) + "\n"
