"""gdb learns the ranks from the MPIR process table, of mpirun and of other launchers."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from jobs import expect_success, running
from tool import (
    PREFIX,
    PROGRAMS,
    build,
    move_to_engine,
    move_to_slurm,
    require,
    require_from_conda_forge,
    run,
    skip,
    wait_until,
)

GDB = ("gdb", "-nx", "-batch", "-readnever", "-x", PROGRAMS / "mpir_debugger.py")
HERE = os.uname().nodename
WRAPPER = ("sh", "-c", '"$@"; exit', "sh")


def require_gdb() -> None:
    require("gdb")
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if os.getuid() and scope.exists() and int(scope.read_text()):
        skip("this user's debuggers may not attach")


def entries(output: str) -> list[list[str]]:
    assert "state 1\n" in output, "MPIR_debug_state is not MPIR_DEBUG_SPAWNED"
    return [line.split()[2:] for line in output.splitlines() if line.startswith("entry ")]


def expect_held(hosts: Sequence[str], *launcher: object) -> None:
    """The debugger attaches to the last rank alone, which must not have left MPI_Init by then."""
    program, last = build("held.c"), len(hosts) - 1
    output = run(*GDB, "-ex", f"python launch({last})", "--args", *launcher, program).stdout
    assert [entry[:2] for entry in entries(output)] == [[host, str(program)] for host in hosts]
    answers = sorted(re.findall(r"answer (\d+) (\d+)", output))
    assert answers == [(str(rank), str(100 + rank if rank == last else 0)) for rank in range(len(hosts))]


def expect_table_on_attaching(hosts: Sequence[str], *launcher: object) -> None:
    program = build("busy.c")
    with running(*launcher, program, "fence", ranks=len(hosts)) as job:
        expected = [[host, str(program), str(pid)] for host, pid in zip(hosts, job.pids)]

        def is_listed() -> bool:
            output = run(*GDB, "-p", job.pid, "-ex", "python show_table()").stdout
            return "state 1\n" in output and entries(output) == expected

        wait_until(is_listed, 30)
        expect_success(job)


def through(engine: str) -> list[object]:
    return ["mpirun", *move_to_engine(engine), "-H", "east,west"]


def test_a_stripped_mpirun_holds_wrapped_ranks() -> None:
    require_gdb()
    Path("bin").mkdir()
    Path("lib").symlink_to(PREFIX / "lib")
    run("strip", "-o", "bin/mpirun", shutil.which("mpirun"))
    expect_held([HERE] * 3, "bin/mpirun", "-n", 3, *WRAPPER)


def test_attaching_to_a_running_mpirun() -> None:
    require_gdb()
    expect_table_on_attaching([HERE] * 2, "mpirun", "-n", 2, *WRAPPER)


def test_the_table_is_printed_on_request() -> None:
    program = build("busy.c")
    with running("mpirun", "--output-proctable", "-n", 2, *WRAPPER, program, "fence", ranks=2) as job:
        for rank, pid in enumerate(job.pids):
            assert (
                job.stderr.readline()
                == f"mpirun: rank {rank} is process {pid} on {HERE}, and runs {program}\n"
            )
        expect_success(job)


def test_through_open_mpis_launcher() -> None:
    require_gdb()
    expect_held(["east", "west"], *through("orterun"))


def test_through_hydra() -> None:
    require_gdb()
    expect_held(["east", "west"], *through("mpiexec.hydra"))


def test_in_a_slurm_allocation() -> None:
    require_gdb()
    move_to_slurm("-N", 2, "-n", 2)
    expect_held(["east", "west"], "mpirun")
    expect_table_on_attaching(["east", "west"], "mpirun")


def test_ranks_wait_for_open_mpis_own_launcher() -> None:
    require_gdb()
    require("orterun")
    expect_held([HERE] * 2, "orterun", "--allow-run-as-root", "--oversubscribe", "-n", 2)


def open_the_gates(*launcher: object) -> None:
    """Each rank's shell prints its number and process, and then becomes the program."""
    announced = ("sh", "-c", 'echo ${PMI_RANK:-$PMIX_RANK} $$; exec "$0"', build("held.c"))
    with running(*launcher, "-n", 2, *announced, ranks=2) as job:
        for rank, pid in enumerate(job.pids):
            wait_until(
                lambda pid=pid: "/memfd:rank-" in Path(f"/proc/{pid}/maps").read_text()
            )  # it has joined
            stores = [f"set *(int *)&answer = {100 + rank}", "set *(int *)&MPIR_debug_gate = 1"]
            run(*GDB, "-p", pid, "-ex", stores[0], "-ex", stores[1])
        assert sorted(job.stdout) == ["answer 0 100\n", "answer 1 101\n"] and job.wait(30) == 0


def test_ranks_wait_at_their_gates_under_hydra() -> None:
    require_gdb()
    require("mpiexec.hydra")
    open_the_gates("env", "MPIEXEC_DEBUG=1", "mpiexec.hydra")


def soak_ranks_wait_when_prrte_says_so() -> None:
    require_from_conda_forge("prterun", "openmpi")
    require_gdb()
    open_the_gates("prterun", "--allow-run-as-root", "--map-by", ":oversubscribe", "--rtos", "stop-in-app")


def soak_through_prrte() -> None:
    require_from_conda_forge("prterun", "openmpi")
    require_gdb()
    expect_held(["east", "west"], *through("prterun"))
