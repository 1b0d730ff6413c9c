"""Seeded programs pass every kind of buffer to mpi_f08; test/harness/buffer_programs.py writes them."""

import os
from pathlib import Path

import buffer_programs
from tool import PREFIX, PROGRAMS, ROOT, require, run

LONG = {"timeout": 3000, "quiet": True}


def check(prefix: Path, seeds: range, cases: int) -> None:
    """Each seed makes one program for -O0 and another for -O2."""
    mpifort = prefix / "bin/mpifort"
    major, minor = map(int, run(mpifort, "-dumpfullversion").stdout.split(".")[:2])
    for seed in seeds:
        for level in (0, 2):
            source = Path(f"seed_{seed}_O{level}.f90")
            source.write_text(buffer_programs.program(3 * seed + level, cases, (major, minor)))
            sources = [PROGRAMS / "buffer_checks.f90", source]
            run(mpifort, f"-O{level}", "-ffree-line-length-none", "-fno-backtrace", *sources, **LONG)
            assert run(prefix / "bin/mpirun", "-n", 2, "./a.out").stdout.startswith(f"{cases} cases")


def check_at_length(prefix: Path) -> None:
    check(prefix, range(1, 1 + int(os.environ.get("TEST_SEEDS", "4"))), 400)
    for source in sorted(ROOT.glob("test/fortran/*.f90")):
        for level in ("-O0", "-O2"):
            run(prefix / "bin/mpifort", level, "-fcray-pointer", source, **LONG)
            run(prefix / "bin/mpirun", "-n", 2, "./a.out")


def test_one_seed() -> None:
    require(PREFIX / "bin/mpifort")
    check(PREFIX, range(1), 60)


def soak_many_seeds() -> None:
    require(PREFIX / "bin/mpifort")
    check_at_length(PREFIX)


def with_gfortran(version: str) -> None:
    """A module serves only the compiler that built it, so each builds Oriel again."""
    require("micromamba")
    run(ROOT / "test/harness/conda-toolchain", "conda", version, "2.28", **LONG)
    prefix, tools = Path("prefix").resolve(), Path("conda/tools").resolve()
    options = [f"--prefix={prefix}", "--enable-werror", "--enable-fortran", "CFLAGS=-O0"]
    options += [f"CC={tools}/gcc", f"FC={tools}/gfortran", f"PKG_CONFIG={tools}/pkg-config"]
    Path("build").mkdir()
    run(ROOT / "configure", *options, cwd="build", **LONG)
    run("make", "-j2", "install", cwd="build", **LONG)
    check_at_length(prefix)


def soak_gfortran_8() -> None:
    with_gfortran("8")


def soak_gfortran_9() -> None:
    with_gfortran("9")


def soak_gfortran_10() -> None:
    with_gfortran("10")


def soak_gfortran_11() -> None:
    with_gfortran("11")


def soak_gfortran_14() -> None:
    with_gfortran("14")


def soak_newest_gfortran() -> None:
    with_gfortran("*")
