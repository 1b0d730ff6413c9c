"""One of several ranks joins its job or says why it cannot. Anything else is a job of one."""

from tool import PREFIX, PROGRAMS, build, census, refused, require, run, skip

PYTHON = "/usr/bin/python3"
CLOSING = (PYTHON, "-c", "import subprocess, sys; sys.exit(subprocess.run(sys.argv[1:]).returncode)")
OPEN_MPI = ("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe")
REDIRECT = {
    "LD_AUDIT": PREFIX / "lib/oriel/redirect.so",
    "GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384",
}


def require_mpi4py() -> None:
    if run(PYTHON, "-c", "import mpi4py", status=None).returncode:
        skip("mpi4py is not installed")


def test_a_wrapper_that_closes_hydras_descriptor_is_named() -> None:
    require("mpiexec.hydra", "mpirun.openmpi")
    program, saying = build("census.c"), "the descriptor in PMI_FD, was closed"
    assert not refused("mpiexec.hydra", "-n", 2, *CLOSING, program, saying=saying).stdout.startswith("rank=")
    assert census(run("mpiexec.hydra", "-n", 1, *CLOSING, program), "neighbours") == ["1"]
    assert census(run(*OPEN_MPI, "-n", 2, *CLOSING, program), "neighbours") == ["2", "2"]


def test_the_programs_own_socket_is_not_taken_for_the_launchers() -> None:
    require_mpi4py()
    script = (
        "import os, socket; ends = socket.socketpair(); os.dup2(ends[0].fileno(), 9); from mpi4py import MPI"
    )
    env = REDIRECT | {"PMI_FD": 9, "PMI_RANK": 0, "PMI_SIZE": 2}
    refused(PYTHON, "-c", script, saying="PMI_FD, was closed", env=env, timeout=20)


def test_every_launchers_variables_are_heeded() -> None:
    program = build("census.c")
    sizes = "PMI_SIZE OMPI_COMM_WORLD_SIZE MV2_COMM_WORLD_SIZE MPIRUN_NPROCS MPI_LOCALNRANKS PALS_LOCAL_SIZE"
    for size in [*sizes.split(), "FLUX_JOB_SIZE", "JSM_NAMESPACE_SIZE", "SLURM_STEP_NUM_TASKS"]:
        refused(program, saying=f"{size} is 2, so this process may not run alone", env={size: 2})
        assert census(run(program, env={size: 1}), "neighbours") == ["1"]
    for rank in ("PMI_RANK", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE", "SLURM_PROCID"):
        refused(program, saying=f"rank 1: MPI_Init: {rank} is 1", env={rank: 1})
    refused("mpirun", "-n", 2, "env", "-u", "ORIEL_SEGMENT_FD", program, saying="ORIEL_ variables are gone")


def test_a_batch_scripts_own_program_is_a_job_of_one() -> None:
    slurm = {"SLURM_JOB_ID": 7, "SLURM_NTASKS": 4, "SLURM_NPROCS": 4, "SLURM_PROCID": 0}
    others = {"PBS_NP": 4, "LSB_DJOB_NUMPROC": 4, "NSLOTS": 4}
    assert census(run(build("census.c"), env=slurm | others), "neighbours") == ["1"]


def test_a_ranks_children_are_jobs_of_one() -> None:
    require("mpiexec.hydra", "mpirun.openmpi")
    require_mpi4py()
    parent, program = (PYTHON, PROGRAMS / "starts_a_child.py"), build("census.c")
    exports = [word for name in REDIRECT for word in ("-x", name)]
    for launcher in (["mpirun"], ["mpiexec.hydra"], [*OPEN_MPI, *exports]):
        lines = run(*launcher, "-n", 2, *parent, program, env=REDIRECT).stdout.splitlines()
        assert len(lines) == 4 and all("rank=0 " in line and "neighbours=1 " in line for line in lines)
    # A launcher that a rank starts has ranks of its own.
    for inner in ("mpirun", "mpiexec.hydra"):
        assert (
            run("mpiexec.hydra", "-n", 2, *parent, inner, "-n", 2, program, env=REDIRECT).stdout.count(
                "neighbours=2"
            )
            == 8
        )
