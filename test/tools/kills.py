"""Whichever process is killed, and whenever, the job ends within two seconds and leaves nothing."""

import itertools
import os
import random
import signal
import time
from pathlib import Path

from jobs import LISTENING, environment_of, expect_success, is_gone, running
from tool import build, move_to_private_machine, wait_until

ROUTES = ("sm", "pt2pt", "pt2pt-tcp", "ucx-sm", "ucx-tcp", "ofi-shm")
SCENES = [("lock", "rank"), ("fence", "rank"), ("create", "rank"), ("create", "mpirun")]
RANKS = 3


def system_v_segments(route: str) -> list[list[str]]:
    """UCX marks a segment for removal just after making it. A kill in between leaves one with no pages."""
    titles, *rows = (line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines())
    return [row for row in rows if route != "ucx-sm" or row[titles.index("rss")] != "0"]


def belongings(route: str) -> object:
    pids = [path.name for path in Path("/proc").glob("[0-9]*") if not is_gone(path.name)]
    rows = [line for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    ports = [row for row in rows if row.split()[3] == LISTENING]
    files = [*Path("/dev/shm").iterdir(), *Path().iterdir()]
    return sorted(pids), ports, sorted(files), system_v_segments(route)


def kill_at_random(times: int) -> None:
    move_to_private_machine()
    os.environ["TMPDIR"] = os.getcwd()
    program, chance = build("busy.c"), random.Random(times)
    for _, route, (activity, victim) in zip(range(times), itertools.cycle(ROUTES), itertools.cycle(SCENES)):
        before = belongings(route)
        with running("mpirun", "-n", RANKS, program, activity, ranks=RANKS, env=environment_of(route)) as job:
            time.sleep(chance.uniform(0, 0.03))
            os.kill(job.pid if victim == "mpirun" else chance.choice(job.pids), signal.SIGKILL)
            try:
                wait_until(lambda route=route, before=before: belongings(route) == before, seconds=2)
            except AssertionError:
                print("before:", before, "\nafter:", belongings(route))
                raise
            status, (_, errors) = job.wait(), job.communicate()
            assert status == (-signal.SIGKILL if victim == "mpirun" else 128 + signal.SIGKILL), errors


def test_two_kills_on_each_route() -> None:
    kill_at_random(2 * len(ROUTES))


def soak_two_hundred_kills_on_each_route() -> None:
    kill_at_random(200 * len(ROUTES))


def test_jobs_side_by_side_are_independent() -> None:
    program = build("busy.c")
    for route in ROUTES:
        command, options = ["mpirun", "-n", 2, program, "create"], {"ranks": 2, "env": environment_of(route)}
        with running(*command, **options) as first, running(*command, **options) as second:
            with running(*command, **options) as third:
                os.kill(third.pids[0], signal.SIGKILL)
                assert third.wait(10) != 0
            assert first.poll() is None and second.poll() is None
            expect_success(first)
            expect_success(second)
