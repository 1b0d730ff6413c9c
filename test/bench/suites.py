"""What is measured: tables of rows, each a case of bench.c or start.c with an optional floor of floor.c."""

import re
from dataclasses import dataclass

KIB, MIB = 1 << 10, 1 << 20


@dataclass(frozen=True)
class Row:
    label: str
    case: str
    floor: str = ""


@dataclass(frozen=True)
class Suite:
    title: str
    rows: list
    network: str = "node"
    ranks: int = 2
    program: str = "bench"
    threads: bool = False
    peers: bool = True
    by_default: bool = True


SMALL = [
    Row("8-byte put", "put", "put"),
    Row("8-byte get", "get"),
    Row("8-byte accumulate", "accumulate", "fetch_and_op"),
    Row("fetch-and-op", "fetch_and_op", "fetch_and_op"),
    Row("compare-and-swap", "compare_and_swap"),
]
BULK = [
    Row("64 KiB put", f"put_bytes:{64 * KIB}", f"put_bytes:{64 * KIB}"),
    Row("4 MiB put", f"put_bytes:{4 * MIB}", f"put_bytes:{4 * MIB}"),
    Row("64 KiB accumulate", f"add_bytes:{64 * KIB}", f"add_bytes:{64 * KIB}"),
    Row("strided put", "strided", "strided"),
    Row("patch accumulate", "add_patch", "add_patch"),
]
LOCK = Row("lock, put, unlock", "lock")
FENCE = Row("put, fence", "fence")
COMPUTING = Row("lock, fetch-and-add, unlock; target computing", "computing")
ALL = [
    *SMALL,
    Row("64 puts", "put_64"),
    Row("64 accumulates", "accumulate_64"),
    Row("64 doubles, get-accumulate, local flush", "get_doubles"),
    Row("64 doubles, accumulate, local flush", "add_doubles"),
    *BULK,
    LOCK,
    FENCE,
    Row("post, start, put, complete, wait", "pscw"),
    COMPUTING,
]
ALLOCATE = Row("allocate and free a window", "allocate")
GET_TO_MALLOC = Row("64 KiB get into a large `malloc` block", "get_to_malloc")
IDLE = Row("helper threads' time in 200 ms of computing", "idle")
MESSAGES = [
    Row("ping-pong, 8 bytes", "ping_pong", "line_trip"),
    Row("ping-pong, 1 MiB", f"ping_pong:{MIB}"),
    Row("barrier", "barrier"),
    Row("broadcast, 8 bytes", "broadcast"),
    Row("allreduce, 8 bytes", "allreduce"),
    Row("broadcast, 1 MiB", f"broadcast:{MIB}"),
    Row("allreduce, 1 MiB", f"allreduce:{MIB}"),
]
PIECES = [Row("200 gets of 64 B to 9 KB", "many_gets"), Row("the same as messages", "many_sends")]
START = [Row("launch, make a window, exit", "wall"), Row("peak resident KiB a rank", "resident")]
STEPS = [*START, Row("make a window", "window"), Row("put to a neighbour, fence", "fence")]
OVER_UCX = [
    Row(row.label, row.case, row.case)
    if re.fullmatch(r"(put|get)(_bytes.*)?", row.case)
    else Row(row.label, row.case, "message_trip" if row in (*SMALL, LOCK) else "")
    for row in ALL
]
SIZES = [8 << shift for shift in range(20)]


def on(memory, rows, floor=None):
    """`floor` replaces the floors of the small operations, and drops the others."""

    def floor_of(row):
        return row.floor if floor is None else floor if row in (*SMALL, LOCK) else ""

    return [Row(row.label, f"{memory}:{row.case}", floor_of(row)) for row in rows]


SUITES = {
    "allocated": Suite("`MPI_Win_allocate` windows", on("allocated", [*ALL, GET_TO_MALLOC, ALLOCATE])),
    "alloc_mem": Suite("Windows on `MPI_Alloc_mem` memory", on("alloc_mem", [*SMALL, *BULK, COMPUTING])),
    "pages": Suite("Heap windows with shared pages", on("pages", [*SMALL, *BULK])),
    "heap": Suite("Heap windows", on("heap", [*ALL, IDLE], "line_trip")),
    "dynamic": Suite(
        "Dynamic windows",
        [Row(f"`MPI_Alloc_mem`: {r.label}", r.case) for r in on("dynamic_alloc_mem", SMALL)]
        + [Row(f"heap: {r.label}", r.case) for r in on("dynamic", [SMALL[0], COMPUTING])],
    ),
    "messages": Suite("Messages and collectives", on("allocated", MESSAGES)),
    "threads": Suite("With `MPI_THREAD_MULTIPLE`", on("allocated", SMALL), threads=True, peers=False),
    "crowded": Suite(
        "16 ranks",
        on("allocated", [MESSAGES[2], FENCE, Row("lock, put, unlock by all ranks", "contended_lock")]),
        ranks=16,
    ),
    "start": Suite("Start-up", START, program="start"),
    "tcp": Suite("Over loopback TCP", on("allocated", [*ALL, ALLOCATE, *PIECES, IDLE], "tcp_trip"), "tcp"),
    **{
        name: Suite(f"Over UCX's {name[4:]} transports", on("allocated", OVER_UCX), name, by_default=False)
        for name in ("ucx-tcp", "ucx-sm")
    },
    "sizes": Suite(
        "Put and flush by size",
        on("allocated", [Row(str(size), f"put_bytes:{size}", f"put_bytes:{size}") for size in SIZES]),
        by_default=False,
    ),
    **{
        f"scale-{network}-{ranks}": Suite(
            f"{ranks} ranks, {network}", STEPS, network, ranks, "start", peers=False, by_default=False
        )
        for network in ("node", "tcp")
        for ranks in (16, 64, 256)
    },
}
