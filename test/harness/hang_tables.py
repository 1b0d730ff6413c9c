"""What three ranks of programs/hang.c must be reported to do, for each of its ways."""

import re
from collections.abc import Sequence

HUNG = 35
LOCK = r"""rank 0 waits in MPI_Win_(lock|flush) for rank 1's lock on "grid", held by rank 2"""
BARRIER = "ranks 1-2 wait in MPI_Barrier for rank 0 on MPI_COMM_WORLD"
TABLES = {
    "missed_unlock": [LOCK, BARRIER],
    "missed_unlock_all": [LOCK, BARRIER],
    "lock_all": ["""rank 0 waits in MPI_Win_lock_all for rank 1's lock on "grid", held by rank 2""", BARRIER],
    "fence": [
        'rank 0 waits in MPI_Win_fence for rank 1 on "grid"',
        "rank 1 waits in MPI_Recv for a message from any rank with tag 7 on MPI_COMM_WORLD",
        'rank 2 waits in MPI_Win_fence for rank 1 on "grid"',
    ],
    "opening_fence": [
        'rank 0 waits in MPI_(Put|Win_fence) for rank 1 to call MPI_Win_fence on "grid"',
        "rank 1 waits in MPI_Recv .*",
        'rank 2 waits in MPI_(Put|Win_fence) for rank 1 to call MPI_Win_fence on "grid"',
    ],
    "notification": [
        r"ranks 0-2 wait in MPIX_Win_wait_notify_value for notification counter 3 "
        r'to reach 2 \(it is at 1\) on "grid"'
    ],
    "active": [
        'rank 0 waits in MPI_Win_wait for rank 2 to call MPI_Win_complete on "grid"',
        'rank 1 waits in MPI_Win_free for ranks (0, 2|2, 0) on "grid"',
        'rank 2 waits in MPI_Win_start for rank 1 to call MPI_Win_post on "grid"',
    ],
    "messages": [
        "rank 0 waits in MPI_Send for rank 1 to receive 1048576 bytes with tag 3 on MPI_COMM_WORLD",
        "rank 1 waits in MPI_Waitall for a message from rank 2 with tag 4 on .*, and for 1 more request",
        "rank 2 waits in MPI_Probe for a message from rank 0 with tag 5 on MPI_COMM_WORLD",
    ],
    "finalize": [
        "rank 0 waits in MPI_Finalize for rank 1 on MPI_COMM_WORLD",
        "rank 1 waits in MPI_Barrier for ranks (0, 2|2, 0) on MPI_COMM_WORLD",
        "rank 2 waits in MPI_Finalize for rank 1 on MPI_COMM_WORLD",
    ],
    "joined_threads": 2 * ["ranks 0-2 wait in MPI_Recv for a message from rank 0 with tag 7 on .*"],
}
LIVE = [LOCK, "rank 1 polls in MPI_Iprobe", "rank 2 runs outside MPI.*"]


def by_rank(lines: Sequence[str]) -> list[str]:
    """A line for each rank, less whom it waits for in a collective, which depends on the ranks' nodes."""
    expanded = []
    for line in lines:
        run = re.fullmatch(r"ranks? (\d+)(?:-(\d+))? ([a-z]+?)s? (.*)", line)
        assert run, line
        rest = re.sub(r"(in MPI_\S*(Barrier|Bcast|Finalize|Put|Win_fence|Win_free)\S* for).*", r"\1", run[4])
        expanded += [f"{rank} {run[3]} {rest}" for rank in range(int(run[1]), int(run[2] or run[1]) + 1)]
    return expanded


def expect_table(text: str, patterns: Sequence[str], any_neighbours: bool = False) -> None:
    """Every waiting rank names a place, which tools/places looks at."""
    lines = [line.strip() for line in text.splitlines() if line.startswith("  rank")]
    assert all(re.search(r" in MPI_\w+ at \S+", line) for line in lines if " in MPI_" in line), lines
    lines = [re.sub(r"(MPIX?_\w+) at \S+", r"\1", line) for line in lines]
    if any_neighbours:
        lines, patterns = by_rank(lines), by_rank(patterns)
    assert len(lines) == len(patterns) and all(map(re.fullmatch, patterns, lines)), (lines, patterns)
