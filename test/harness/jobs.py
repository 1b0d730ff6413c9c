"""Jobs of programs/busy.c that run in the background while a Python test does things to them."""

import ipaddress
import os
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Optional

from configurations import CONFIGURATIONS, Variables

LISTENING, ESTABLISHED = "0A", "01"


class Job(subprocess.Popen[str]):
    """A launcher whose output is read through pipes."""

    stdout: IO[str]
    stderr: IO[str]
    pids: list[int]  # of its ranks, in order


def environment_of(configuration: str) -> dict[str, str]:
    return CONFIGURATIONS[configuration].variables


def status_of(pid: object) -> list[str]:
    """Its state, its parent, and so on."""
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()


def is_gone(pid: object) -> bool:
    try:
        return status_of(pid)[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def descriptors(pid: object) -> list[str]:
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    return targets


def tcp_sockets(pid: int, state: str) -> list[tuple[str, int]]:
    """The local address and port of each that the process opened. Hydra leaks its own to its ranks."""
    held, found = set(descriptors(pid)) - set(descriptors(status_of(pid)[1])), set()
    for table in Path(f"/proc/{pid}/net").glob("tcp*"):
        for row in (line.split() for line in table.read_text().splitlines()[1:]):
            if row[3] == state and f"socket:[{row[9]}]" in held:
                digits, port = row[1].split(":")
                words = [int(digits[at : at + 8], 16) for at in range(0, len(digits), 8)]
                address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
                found.add((str(address), int(port, 16), row[9]))
    return sorted(entry[:2] for entry in found)


@contextmanager
def running(*command: object, ranks: int, env: Optional[Variables] = None) -> Iterator[Job]:
    """Yields the launcher's process once every rank is at work."""
    Path("stop").unlink(missing_ok=True)
    words = [str(word) for word in command]
    print("$", *words, env or "")
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    with Job(words, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        try:
            lines = [job.stdout.readline().split() for _ in range(ranks)]
            assert all(len(line) == 2 for line in lines), (lines, job.communicate(timeout=10))
            job.pids = [int(pid) for _, pid in sorted(lines, key=lambda line: int(line[0]))]
            yield job
        finally:
            job.kill()


def expect_success(job: Job) -> None:
    Path("stop").touch()
    output = job.communicate(timeout=30)
    assert (job.returncode, output) == (0, ("", "")), (job.returncode, output)
