"""What configure says on machines that lack things."""

import shutil
import sys
from pathlib import Path

from tool import ROOT, refused, run

CONFIGURE = ROOT / "configure"


def only(*modules: str) -> dict[str, object]:
    """An environment in which pkg-config finds just these, at version 2.2."""
    Path("pc").mkdir()
    for module in modules:
        Path(f"pc/{module}.pc").write_text(f"Name: {module}\nDescription: none\nVersion: 2.2\n")
    return {"PKG_CONFIG_LIBDIR": Path("pc").resolve(), "PKG_CONFIG_PATH": ""}


def test_all_that_is_missing_is_named_at_once() -> None:
    options = ["--with-ucx", "--enable-fortran", "FC=false", "PYTHON=false"]
    errors = refused(CONFIGURE, *options, env=only(), saying="cannot be built without").stderr
    for thing in ("gfortran 8", "Python 3.9", "libevent 2.1", "hwloc 2.1", "ucx 1.13"):
        assert f"  - {thing} or later\n" in errors
    assert "apt-get install gfortran python3 libevent-dev libhwloc-dev libucx-dev\n" in errors
    assert "dnf install gcc-gfortran python3.11 libevent-devel hwloc-devel ucx-devel\n" in errors
    assert not Path("Makefile").exists()


def test_optional_parts_are_left_out_and_an_old_python_is_passed_over() -> None:
    Path("bin").mkdir()
    Path("bin/python3").symlink_to(shutil.which("false"))
    Path("bin/python3.13").symlink_to(sys.executable)
    env = only("libevent_core", "libevent_pthreads", "hwloc") | {
        "PATH": f"{Path('bin').resolve()}:/usr/bin:/bin"
    }
    options = ["--prefix=/opt/oriel", "--libdir=${prefix}/lib64", "--without-pmix", "FC=false"]
    output = run(CONFIGURE, *options, env=env).stdout
    assert "checking for Python 3.9 or later... python3.13\n" in output
    summary = " ".join(output.partition("will be built like this:")[2].split())
    assert "libraries: /opt/oriel/lib64 " in summary
    assert "Fortran interfaces: no: needs gfortran 8" in summary
    assert "RDMA networks: no: needs ucx 1.13 or later (Debian: libucx-dev, RHEL: ucx-devel)" in summary
    assert "srun and others: no, as asked" in summary
    assert "reports: no: needs libdw" in summary


def test_options_that_cannot_work_are_refused() -> None:
    refused(CONFIGURE, "--program-transform-name=s/mpi/oriel/", saying="may add to the names")
    refused(CONFIGURE, "--with-pmix=/opt/pmix", saying="PKG_CONFIG_PATH")
