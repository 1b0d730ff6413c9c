"""Busy heap pages move under the runtimes that programs really have, and stay under other allocators."""

from pathlib import Path

from tool import PREFIX, ROOT, build, require, run, skip

MPIRUN = ("mpirun", "--bind-to", "none", "--mca", "osc_sm_share_pages", "auto", "-n", 2)
PROGRAMS = ROOT / "test/tools/programs"
NOT_GLIBC = "malloc is not glibc's\n"


def busy_heap(*flags: str) -> Path:
    return build("busy_heap.c", "-g", "-D_GNU_SOURCE", f"-I{ROOT}/test", f"-I{ROOT}/test/harness", *flags)


def test_an_idle_openmp_pool_is_no_obstacle() -> None:
    assert run(*MPIRUN, busy_heap("-fopenmp")).stdout == "moved\n"


def test_a_numpy_array_moves() -> None:
    if run("/usr/bin/python3", "-c", "import mpi4py, numpy", status=None).returncode:
        skip("Debian's python3-mpi4py and python3-numpy are not installed")
    run(*MPIRUN, "/usr/bin/python3", PROGRAMS / "busy_array.py")


def test_an_allocatable_array_moves() -> None:
    require(PREFIX / "bin/mpifort")
    run(*MPIRUN, build("busy_array.f90", compiler="mpifort"))


def test_jemalloc_keeps_its_pages() -> None:
    library = next(Path("/usr/lib").glob("*/libjemalloc.so.2"), None) or skip("jemalloc is not installed")
    assert run(*MPIRUN, busy_heap(), env={"LD_PRELOAD": library}).stdout == NOT_GLIBC


def test_sanitizers_keep_their_pages() -> None:
    """LeakSanitizer cannot trace a process that has changed its user."""
    for kind in ("address", "thread"):
        result = run(*MPIRUN, busy_heap(f"-fsanitize={kind}"), env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert result.stdout == NOT_GLIBC or (kind == "thread" and "another thread" in result.stdout)


def soak_valgrind_keeps_its_pages() -> None:
    require("valgrind")
    assert (
        run(*MPIRUN, "valgrind", "-q", "--vgdb=no", "--error-exitcode=1", busy_heap(), timeout=300).stdout
        == NOT_GLIBC
    )
