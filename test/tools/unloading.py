"""After MPI_Finalize and dlclose, nothing calls into the library."""

import signal
from pathlib import Path

from jobs import environment_of
from tool import build, run


def host() -> list[Path]:
    return [
        build("plug_in_host.c", "-pthread", "-ldl", compiler="cc"),
        build("plug_in.c", "-shared", "-fPIC"),
    ]


def test_handlers_stacks_and_threads_go_with_the_library() -> None:
    program = host()
    assert run(*program, "plain").stdout == "unloaded\n"
    for name in ("sm", "pt2pt-tcp", "ucx-tcp"):
        result = run("mpirun", "-n", 2, "--get-stack-traces", *program, "plain", env=environment_of(name))
        assert result.stdout == "unloaded\n" * 2


def test_the_library_stays_for_whoever_may_still_call_it() -> None:
    program = host()
    result = run(*program, "chain", status=-signal.SIGSEGV)
    assert result.stdout == "kept\n"
    assert result.stderr.startswith("the host's handler ran\nrank 0 crashed with a segmentation fault")
    assert run("mpirun", "--check", "-n", 1, *program, "leak", status=66).stdout == "kept\n"
