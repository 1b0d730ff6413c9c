"""Errors, hangs and crashes name the user's line, from C and from Python."""

import re
import signal
from functools import partial

import tool
from tool import PROGRAMS, build, run, skip

MPIRUN = ("mpirun", "--bind-to", "none", "-n", 2)
PYTHON = ("/usr/bin/python3", "-B", "-m", "mpi4py", PROGRAMS / "slips.py")
CRASHED, HUNG, TIMED_OUT = 128 + signal.SIGSEGV, 35, 110
place = partial(tool.place, source="slips.c")


def test_a_fatal_error_names_its_line_and_callers() -> None:
    for level in ("-O0", "-O2"):
        text = run(*MPIRUN, build("slips.c", "-g", level), "range", status=None).stderr
        assert f"\n  at {place('range')} in put_at\n  by {place('range-caller')} in main\n" in text
        assert f"64-byte window made at {place('made')} (MPI_ERR_RMA_RANGE)" in text


def test_an_error_string_has_the_message_and_the_code_its_value() -> None:
    assert re.match(r"1 .*MPI_Put: .*bytes 64\.\.71", run(*MPIRUN, build("slips.c"), "string").stdout)


def test_a_crash_prints_a_backtrace_unless_the_program_handles_it() -> None:
    program = build("slips.c", "-g")
    text = run(*MPIRUN, program, "crash", status=CRASHED).stderr
    assert "rank 1 crashed with a segmentation fault, on address 0x0\n" in text
    assert f"  at {place('crash')} in store\n  by {place('crash-caller')} in main\n" in text
    limited = ("sh", "-c", 'ulimit -s 1024 && exec "$@"', "sh")
    assert (
        f"by {place('overflow')} in descend"
        in run(*MPIRUN, *limited, program, "overflow", status=CRASHED).stderr
    )
    assert "crashed" not in run(*MPIRUN, program, "handled", status=40 + signal.SIGSEGV).stderr


def test_a_hang_and_a_timeout_name_each_ranks_line() -> None:
    program = build("slips.c", "-g")
    text = run(*MPIRUN, program, "hang", status=HUNG).stderr
    assert f"rank 0 waits in MPI_Win_fence at {place('fence')} " in text
    assert f" on the window made at {place('made')}\n" in text
    assert f"rank 1 waits in MPI_Barrier at {place('barrier')} " in text
    text = run(*MPIRUN, "--timeout", 1, "--get-stack-traces", program, "busy", status=TIMED_OUT).stderr
    first, second = text.split("rank 0 is\n")[1].split("rank 1 is\n")
    assert f"{place('fence')} in main" in first and f"{place('busy')} in main" in second


def test_a_hang_prints_what_the_checker_found_on_any_rank() -> None:
    text = run(*MPIRUN, "--check", build("slips.c", "-g"), "race", status=HUNG).stderr
    assert f"accesses in window made at {place('made')}, bytes 0..7 of rank 1" in text


def test_python_programs_get_their_own_lines() -> None:
    if run(PYTHON[0], "-c", "import mpi4py, numpy", status=None).returncode:
        skip("mpi4py is not installed")
    text = run(*MPIRUN, *PYTHON, "range", status=None).stderr
    assert re.search(r"Exception: .*MPI_Put: .*bytes 64\.\.71", text)
    assert place("crash", source="slips.py") in run(*MPIRUN, *PYTHON, "crash", status=CRASHED).stderr
    text = run(*MPIRUN, *PYTHON, "hang", status=HUNG).stderr
    assert f"MPI_Win_fence at {place('fence', source='slips.py')} " in text
    assert f"MPI_Barrier at {place('barrier', source='slips.py')} " in text
    text = run(*MPIRUN, "--check", *PYTHON, "race", status=66).stderr
    assert "2 findings" in text and f"window made at {place('made', source='slips.py')}," in text
    for mark in ("first-race", "second-race"):
        assert f"rank 1's MPI_Put at {place(mark, source='slips.py')} writes them" in text
