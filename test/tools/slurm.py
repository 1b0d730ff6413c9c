"""mpirun inside a Slurm allocation of two hosts, with srun as its only engine."""

import os
import shutil
import signal
from pathlib import Path

from jobs import expect_success, is_gone, running
from tool import ROOT, build, census, move_to_slurm, refused, run, sorted_lines, start_again_under, wait_until

BLOCKS = ["east", "east", "west", "west"]
RANK = "$OMPI_COMM_WORLD_RANK"


def set_up(*allocation: object) -> None:
    move_to_slurm(*(allocation or ("-N", 2, "-n", 4)))
    Path("bin").mkdir()
    for engine in ("prterun", "orterun", "mpiexec.hydra"):
        Path("bin", engine).symlink_to(shutil.which("false"))
    os.environ["PATH"] = f"{Path('bin').resolve()}:{os.environ['PATH']}"


def test_ranks_are_placed_over_the_allocation() -> None:
    set_up("-N", 2, "--ntasks-per-node", 2)
    program = build("census.c")
    result = run("mpirun", program)
    assert (
        census(result, "host") == BLOCKS and census(result, "neighbours") == ["2"] * 4 and not result.stderr
    )
    result = run("mpirun", "--map-by", "node", "-n", 1, program.name, ":", "-n", 4, program)
    assert census(result, "host") == ["east", "west", "east", "west", "east"]
    assert census(result, "neighbours") == ["3", "2", "3", "2", "3"]
    assert census(result, "app") == ["0", "1", "1", "1", "1"]
    closing = ("/usr/bin/python3", "-c", f"import subprocess; subprocess.run('{program}', check=True)")
    assert census(run("mpirun", "-H", "west", "-n", 2, *closing), "neighbours") == ["2", "2"]
    # Inside a step that holds every processor, mpirun has the step's hosts.
    script = f"[ $SLURM_PROCID != 0 ] || exec mpirun --map-by node {program}"
    assert census(run("srun", "--mpi=pmi2", "sh", "-c", script), "host") == ["east", "west"] * 2

    Path("ranks").write_text("rank 0=+n1 slot=1\nrank 1=+n0 slot=0-1\nrank 2=west slot=0\n")
    for flags, lines in [
        (["--rankfile", "ranks"], ["0 west 0/2 1", "1 east 0/1 0-1", "2 west 1/2 0"]),
        (["-n", 3], ["0 east 0/2 0", "1 east 1/2 1", "2 west 0/1 0"]),
    ]:
        show = f"echo {RANK} $(hostname) $OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE"
        machine = {"HWLOC_SYNTHETIC": "core:2 pu:1"}
        result = run("mpirun", "--report-bindings", *flags, "sh", "-c", show, env=machine)
        bindings = [line.split()[-1] for line in sorted(result.stderr.splitlines())]
        assert [f"{line} {cpus}" for line, cpus in zip(sorted_lines(result), bindings)] == lines
    allowed = sorted_lines(run("mpirun", "-N", 1, "--bind-to", "hwthread", "nproc"))
    assert allowed == ["1", "1"]


def test_arguments_variables_and_streams_reach_the_ranks() -> None:
    set_up("-N", 2, "-n", 2, "-c", 2)
    show = (
        "sh",
        "-c",
        'echo "$A|$B|$SLURM_CPUS_PER_TASK|$(pwd)|$1|$2|$(cat)"; echo said >&2',
        "sh",
        "",
        "a  'b",
    )
    first, second = ("-n", 1, "-x", "A=$x; :", "--wdir", "/usr", *show), ("-n", 1, "-x", "B", *show)
    env = {"B": "kept secret", "SLURM_EXPORT_ENV": "NONE", "SLURM_LABELIO": 1}
    flags = ("-l", "-v", "--stdin", 1, "--output-filename", "logs")
    result = run("mpirun", *flags, *first, ":", *second, input="typed", env=env)
    assert sorted_lines(result) == [
        "[0] $x; :|kept secret|2|/usr||a  'b|",
        f"[1] |kept secret|2|{Path.cwd()}||a  'b|typed",
    ]
    assert "[1] said\n" in result.stderr and "secret" not in result.stderr
    assert Path("logs/1/rank.0/stderr").read_text() == "[0] said\n"
    noise = "\x1forie\x1f\x1foriel\n" * 3000 + "\x1fo"
    Path("noise").write_text(noise)
    assert run("mpirun", "-H", "west", "sh", "-c", "cat noise >&2", quiet=True).stderr == noise


