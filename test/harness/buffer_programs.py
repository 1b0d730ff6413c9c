"""Writes seeded mpi_f08 programs for two ranks, in which each case passes one kind of buffer to one call.

Element number i of an array holds `make(i)`. Which elements a buffer selects is worked out here, so the
expected bytes do not depend on the compiler's sections. test/tools/programs/buffer_checks.f90 has the rest.
"""

from __future__ import annotations

import itertools
import math
import random
from dataclasses import dataclass, field

# Each type's declaration and size in bytes.
TYPES = {
    "i1": ("integer(1)", 1),
    "i2": ("integer(2)", 2),
    "i4": ("integer", 4),
    "i8": ("integer(8)", 8),
    "r4": ("real", 4),
    "r8": ("real(8)", 8),
    "c8": ("complex(8)", 16),
    "flag": ("logical", 4),
    "text": ("character(3)", 3),
    "wide": ("character(2, 4)", 8),
    "cell": ("type(cell)", 12),
}
RECEIVED = 1000  # what is received holds make(RECEIVED + 1) and so on


@dataclass(frozen=True)
class Call:
    """`@` stands for the buffer, `#` for its count and datatype, and `wire` is the other side's n bytes."""

    statement: str
    sends: bool
    keeps: bool = False
    before: str = ""
    after: str = ""  # runs only if the statement succeeded
    always: str = ""


WAIT = "call MPI_Wait(request, MPI_STATUS_IGNORE)"
START = f"call MPI_Start(request); {WAIT}; call MPI_Request_free(request)"
TO, WIRE, IGNORE = "peer, 0, world", "wire, n, MPI_BYTE", "MPI_STATUS_IGNORE"
SEND = f"call MPI_Isend({WIRE}, {TO}, other)"
RECEIVE = f"call MPI_Irecv({WIRE}, {TO}, other)"
COLLECT = f"call MPI_Wait(other, {IGNORE})"
TARGET, OR = "peer, 0_8, n, MPI_BYTE", "n, MPI_BYTE, MPI_BOR, world"
READ_BACK, STORE = (f"call MPI_File_{verb}_at(file, 0_8, {WIRE}, {IGNORE})" for verb in ("read", "write"))
FENCE = "call MPI_Win_fence(0, win)"
EXPOSE, FETCH = f"exposed = wire; {FENCE}", f"{FENCE}; wire = exposed"
CALLS = [
    Call(f"Send(@, #, {TO}", True, before=RECEIVE, after=COLLECT),
    Call(f"Sendrecv(@, #, peer, 0, {WIRE}, {TO}, {IGNORE}", True),
    Call(f"Allreduce(@, wire, {OR}", True),
    Call(f"Gather(@, #, {WIRE}, 0, MPI_COMM_SELF", True),
    Call("Pack(@, n, MPI_BYTE, wire, n, position, world", True, before="position = 0"),
    Call(f"File_write_at(file, 0_8, @, #, {IGNORE}", True, after=READ_BACK),
    Call(
        "File_write_at_all_begin(file, 0_8, @, #",
        True,
        after=f"call MPI_File_write_at_all_end(file, @, {IGNORE}); {READ_BACK}",
    ),
    Call(f"Sendrecv({WIRE}, peer, 0, @, #, {TO}, {IGNORE}", False),
    Call(f"Allreduce(wire, @, {OR}", False),
    Call(f"Scatter({WIRE}, @, #, 0, MPI_COMM_SELF", False),
    Call("Unpack_external('external32', wire, 1_8 * n, place, @, n, MPI_BYTE", False, before="place = 0"),
    Call(
        "File_read_at_all_begin(file, 0_8, @, #",
        False,
        before=STORE,
        after=f"call MPI_File_read_at_all_end(file, @, {IGNORE})",
    ),
    Call(f"Issend(@, #, {TO}, request", True, True, after=f"{RECEIVE}; {WAIT}; {COLLECT}"),
    Call(f"Send_init(@, #, {TO}, request", True, True, after=f"{RECEIVE}; {START}; {COLLECT}"),
    Call(f"Iallreduce(@, wire, {OR}, request", True, True, after=WAIT),
    Call(f"Allreduce_init(@, wire, {OR}, MPI_INFO_NULL, request", True, True, after=START),
    Call("File_iwrite_at_all(file, 0_8, @, #, request", True, True, after=f"{WAIT}; {READ_BACK}"),
    Call(f"Put(@, #, {TARGET}, win", True, True, before=EXPOSE, always=FETCH),
    Call(f"Accumulate(@, n, MPI_BYTE, {TARGET}, MPI_REPLACE, win", True, True, before=EXPOSE, always=FETCH),
    Call(f"Irecv(@, #, {TO}, request", False, True, after=f"{SEND}; {WAIT}; {COLLECT}"),
    Call(f"Recv_init(@, #, {TO}, request", False, True, after=f"{SEND}; {START}; {COLLECT}"),
    Call(f"Iallreduce(wire, @, {OR}, request", False, True, after=WAIT),
    Call("File_iread_at_all(file, 0_8, @, #, request", False, True, before=STORE, after=WAIT),
    Call(f"Get(@, #, {TARGET}, win", False, True, before=EXPOSE, always=FENCE),
    Call(
        f"Get_accumulate(wire, 0, MPI_BYTE, @, n, MPI_BYTE, {TARGET}, MPI_NO_OP, win",
        False,
        True,
        before=EXPOSE,
        always=FENCE,
    ),
]


