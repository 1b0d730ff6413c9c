"""A window's mappings and control state on a node of many ranks; the program has the limits."""

from tool import build_with_internals, run


def test_at_8_32_and_128_ranks() -> None:
    program = build_with_internals("window_costs.c", "opal_heap_alloc")
    for ranks in (8, 32, 128):
        run("mpirun", "-n", ranks, program)
