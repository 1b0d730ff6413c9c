"""A program's own sanitizer finds its mistakes, and nothing else, on a library built without one."""

from pathlib import Path

from jobs import environment_of
from tool import build, place, run

MPIRUN = ("mpirun", "--bind-to", "none", "-n", 2)


def sanitized(kind: str) -> Path:
    program = build("sanitized.c", "-g", f"-fsanitize={kind}")
    for name in ("sm", "pt2pt-tcp", "ucx-sm"):
        assert not run(*MPIRUN, program, "none", env=environment_of(name)).stderr
    return program


def test_address_sanitizer_sees_overflows() -> None:
    program = sanitized("address")
    for mistake, access in [
        *[(name, "WRITE") for name in ("window", "block", "get", "strided", "receive")],
        ("sum", "READ"),
    ]:
        text = run(*MPIRUN, program, mistake, status=1).stderr
        assert f"{access} of size" in text and place(mistake, "sanitized.c") in text


def test_thread_sanitizer_needs_no_setting() -> None:
    program = sanitized("thread")
    text = run(*MPIRUN, "sh", "-c", f"{program} race", status=66).stderr
    assert "data race" in text and place("race", "sanitized.c") in text
    assert "ThreadSanitizer" not in run(*MPIRUN, program, "fatal", status=None).stderr
