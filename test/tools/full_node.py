"""What collectives cost on a node of many cores, counted in bytes and cache lines."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tool import build, build_with_internals, run

HUNG = 35


def build_byte_counter() -> Path:
    starts = ("ompi_schedule_send", "ompi_receive_start", "ompi_receive_start_combining")
    return build_with_internals("reduce_scatter_bytes.c", *starts)


def test_reduce_scatter_moves_at_most_twice_the_vector() -> None:
    program = build_byte_counter()
    run("mpirun", "-n", 8, program, "every-count")
    run("mpirun", "-n", 32, program)
    run("mpirun", "-n", 128, program)


def soak_reduce_scatter_on_every_count_of_ranks() -> None:
    run("mpirun", "-n", 70, build_byte_counter(), "every-count", timeout=600)


def test_node_tree_follows_the_hardware_and_bounds_the_writers_of_a_line() -> None:
    program = build_with_internals("node_tree_lines.c", "sched_getaffinity")
    # The last three numbers are the processors of a core, a cache and a package.
    for ranks, machine, *arguments in (
        (8, "package:2 l3:1 core:4 pu:1", "block", 1, 4, 4),
        (32, "package:2 l3:4 core:4 pu:1", "cyclic", 1, 4, 16),
        (32, "package:2 l3:1 group:2 [numa] core:4 pu:2", "block", 2, 16, 16),
        (32, "package:2 l3:4 core:4 pu:1", "unbound", 1, 4, 16),
        (128, "package:2 group:4 [numa] l3:2 core:8 pu:1", "block", 1, 8, 64),
        (128, "package:2 l3:1 core:32 pu:2", "cyclic", 2, 64, 64),
    ):
        run("mpirun", "-n", ranks, "env", f"HWLOC_SYNTHETIC={machine}", program, *arguments)


def test_a_hang_in_the_node_tree_names_who_is_missing() -> None:
    program = build("late_for_the_tree.c")

    def check(call: str, ranks: int) -> None:
        report = run("mpirun", "-n", ranks, program, call, status=HUNG, timeout=30).stderr
        lines = [line for line in report.splitlines() if f" in {call} " in line]
        assert len(lines) == 2 and all(" for rank 4 on " in line for line in lines), report

    # The jobs mostly sleep.
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, ("MPI_Barrier", "MPI_Allreduce", "MPI_Win_fence"), (12, 6, 12)))
