"""A job that hangs says who waits for whom and ends; one that could go on is left alone."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from configurations import ON_ONE_HOST, Variables
from hang_tables import HUNG, LIVE, TABLES, expect_table
from jobs import Job, environment_of
from tool import build, require, require_pmix, run

ENVIRONMENTS = [environment_of(name) for name in ON_ONE_HOST]


def on_every_component(check: Callable[[str, Variables], None], ways: Iterable[str]) -> None:
    """The jobs mostly sleep, so many run at once."""
    with ThreadPoolExecutor(8) as pool:
        for job in [pool.submit(check, way, env) for env in ENVIRONMENTS for way in ways]:
            job.result()


def test_a_hang_is_explained_and_ended() -> None:
    program = build("hang.c")

    def check(way: str, env: Variables) -> None:
        result = run("mpirun", "-n", 3, program, way, env=env, status=HUNG, timeout=30)
        expect_table(result.stderr, TABLES[way])

    on_every_component(check, TABLES)


def test_a_job_that_could_go_on_is_left_alone() -> None:
    program = build("hang.c")

    def check(way: str, env: Variables) -> None:
        assert "hangs" not in run("mpirun", "-n", 3, program, way, env=env).stderr

    on_every_component(check, ["late_thread", "timer", "slow_holder"])
    with ThreadPoolExecutor() as pool:
        list(pool.map(check, ["thread_awaits_child", "thread_awaits_sigterm"], [{}, {}]))


def start(program: Path, way: str, env: Variables, ranks: int = 3) -> Any:
    command = ["mpirun", "--timeout", "40", "-n", str(ranks), program, way]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=os.environ | env, stdout=pipe, stderr=pipe, text=True)


def table_on_request(job: Job, lines: int) -> str:
    job.send_signal(signal.SIGUSR1)
    return "".join(job.stderr.readline() for _ in range(lines + 1))


def test_a_stopped_rank_may_yet_go_on() -> None:
    program = build("hang.c")

    def check(way: str, env: Variables) -> None:
        job = start(program, way, env)
        pid = int(job.stdout.readline())
        time.sleep(1.3)
        table = table_on_request(job, 3)
        os.kill(pid, signal.SIGCONT)
        assert "rank 1 has been stopped" in table, table
        assert job.wait() == 0

    on_every_component(check, ["stopped"])


def test_a_signal_shows_a_live_job_and_does_it_no_harm() -> None:
    program = build("hang.c")
    for env in ENVIRONMENTS:
        job = start(program, "live", env)
        assert [job.stdout.readline() for _ in range(3)] == 3 * ["ready\n"]
        table = table_on_request(job, 3)
        Path("stop").touch()
        expect_table(table, LIVE)
        assert job.wait() == 0
        Path("stop").unlink()


def test_a_timeout_shows_the_table() -> None:
    program = build("hang.c")
    result = run("mpirun", "--timeout", 1, "-n", 3, program, "live", status=110)
    expect_table(result.stderr, LIVE)
    late = ["-n", 1, program, "alone", ":", "-n", 2, "sleep", 30]
    result = run("mpirun", "--timeout", 1, *late, status=110)
    expect_table(result.stderr, ["rank 0 waits in MPI_Win_allocate .*", "ranks 1-2 have not called MPI_Init"])


def test_detection_can_be_turned_off() -> None:
    command = ["--timeout", 2, "-n", 3, build("hang.c"), "fence"]
    expect_table(run("mpirun", "--mca", "mpi_detect_hangs", 0, *command, status=110).stderr, TABLES["fence"])


def test_many_ranks_make_a_short_table_and_names_stay_on_their_line() -> None:
    result = run("mpirun", "-n", 48, build("hang.c"), "fence", "a\n\033[2Jb", status=HUNG)
    fence = r' in MPI_Win_fence for rank 1 on "a\?\?\[2Jb"'
    expect_table(result.stderr, ["rank 0 waits" + fence, "rank 1 .*", "ranks 2-47 wait" + fence])


def test_layers_do_not_hide_a_hang() -> None:
    result = run("mpirun", "--check", "-n", 3, build("hang.c"), "missed_unlock", status=HUNG)
    assert """for rank 1's lock on "grid", held by rank 2""" in result.stderr


def test_pmix_has_no_thread_that_could_go_on() -> None:
    require_pmix()
    require("mpirun.openmpi")
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", 3]
    result = run(*launcher, build("hang.c"), "joined_threads", status=HUNG)
    expect_table(result.stderr, TABLES["joined_threads"])


def test_no_mpirun_is_needed() -> None:
    program = build("hang.c")
    expect_table(
        run(program, "alone", status=HUNG).stderr, ["rank 0 waits in MPI_Recv for a message from .*"]
    )
    require("mpiexec.hydra")
    result = run("mpiexec.hydra", "-n", 3, program, "fence", status=None)
    assert result.returncode != 0
    expect_table(result.stderr, TABLES["fence"])
