"""MPI_Comm_split_type with Open MPI's own constants."""

import os

from tool import build, require, run, skip

ON_A_CORE = ["HWTHREAD", "CORE", "L1CACHE", "L2CACHE"]


def sizes(*command: object, machine: str = "") -> dict[str, int]:
    env = {"HWLOC_SYNTHETIC": machine, "HWLOC_THISSYSTEM": 1} if machine else {}
    lines = run(*command, env=env).stdout.splitlines()
    return {name: int(size) for name, size in map(str.split, lines)}


def require_two_processors() -> None:
    if not {0, 1} <= os.sched_getaffinity(0):
        skip("processors 0 and 1 are not both ours")


def test_ranks_that_no_one_object_holds_get_a_communicator() -> None:
    require_two_processors()
    job = ("mpirun", "--bind-to", "none", "-n", 2, "taskset", "-c", "0,1", build("split_by_hardware.c"))
    unbound = sizes(*job, machine="package:2 core:1 pu:1")
    assert [name for name, size in unbound.items() if size == 1] == [*ON_A_CORE, "L3CACHE", "SOCKET"]
    assert set(unbound.values()) == {1, 2}
    on_one_socket = sizes(*job, machine="package:2 l3:1 l2:2 l1d:1 core:1 pu:1")
    assert set(on_one_socket.values()) == {2}


def test_bound_ranks_split_as_in_open_mpi() -> None:
    require("mpirun.openmpi", "mpicc.openmpi")
    require_two_processors()
    job = ("--bind-to", "hwthread", "--map-by", "hwthread", "-n", 2)
    program = build("split_by_hardware.c", compiler="mpicc.openmpi")
    theirs = sizes("mpirun.openmpi", "--allow-run-as-root", "--use-hwthread-cpus", *job, program)
    assert len(theirs) == 11 and sizes("mpirun", *job, program) == theirs