def test_the_first_failure_decides_the_status() -> None:
    set_up()
    program = build("mishap.c")
    for arguments, status, saying in [
        (["abort", 7], 7, "rank 3: MPI_Abort"),
        (["crash"], 139, "was killed by signal 11"),
        (["exit", 0], 1, "rank 3 exited with status 0 without calling MPI_Finalize"),
        (["return", 5], 5, "rank 3 exited with status 5"),
    ]:
        assert saying in run("mpirun", program, *arguments, status=status).stderr
    assert "cannot run" in run("mpirun", "./absent", status=127).stderr
    refused(
        "mpirun", "-n", 1, "true", ":", "-n", 3, program, "", saying="rank 0 exited without calling MPI_Init"
    )
    assert "time limit of 1 s" in run("mpirun", "--timeout", 1, "sleep", 60, status=110).stderr


def test_the_ranks_end_with_mpirun() -> None:
    set_up()
    program = build("busy.c")
    with running("mpirun", program, "fence", ranks=4) as job:
        job.kill()
        wait_until(lambda: all(is_gone(pid) for pid in job.pids), 30)
    script = f"trap 'touch trapped.{RANK}; exit' TERM; echo {RANK} $$; sleep 60 & wait"
    with running("mpirun", "sh", "-c", script, ranks=4) as job:
        job.terminate()
        assert job.wait(30) == 128 + signal.SIGTERM
        assert len(list(Path().glob("trapped.*"))) == 4


def soak_signals_and_backtraces() -> None:
    set_up()
    script = f"trap 'touch got.{RANK}' USR2; trap '' TERM; echo {RANK} $$; while :; do sleep 0.1; done"
    with running("mpirun", "sh", "-c", script, ranks=4) as job:
        job.send_signal(signal.SIGUSR2)
        wait_until(lambda: len(list(Path().glob("got.*"))) == 4)
        job.terminate()
        assert job.wait(20) == 128 + signal.SIGTERM
        wait_until(lambda: all(is_gone(pid) for pid in job.pids))
    with running("mpirun", build("busy.c"), "lock", ranks=4) as job:
        expect_success(job)
    Path("stop").unlink()
    errors = run("mpirun", "--timeout", 2, "--get-stack-traces", "./busy", "fence", status=110).stderr
    assert all(f"rank {rank} is\n" in errors for rank in range(4))


def soak_failures_again_and_again() -> None:
    set_up()
    program = build("mishap.c")
    for _ in range(30):
        assert "rank 3: MPI_Abort" in run("mpirun", program, "abort", 7, status=7).stderr
        run("mpirun", program, "abort", 0)
        run("mpirun", program, "crash", status=139)
        run("mpirun", program, "exit", 9, status=9)


def soak_a_batch_script() -> None:
    start_again_under(ROOT / "test/harness/two-hosts", "--slurm")
    program = build("census.c")
    script = f"mpirun {program} >all && {program} >alone && srun mpirun -n 1 {program} >each"
    run("sbatch", "--wait", "-N", 2, "--ntasks-per-node", 2, "--wrap", script, timeout=120)
    for name, hosts in [("all", BLOCKS), ("alone", ["east"]), ("each", BLOCKS)]:
        lines = Path(name).read_text().splitlines()
        assert sorted(line.split()[1] for line in lines) == [f"host={host}" for host in hosts]
        assert len({line.split()[0] for line in lines}) == (4 if name == "all" else 1)
