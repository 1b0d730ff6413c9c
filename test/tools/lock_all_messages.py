"""Between nodes, MPI_Win_lock_all goes back to its flags, but not so eagerly that it thrashes."""

from jobs import environment_of
from tool import build_with_internals, run


def check(*counts: int) -> None:
    program = build_with_internals("lock_all_messages.c")
    for ranks in counts:
        output = run("mpirun", "-n", ranks, program, env=environment_of("pt2pt-tcp"), timeout=300).stdout
        sent = {name: int(count) for name, count in map(str.split, output.splitlines())}
        assert sent["with-no-exclusive-lock"] == 0 and sent["long-after-one"] == 0
        # A request and a reply to lock and to unlock each other rank, and one pair for the exclusive lock.
        counted = 4 * (ranks - 1) + 2
        assert 0.9 * counted <= sent["alternating"] <= 1.1 * counted


def test_at_8_and_32_ranks() -> None:
    check(8, 32)


def soak_at_128_ranks() -> None:
    check(128)
