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


def built_with(compiler: object) -> Path:
    """A module serves only the compiler that built it."""
    prefix = Path("prefix").resolve()
    Path("build").mkdir()
    options = [f"--prefix={prefix}", "--enable-werror", f"FC={compiler}", "CFLAGS=-O0"]
    run(ROOT / "configure", *options, cwd="build", **LONG)
    run("make", "-j2", "install", cwd="build", **LONG)
    return prefix


def test_one_seed() -> None:
    require(PREFIX / "bin/mpifort")
    check(PREFIX, range(1), 60)


def soak_many_seeds() -> None:
    require(PREFIX / "bin/mpifort")
    check_at_length(PREFIX)


def soak_gfortran_11() -> None:
    require("gfortran-11")
    check_at_length(built_with("gfortran-11"))


def soak_newest_gfortran() -> None:
    require("micromamba")
    tools = Path("gfortran").resolve()
    run("micromamba", "create", "--yes", "--prefix", tools, "--channel", "conda-forge", "gfortran", **LONG)
    # By itself it would link with conda's older C library, and not with the one that Oriel is built on.
    libraries = Path(run("gcc", "-print-file-name=libc.so").stdout.strip()).resolve().parent
    flags = f"--sysroot=/ -B{libraries} -Wl,-rpath-link,{libraries}"
    compiler = tools / "newest-gfortran"
    compiler.write_text(f'#!/bin/sh\nexec {tools}/bin/gfortran {flags} "$@"\n')
    compiler.chmod(0o755)
    check_at_length(built_with(compiler))
