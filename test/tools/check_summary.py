"""mpirun --check ends with one line that says what was checked, however and wherever the job runs."""

import os
from pathlib import Path

from tool import Result, build, move_to_slurm, move_to_two_hosts, require, run

CLEAN = "oriel check: 0 findings in 3 ranks, 1 window and 6 one-sided operations"
CUT_SHORT = "oriel check: incomplete; the ranks were checked until the job ended, before MPI_Finalize"
NOTHING = "oriel check: nothing was checked, because no rank ran on Oriel with the checker on"


def expect_line(result: Result, line: str) -> None:
    assert result.stderr.endswith(f"{line}\n") and result.stderr.count("oriel check:") == 1
    assert "\x1f" not in result.stdout + result.stderr


def expect_a_line_from(*mpirun: object) -> None:
    census, mishap, job = build("census.c"), build("mishap.c"), (*mpirun, "--check", "-n", 3)
    wrapper = ("sh", "-c", f"{census} 2>/dev/null; printf unfinished >&2")
    expect_line(run(*job, *wrapper), f"\n{CLEAN}")
    expect_line(run(*job, "--output-filename", "logs:nocopy", mishap, "abort", 7, status=7), CUT_SHORT)
    assert "MPI_Abort" in Path("logs/1/rank.2/stderr").read_text()
    expect_line(run(*job, "true", status=1), NOTHING)


def expect_more_from(*mpirun: object) -> None:
    mishap, job = build("mishap.c"), (*mpirun, "--check", "-n", 3)
    expect_line(run(*job, mishap, "crash", status=139), CUT_SHORT)
    expect_line(run(*job, mishap, "return", 5, status=5), "in 3 ranks, 0 windows and 0 one-sided operations")
    expect_line(run(*job, "sh", "-c", "exit 3", status=3), NOTHING)
    closing = f"import subprocess; subprocess.run('{build('census.c')}', check=True)"
    expect_line(run(*job, "/usr/bin/python3", "-c", closing), CLEAN)
    last = run(*job, build("misbehave.c"), "message", status=66).stderr.splitlines()[-1]
    assert last.startswith("oriel check: 1 finding in 3 ranks, 1 window and ")


def test_on_one_host() -> None:
    expect_a_line_from("mpirun")
    expect_more_from("mpirun")
    job = ("mpirun", "--check", "-n", 3)
    expect_line(run(*job, "--timeout", 1, "./mishap", "hang", status=110), CUT_SHORT)
    expect_line(run(*job, "env", "-u", "OMPI_MCA_osc_check", "./census", status=1), NOTHING)


def test_a_program_that_keeps_open_mpi_fails_the_check() -> None:
    require("mpicc.openmpi")
    Path("other.c").write_text("#include <mpi.h>\nint main(void) { int on; return MPI_Initialized(&on); }\n")
    program = build(Path("other.c").resolve(), compiler="mpicc.openmpi")
    expect_line(run("mpirun", "--check", "-n", 1, "env", "-u", "LD_AUDIT", program, status=1), NOTHING)


def test_under_another_launcher_a_rank_prints_the_line() -> None:
    require("mpiexec.hydra")
    job, env = ("mpiexec.hydra", "-n", 3), {"OMPI_MCA_osc_check": 1}
    expect_line(run(*job, build("census.c"), env=env), CLEAN)
    assert CUT_SHORT in run(*job, build("mishap.c"), "abort", 7, status=None, env=env).stderr


def through(engine: str) -> list[str]:
    require(engine)
    move_to_two_hosts()
    return [
        "mpirun",
        "--mca",
        "plm_engine",
        engine,
        "--mca",
        "plm_rsh_agent",
        os.environ["RSH"],
        "-H",
        "west,east",
    ]


def test_through_hydra() -> None:
    expect_a_line_from(*through("mpiexec.hydra"))


def test_through_srun() -> None:
    move_to_slurm("-N", 2, "-n", 4)
    expect_a_line_from("mpirun")


def soak_through_open_mpi() -> None:
    expect_a_line_from(*through("orterun"))
    expect_more_from(*through("orterun"))


def soak_more_through_hydra() -> None:
    expect_more_from(*through("mpiexec.hydra"))


def soak_more_through_srun() -> None:
    move_to_slurm("-N", 2, "-n", 4)
    expect_more_from("mpirun")
