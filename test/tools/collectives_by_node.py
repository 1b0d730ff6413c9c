"""Across nodes, one rank a node sends the messages of a barrier, broadcast, allreduce or fence."""

import math
import os
from pathlib import Path

from tool import (
    ROOT,
    build,
    build_with_internals,
    move_to_private_machine,
    move_to_two_hosts,
    require,
    run,
    start_again_under,
)

HARNESS = f"-I{ROOT}/test/harness"


def build_counter() -> Path:
    return build_with_internals("collective_messages.c")


def check_counts(output: str, nodes: int) -> None:
    rows = [(name, int(place), int(sent)) for name, place, sent in map(str.split, output.splitlines())]
    levels = math.ceil(math.log2(nodes))
    for call in ("barrier", "broadcast", "allreduce", "long-allreduce", "fence"):
        assert not any(sent for name, place, sent in rows if name == call and place), call
        most = max(sent for name, _, sent in rows if name == call)
        assert 0 < most <= levels * (2 if call == "long-allreduce" else 1), (call, most)


def set_up() -> None:
    require("mpiexec.hydra")
    move_to_private_machine()
    # Nodes never call each other on a loopback address.
    run("ip", "address", "add", "192.0.2.1/24", "dev", "lo")


def pretend_hosts(ranks_on: list[int], ranks: int) -> list[str]:
    """Hydra takes each name for a host of its own, and deals the ranks round until none is left."""
    hosts = ",".join(f"127.0.0.{index + 2}:{count}" for index, count in enumerate(ranks_on))
    return ["mpiexec.hydra", "-launcher", "fork", "-iface", "lo", "-hosts", hosts, "-n", str(ranks)]


def test_messages_grow_with_the_logarithm_of_the_nodes() -> None:
    set_up()
    program = build_counter()
    for ranks_on, ranks in (([3, 3], 6), ([1, 4, 2], 7), ([1] * 5, 12), ([2] * 16, 32)):
        check_counts(run(*pretend_hosts(ranks_on, ranks), program, quiet=True).stdout, len(ranks_on))


def test_results_hold_on_uneven_and_interleaved_nodes() -> None:
    set_up()
    for name in (
        "collectives_move_blocks",
        "reductions_keep_rank_order",
        "long_allreduces_repeat",
        "short_collectives_repeat",
    ):
        program = build(ROOT / f"test/mpi/{name}.c", HARNESS, "-lm")
        run(*pretend_hosts([1, 4, 2], 7), program)
        run(*pretend_hosts([1, 1, 1], 5), program)


def test_open_mpi_tells_the_nodes_through_pmix() -> None:
    require("mpirun.openmpi")
    move_to_two_hosts()
    hosts = ["--host", "east:3,west:3", "--map-by", "node", "--mca", "plm_rsh_agent", os.environ["RSH"]]
    check_counts(run("mpirun.openmpi", "--allow-run-as-root", *hosts, "-n", 6, build_counter()).stdout, 2)


def soak_slurm_tells_the_nodes() -> None:
    start_again_under(ROOT / "test/harness/two-hosts", "--slurm")
    program = build_counter()
    for kind in ("pmix", "pmi2"):
        check_counts(run("srun", f"--mpi={kind}", "-n", 4, "--distribution=cyclic", program).stdout, 2)
