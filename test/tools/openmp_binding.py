"""Ranks that mpirun binds by default get a core for each of their OpenMP threads, or are told once."""

import os

from tool import build, move_to_engine, move_to_slurm, require_from_conda_forge, run, skip, sorted_lines

MACHINE = {"HWLOC_SYNTHETIC": "package:2 core:4 pu:1"}
SHORT = "warning: OMP_NUM_THREADS is"


def expect(threads: str, cpus: str, warnings: int, *words: object, machine: object = MACHINE) -> None:
    errors = run(
        "mpirun", "--report-bindings", *words, "true", env={**machine, "OMP_NUM_THREADS": threads}
    ).stderr
    assert " ".join(line.split()[-1] for line in sorted(errors.splitlines()) if " bound" in line) == cpus
    assert errors.count(SHORT) == warnings


def test_on_one_host() -> None:
    for threads in ("4", "4,2", " 4 "):
        expect(threads, "0-3 4-7", 0, "-n", 2)
    for threads in ("1", "", "0", "-4", "four", "4x", "1,4"):
        expect(threads, "0 1", 0, "-n", 2)
    expect("1", "0-2 3-5", 0, "-n", 2, "-x", "OMP_NUM_THREADS=3")
    expect("3", "0 1-3 4-6", 0, "-n", 1, "-x", "OMP_NUM_THREADS=1", "true", ":", "-n", 2)
    expect("4", "0-1 2-3 4-5", 1, "-n", 3)
    expect("99999999999", "0 1 2 3 4 5 6 7", 1)
    expect("2", "4-5 6-7", 0, "-n", 2, "--cpu-set", "4-7")
    expect("2", "0-1 2-3", 0, "--map-by", "ppr:2:node")
    expect("4", "0-3 4-7", 0, "-n", 2, machine={"HWLOC_SYNTHETIC": "core:4 pu:2"})


def test_the_users_own_binding_stands() -> None:
    expect("4", "0 1", 0, "-n", 2, "--bind-to", "core")
    expect("4", "0-1 2-3", 0, "-n", 2, "--map-by", "slot:PE=2")
    expect("2", "0-3 4-7", 0, "-n", 2, "--map-by", "package")
    expect("4", "bound " * 8 + "bound", 0, "-n", 9)


def expect_a_late_setting_to_be_noticed(*flags: object) -> None:
    late = ("env", "OMP_NUM_THREADS=1000", build("census.c"))
    assert run("mpirun", *flags, *late).stderr.count(SHORT) == 1
    assert SHORT not in run("mpirun", *flags, "--bind-to", "core", *late).stderr


def test_a_wrapper_sets_the_variable() -> None:
    expect_a_late_setting_to_be_noticed()
    assert run("mpirun", "-x", "OMP_NUM_THREADS=1000", "./census").stderr.count(SHORT) == 1


def expect_on_two_hosts(*flags: object) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        skip("one processor")
    # nproc would answer with the variable.
    count = ("-x", "OMP_NUM_THREADS=2", "env", "-u", "OMP_NUM_THREADS", "nproc")
    result = run("mpirun", *flags, "-N", 1, *count)
    assert all(int(cpus) >= 2 for cpus in sorted_lines(result)) and SHORT not in result.stderr
    result = run("mpirun", *flags, "-N", 1, "-x", "OMP_NUM_THREADS=1000", "true")
    assert result.stderr.count(SHORT) == 1
    expect_a_late_setting_to_be_noticed(*flags, "-N", 1)


def test_under_slurm() -> None:
    move_to_slurm("-N", 2, "-n", 4)
    expect_on_two_hosts()
    expect("3", "0-2 3-5 0-2 3-5", 0)
    expect("4", "0 1-4 0-3 4-7", 0, "-n", 1, "-x", "OMP_NUM_THREADS=1", "true", ":", "-n", 3)


def through(engine: str) -> None:
    expect_on_two_hosts(*move_to_engine(engine), "-H", "east,west")


def test_through_open_mpis_launcher() -> None:
    through("orterun")


def soak_through_prrte() -> None:
    require_from_conda_forge("prterun", "openmpi")
    through("prterun")
