"""Shapes of one-sided traffic: drawing them at random, and summing up their ratios. shape.h reads them."""

import random
from dataclasses import astuple, dataclass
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

    def __str__(self):
        return ":".join(map(str, astuple(self)))

    @property
    def small(self):
        return self.count * SIZES[self.type] <= SMALL_BYTES


def draw_data(dice, size):
    """A count and two layouts: 30% are one element, 45% up to 1 KiB, and the rest up to 1 MiB."""
    kind = dice.random()
    if kind < 0.3:
        return 1, "dense", "dense"
    count = max(2, int(2 ** (dice.uniform(4, 10) if kind < 0.75 else dice.uniform(10, 19.5)) / size))
    ends, multiple = [], 1
    for choices in (LAYOUTS + ["dense"] * 5, [*LAYOUTS, "made"]):
        layout = dice.choice(choices if count >= 4 else ["dense", "contiguous"])
        block = dice.choice([block for block in (1, 1, 2, 4, 8, 32) if 2 * block <= count])
        plain = layout in ("dense", "contiguous", "struct")
        multiple = max(multiple, 4 if layout == "struct" else 1 if plain else block)
        ends.append(layout if plain else f"{layout}{block}")
    return count // multiple * multiple, *ends


def draw_one(dice):
    call = dice.choice(CALLS)
    element = dice.choice(INTEGERS if call == "cas" else [*SIZES, "int", "long", "double", "double"])
    op = "-"
    if "acc" in call or call == "fop":
        op = dice.choice([*OPS[element], "replace", *["no_op"] * 2 * ("get" in call or call == "fop")])
    data = (1, "dense", "dense") if call in ("fop", "cas") else draw_data(dice, SIZES[element])
    sync = dice.choice(PASSIVE + (["wait"] * 7 if call.startswith("r") else ["fence", "pscw"]))
    return Shape(dice.choice(MEMORIES), call, op, element, *data, sync, dice.choice(["one", "one", "both"]))


def draw(seed, count):
    dice = random.Random(seed)
    return list(dict.fromkeys(draw_one(dice) for _ in range(count)))


def summary(ratios):
    """A table of each flavour's geometric means, from each shape's ratio."""
    lines = [
        f"| memory | shapes | geometric mean | up to 1 KiB | larger | worst | below {GOOD_ENOUGH}× |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for memory in dict.fromkeys(MEMORIES):
        ours = {shape: ratio for shape, ratio in ratios.items() if shape.memory == memory}
        if not ours:
            continue
        groups = [[r for shape, r in ours.items() if shape.small in sizes] for sizes in ({0, 1}, {1}, {0})]
        means = [f"{geometric_mean(group):.2f}×" if group else "" for group in groups]
        losses = sum(ratio < GOOD_ENOUGH for ratio in ours.values())
        lines.append(
            f"| {memory} | {len(ours)} | {' | '.join(means)} | {min(ours.values()):.2f}× | {losses} |"
        )
    return "\n".join(lines) + "\n"
