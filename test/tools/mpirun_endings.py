"""However a job ends, mpirun says why, gives the right status, and leaves no process."""

import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterable
from typing import Any

from jobs import is_gone
from tool import build, census, refused, require, run, wait_until


def expect_gone(lines: Iterable[Any]) -> None:
    wait_until(lambda: all(is_gone(line.split()[1]) for line in lines))


def start(*command: object, ranks: int = 3) -> Any:
    job = subprocess.Popen(["mpirun", "-n", str(ranks), *command], stdout=subprocess.PIPE, text=True)
    return job, [job.stdout.readline() for _ in range(ranks)]


def test_a_failing_rank_ends_the_job_with_one_message() -> None:
    program = build("mishap.c")
    for mishap, status, message in [
        (["crash"], 139, "was killed by signal 11"),
        (["abort", 7], 7, "MPI_Abort: ending the job with code 7"),
        (["abort", 256], 1, "code 256"),
        (["abort", 0], 0, "code 0"),
        (["exit", 0], 1, "without calling MPI_Finalize"),
        (["exit", 5], 5, "status 5"),
        (["return", 9], 9, "status 9"),
        (["misuse"], 2, "MPI_Send: count is -3"),
    ]:
        result = run("mpirun", "-n", 3, program, *mishap, status=status)
        (line,) = [
            line for line in result.stderr.splitlines() if not line.startswith(("  ", "rank 2 crashed"))
        ]
        assert "rank 2" in line and message in line
        assert len(result.stdout.splitlines()) == 3
        expect_gone(result.stdout.splitlines())


def test_peers_that_lose_their_connection_do_not_take_the_blame() -> None:
    launcher = ["mpirun", "-n", 4, "--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "lo"]
    program = build("mishap.c")
    for _ in range(10):
        run(*launcher, program, "abort", 7, status=7)
        assert "was killed by signal 11" in run(*launcher, program, "crash", status=139).stderr


def test_the_first_failure_decides_the_status() -> None:
    script = "if [ $OMPI_COMM_WORLD_RANK = 1 ]; then exit 3; fi; trap 'exit 4' TERM; sleep 600"
    assert "rank 1 exited with status 3" in run("mpirun", "-n", 3, "sh", "-c", script, status=3).stderr


def test_a_rank_that_never_joins_does_not_hang_the_others() -> None:
    result = run("mpirun", "-n", 1, "true", ":", "-n", 1, build("mishap.c"), "none", status=1)
    assert "rank 0 exited without calling MPI_Init" in result.stderr


def test_an_abort_inside_a_wrapper_script_ends_the_job() -> None:
    run("mpirun", "-n", 2, "sh", "-c", f"{build('mishap.c')} abort 6; sleep 600", status=6)


def test_a_timeout_ends_even_ranks_that_ignore_signals() -> None:
    result = run(
        "mpirun", "-n", 2, "--timeout", 1, "sh", "-c", "trap '' TERM; echo is $$; sleep 600", status=110
    )
    assert "time limit of 1 s" in result.stderr
    expect_gone(result.stdout.splitlines())


def test_ranks_and_their_children_go_with_mpirun() -> None:
    program = build("mishap.c")
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT):
        job, lines = start("sh", "-c", f"sh -c '{program} hang; true'; true")
        job.send_signal(number)
        assert job.wait(10) in (128 + number, -signal.SIGKILL)
        expect_gone(lines)


def test_a_reader_that_has_stopped_does_not_keep_the_job_alive() -> None:
    for ending, status in (("rank", 137), ("timeout", 110), ("mpirun", 143)):
        reader, writer = os.pipe()
        command = ["mpirun", "-n", "2", "--timeout", str(int(ending == "timeout")), "sh", "-c"]
        script = "echo is $$ >&2; exec yes"
        job = subprocess.Popen([*command, script], stdout=writer, stderr=subprocess.PIPE, text=True)
        try:
            wait_until(lambda writer=writer: not select.select([], [writer], [], 0)[1])
            os.close(writer)
            lines = [job.stderr.readline() for _ in range(2)]
            if ending == "rank":
                os.kill(int(lines[0].split()[1]), signal.SIGKILL)
            if ending == "mpirun":
                job.terminate()
            expect_gone(lines)
            while ending != "mpirun" and os.read(reader, 1 << 20):
                continue
            assert job.wait(10) == status
        finally:
            job.kill()


def test_user_signals_are_forwarded() -> None:
    job, _ = start("sh", "-c", "trap 'echo got; exit 0' USR1; sleep 600 & echo ready; wait")
    job.send_signal(signal.SIGUSR1)
    assert job.stdout.read() == "got\n" * 3


def test_a_file_size_limit_that_is_too_small_is_explained() -> None:
    for launcher in ("mpirun -n 1", ""):
        assert "ulimit -f" in run("sh", "-c", f"ulimit -f 8; {launcher} {build('census.c')}", status=1).stderr


def test_a_job_on_one_node_loads_no_network_library() -> None:
    result = run("mpirun", "-n", 2, "-x", "LD_DEBUG=files", build("census.c"))
    assert "libmpi.so.40" in result.stderr
    assert not [name for name in ("pmix", "libuc", "hwloc") if name in result.stderr]


def test_a_rank_joins_through_a_wrapper_that_closes_descriptors() -> None:
    script = (
        "import subprocess, sys; sys.exit(subprocess.run(sys.argv[1:], start_new_session=True).returncode)"
    )
    wrapper = [sys.executable, "-c", script]
    reuse = ["bash", "-c", 'eval "exec $ORIEL_SEGMENT_FD</dev/null"; exec "$0"']
    for words in (wrapper, reuse):
        assert census(run("mpirun", "-n", 3, *words, build("census.c")), "neighbours") == ["3"] * 3
    job, lines = start(*wrapper, build("mishap.c"), "hang")
    job.kill()
    expect_gone(lines)


def test_a_program_built_for_mpich_is_stopped() -> None:
    require("mpicc.mpich")
    program = build("census.c", compiler="mpicc.mpich")
    assert not refused("mpirun", "-n", 2, "sh", "-c", program, saying="built for MPICH").stdout
    assert census(run("mpirun", "-n", 1, program), "neighbours") == ["1"]