def listed(numbers: list[int]) -> str:
    rows = (", ".join(map(str, numbers[at : at + 20])) for at in range(0, len(numbers), 20))
    return "[integer :: " + ", &\n".join(rows) + "]"


@dataclass
class Case:
    """The array is `a`. It goes to an inner procedure as `b`, or else `b` is not declared."""

    chance: random.Random
    compiler: tuple[int, int]
    declarations: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    dummy: str = ""
    name: str = "a"
    temporary: bool = False
    may_be_refused: bool = False

    def __post_init__(self) -> None:
        choice = self.chance.choice
        self.call = choice(CALLS)
        self.kind = choice(list(TYPES))
        self.extents = [self.chance.randint(2, 4 if n else 6) for n in range(choice([1, 1, 1, 2, 2, 3, 4]))]
        self.size = math.prod(self.extents)
        self.lower = [choice([1, 0, 0, -2])] * len(self.extents)
        self.colons = ", ".join(":" * len(self.extents))
        self.values = f"make_{self.kind}([(i, i = 1, {self.size})])"
        self.part = choice(["whole"] * 5 + ["component", "component", "pointer", "inner"])
        # gfortran 8 has no z%re.
        if self.part == "inner" and self.kind not in ("text", "r8" * (self.compiler >= (9, 0))):
            self.part = "whole"
        self.storage = self.declare()
        self.passing = self.pass_on()
        self.buffer, self.selected = self.select()

    def bounds(self) -> str:
        return ", ".join(f"{low}:{low + n - 1}" for low, n in zip(self.lower, self.extents))

    def shaped(self, values: str) -> str:
        return f"reshape({values}, {self.extents})"

    def element_type(self) -> str:
        """The buffer is a component of it, an `inner` part of a complex number or a string, or all of it."""
        if self.part == "inner":
            return "complex(8)" if self.kind == "r8" else "character(5)"
        return TYPES[self.kind][0] if self.part == "whole" else f"type(box_{self.kind})"

    def stored(self, values: str) -> str:
        """Whole elements, whose other parts hold what they must keep."""
        if self.part != "inner":
            return values if self.part == "whole" else f"boxed_{self.kind}({values})"
        if self.kind == "text":
            return f"'<' // {values} // '>'"
        return f"cmplx(-1d0, {values}, 8)" if self.suffix() == "%im" else f"cmplx({values}, -1d0, 8)"

    def suffix(self) -> str:
        if self.part != "inner":
            return "%item" * (self.part == "component")
        # gfortran 12.2 crashes on z%im for any dummy of assumed rank.
        crashes = self.call.keeps and (12, 0) <= self.compiler < (12, 4)
        return "(2:4)" if self.kind == "text" else "%re" if crashes or self.size % 3 == 0 else "%im"

    def declare(self) -> str:
        element, values = self.element_type(), self.shaped(self.stored(self.values))
        self.declarations.append(f"{element} :: first({', '.join(map(str, self.extents))})")
        self.setup.append(f"first = {values}")
        intrinsics = {"reshape": f"reshape(first, {self.extents})", "cshift": "cshift(first, zero)"}
        if len(self.extents) == 1:
            intrinsics["pack"] = "pack(first, zero == 0)"
        if len(self.extents) == 2 and element == "real(8)":
            intrinsics["matmul"] = f"matmul(first, identity({self.extents[1]}))"
        ways = ["saved", "local", "allocate", "source", "moved", "pointer"]
        # gfortran 11 misplaces the elements of a pointer to a section of wide strings, even in assignments.
        ways += ["strided"] * (self.kind != "wide" or self.compiler >= (12, 0))
        # Older gfortrans pass all of h%a for h%a%im, whatever they call.
        ways += ["member"] * (self.part != "inner" or self.compiler >= (16, 0))
        ways += ["class"] * 4 * (element == "type(cell)") + ["deferred"] * 4 * (element == "character(3)")
        way = self.chance.choice(ways + 2 * list(intrinsics))
        target = ", target" * (self.part == "pointer" or self.chance.random() < 0.3)
        declared = f"{element}, allocatable{target} :: a({self.colons})"
        steps = [f"allocate(a({self.bounds()}))", f"a({self.colons}) = first"]
        if way in ("saved", "local"):
            declared = f"{element}{', save' * (way == 'saved')}{target} :: a({self.bounds()})"
            steps = steps[1:]
        elif way in intrinsics:
            self.lower, steps = [1] * len(self.extents), [f"a = {intrinsics[way]}"]
        elif way in ("source", "class", "deferred"):
            spelled = {"class": "class(cell)", "deferred": "character(:)"}.get(way, element)
            declared = declared.replace(element, spelled)
            steps = [f"allocate(a({self.bounds()}), source=first)"]
        elif way == "moved":
            declared += f", old({self.colons})"
            self.lower, steps = (
                [1] * len(self.extents),
                ["old = cshift(first, zero)", "call move_alloc(old, a)"],
            )
        elif way in ("pointer", "strided"):
            declared = f"{element}, pointer :: a({self.colons}), larger({self.colons})"
        elif way == "member":
            self.declarations[:0] = ["type holder", f"{element}, allocatable :: a({self.colons})", "end type"]
            declared, self.name = f"type(holder){target} :: h", "h%a"
            steps = [f"allocate(h%a({self.bounds()}))", f"h%a({self.colons}) = first"]
        if way == "strided":
            lows = ", ".join(f"{low}:" for low in self.lower)
            steps[:1] = [
                f"allocate(larger({', '.join(str(2 * n) for n in self.extents)}))",
                f"a({lows}) => larger({', '.join(f'{2 * n}:1:-2' for n in self.extents)})",
            ]
        self.declarations.append(declared)
        self.setup += steps
        return way

    def pass_on(self) -> str:
        self.array = self.name
        if self.part == "pointer":
            self.declarations.append(f"{TYPES[self.kind][0]}, pointer :: p({self.colons})")
            self.setup.append(f"p => {self.name}({self.colons})%item")
            self.name, self.lower = "p", [1] * len(self.extents)
            return "direct"
        ways = ["direct"] * 4 + ["assumed shape", "explicit shape", "assumed size"]
        # Before 11, gfortran passes on strings of assumed rank by the wrong address, whatever it calls.
        misplaced = self.kind in ("text", "wide") and self.compiler < (11, 0)
        way = self.chance.choice(ways + ["assumed rank"] * (self.part == "whole" and not misplaced))
        if way == "direct" or self.storage == "class":
            return "direct"
        shape = {"assumed shape": ", ".join(f"{low}:" for low in self.lower), "assumed rank": ".."}
        shape["assumed size"] = self.bounds().rpartition(":")[0] + ":*"
        self.dummy = f"{self.element_type()}, target :: b({shape.get(way, self.bounds())})"
        self.name = "b"
        return way

    def subscript(self, low: int, extent: int, form: str) -> tuple[str, list[int]]:
        first, last = sorted(self.chance.sample(range(extent), 2))
        step = self.chance.choice([1, 2, 2, 3, -1, -2])
        if form == "all":
            return f"{low}:{low + extent - 1}", list(range(extent))
        if form == "one":
            return str(low + last), [last]
        if form == "vector":
            return f"[{low + last}, {low + first}] + zero", [last, first]
        if form == "empty":
            return f"{low + last}:{low + first}", []
        first, last = (first, last) if step > 0 else (last, first)
        return f"{low + first}:{low + last}:{step}", list(range(first, last + (1 if step > 0 else -1), step))

    def select(self) -> tuple[str, list[int]]:
        """The buffer as it is written, and the numbers of its elements."""
        forms = ["all"] * 3 + ["triplet"] * 8 + ["one"] * 4 + ["empty"]
        # gfortran 8 spaces out its copy of a CLASS array's elements, whatever it calls with a TYPE(*) dummy.
        forms += ["vector"] * (self.call.sends and (self.storage != "class" or self.compiler >= (9, 0)))
        chosen = [self.chance.choice(forms) for _ in self.extents]
        whole = self.passing == "assumed rank" or self.chance.random() < 0.35
        # gfortran passes the wrong address for a section of deferred length, whatever it calls.
        whole |= self.storage == "deferred" and self.passing == "direct"
        if whole and (self.suffix() == "(2:4)" or (self.passing == "assumed size" and self.suffix())):
            whole = False
        if whole:
            chosen = ["all"] * len(chosen)
        texts, indices = zip(*map(self.subscript, self.lower, self.extents, chosen))
        steps = [math.prod(self.extents[:d]) for d in range(len(self.extents))]
        places = (reversed(each) for each in itertools.product(*reversed(indices)))
        selected = [1 + sum(index * step for index, step in zip(place, steps)) for place in places]
        buffer = self.name + ("" if whole else f"({', '.join(texts)})") + self.suffix()
        scalar = set(chosen) == {"one"}
        self.temporary = not scalar and (self.part != "whole" or "vector" in chosen)
        self.may_be_refused = self.storage != "saved" and self.arrives_with_bounds_from_0(whole, texts)
        if (9, 0) <= self.compiler < (11, 0):
            self.may_be_refused |= self.may_lack_last_extent(whole, texts, selected)
        usable = not (whole and self.passing in ("assumed size", "assumed rank"))
        # gfortran overruns its own temporary for RESHAPE of an array of deferred length.
        usable &= self.storage not in ("class", "deferred")
        if self.call.sends and usable and self.chance.random() < 0.25:
            return self.expression(buffer, scalar, len(selected)), selected
        return buffer, selected

    def arrives_with_bounds_from_0(self, whole: bool, subscripts: tuple[str, ...]) -> bool:
        if whole:
            return self.compiler < (12, 0) and self.lower[0] == 0
        # Before 11, a range keeps its bounds, and one with a step counts from 0.
        ranges = [text.split(":") for text in subscripts if ":" in text]
        starts = [first for first, _, *step in ranges if step in ([], ["1"])]
        return self.compiler < (11, 0) and set(starts) == {"0"}

    def may_lack_last_extent(self, whole: bool, subscripts: tuple[str, ...], selected: list[int]) -> bool:
        """Whether gfortran 9 and 10 may pass -1 as the last upper bound."""
        ends = [text.split(":")[1] for text in subscripts if ":" in text]
        return not selected or ends[-1:] == ["-1"] or (self.passing == "assumed size" and not whole)

    def expression(self, buffer: str, scalar: bool, count: int) -> str:
        if scalar:
            # A persistent call reads it after it has gone, and nothing marks it as a temporary.
            return buffer if "_init" in self.call.statement else f"same_{self.kind}({buffer})"
        self.temporary = True
        forms = [f"same_{self.kind}({buffer})", f"cshift({buffer}, zero)", f"pack({buffer}, zero == 0)"]
        return self.chance.choice([*forms, f"reshape({buffer}, [{count}])"])

    def statements(self, number: int) -> list[str]:
        call, count, size = self.call, len(self.selected), TYPES[self.kind][1]
        amounts = [f"{count * size}, MPI_BYTE", f"{count}, run_of({size})"]
        if "wire" not in call.statement and "peer, 0_8" not in call.statement:
            amounts.append(f"{count * size}_MPI_COUNT_KIND, MPI_BYTE")
        refused = call.keeps and self.temporary and count > 0
        outcome = "REFUSED" if refused else "EITHER" if call.keeps and self.may_be_refused else "TAKEN"
        lines = [
            call.before,
            f"call MPI_{call.statement.replace('#', self.chance.choice(amounts))}, e)",
            "call dirty_the_stack()",
            f"if (succeeded({number}, {outcome})) then",
            call.after,
            "end if",
            call.always,
        ]
        return [line.replace("@", f"&\n{self.buffer} &\n").replace("; ", "\n") for line in lines if line]

    def source(self, number: int) -> str:
        count, make = len(self.selected), f"make_{self.kind}"
        received = [RECEIVED + 1 + i for i in range(count)]
        replaced = {} if self.call.sends else dict(zip(self.selected, received))
        after = listed([replaced.get(i, i) for i in range(1, self.size + 1)])
        calling = self.statements(number)
        lines = [
            f"! {self.storage}, {self.passing}",
            f"subroutine case_{number}()",
            *self.declarations,
            "integer :: i",
            *self.setup,
            f"call begin(transfer({make}({listed(received)}), wire))",
            *([f"call inner({self.array})"] if self.dummy else calling),
            "if (e /= MPI_SUCCESS) return",
            f"call MPI_F_sync_reg({self.array})",
        ]
        if self.call.sends:
            lines.append(f"call compare({number}, wire(:n), transfer({make}({listed(self.selected)}), wire))")
        lines.append(f"first = {self.shaped(self.stored(f'{make}({after})'))}")
        item = "%item" * self.element_type().startswith("type(box")
        if self.storage == "class":
            lines += [
                f"if (any(a%{name} /= first%{name})) call fail({number}, 'wrong array')" for name in "xyz"
            ]
        else:
            now, expected = (f"transfer([{each}{item}], wire)" for each in (self.array, "first"))
            lines.append(f"call compare({number}, {now}, {expected})")
        if item:
            neighbours = f"{self.array}%before /= -1 .or. {self.array}%after /= -2"
            lines.append(f"if (any({neighbours})) call fail({number}, 'wrong neighbours')")
        if self.dummy:
            lines += ["contains", "subroutine inner(b)", self.dummy, *calling, "end subroutine"]
        return "\n".join([*lines, "end subroutine\n"])


def support() -> str:
    """The types that hold a component, and the functions that are alike for every type."""
    types = functions = ""
    for kind, (declared, _) in TYPES.items():
        types += f"type box_{kind}\ninteger(1) :: before\n{declared} :: item\ninteger(8) :: after\nend type\n"
        for name, result, value in (
            ("same", declared, "x"),
            ("boxed", f"type(box_{kind})", f"box_{kind}(-1, x, -2)"),
        ):
            functions += f"elemental {result} function {name}_{kind}(x)\n{declared}, intent(in) :: x\n"
            functions += f"{name}_{kind} = {value}\nend function\n"
    return f"{types}contains\n{functions}"


def program(seed: int, count: int, compiler: tuple[int, int]) -> str:
    chance = random.Random(seed)
    cases = "".join(Case(chance, compiler).source(number) for number in range(count))
    calls = "".join(f"call dirty_the_stack()\ncall case_{number}()\n" for number in range(count))
    return (
        f"module seeded\nuse buffer_checks\nimplicit none\n{support()}{cases}end module\n"
        f"use seeded\ncall start()\n{calls}call finish()\nend\n"
    )
