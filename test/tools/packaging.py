"""Releases build and install from nothing; each of these takes a minute or more."""

import shutil
from pathlib import Path

from tool import ROOT, run, skip

LONG = {"timeout": 3000, "quiet": True}


def clone() -> Path:
    if not (ROOT / ".git").exists():
        skip("this is not a git checkout")
    run("git", "clone", "--quiet", ROOT, "source")
    run("autoreconf", "--install", cwd="source", **LONG)
    return Path("source").resolve()


def install_and_run_the_demo(source: Path) -> None:
    prefix, staging = Path("prefix").resolve(), Path("staging").resolve()
    run("./configure", f"--prefix={prefix}", cwd=source, **LONG)
    run("make", "-j2", "install", f"DESTDIR={staging}", cwd=source, **LONG)
    assert not prefix.exists()
    shutil.copytree(f"{staging}{prefix}", prefix, symlinks=True)
    run("make", "uninstall", f"DESTDIR={staging}", cwd=source, **LONG)
    assert not [path for path in staging.rglob("*") if not path.is_dir()]
    shutil.copy(source / "examples/hash_table.c", ".")
    shutil.rmtree(source)
    run(prefix / "bin/mpicc", "hash_table.c")
    run(prefix / "bin/mpirun", "-n", 4, "./a.out")


def soak_from_a_clone() -> None:
    install_and_run_the_demo(clone())


def soak_from_a_tarball_that_passed_distcheck() -> None:
    source = clone()
    run("./configure", cwd=source, **LONG)
    run(
        "make", "-j2", "distcheck", "TESTFLAGS=examples/ tools/build_systems tools/binary", cwd=source, **LONG
    )
    (tarball,) = source.glob("oriel-*.tar.gz")
    run("tar", "xf", tarball)
    shutil.rmtree(source)
    install_and_run_the_demo(Path(tarball.name.removesuffix(".tar.gz")))
