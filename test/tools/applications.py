"""Prebuilt applications give Open MPI's results, at 2 and 4 ranks and on two hosts."""

import math
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tool import PREFIX, ROOT, move_to_two_hosts, require, run, skip

INPUTS = ROOT / "test/tools/applications"
PYTHON = "/usr/bin/python3"


def printed(output: str, _: object) -> str:
    return " ".join(re.findall(r"^RESULT (.*)", output, re.MULTILINE))


def agrees_with_open_mpi(
    *program: object, results: Callable[[str, Path], str] = printed, open_mpi: str = "mpirun.openmpi"
) -> None:
    """`results` gives the numbers of a run as text, from its output and its folder."""
    require(open_mpi, "mpiexec.hydra")
    move_to_two_hosts()

    def numbers(*launcher: object) -> list[float]:
        folder = Path(tempfile.mkdtemp(dir="."))
        environment = {"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1, "LD_DEBUG": "files"}
        result = run(*launcher, *program, env=environment, cwd=folder, timeout=300, quiet=True)
        assert (f"calling init: {PREFIX}/lib/libmpi.so.40" in result.stderr) == (launcher[0] == "mpirun")
        assert "does not support" not in result.stderr
        return [float(word) for word in results(result.stdout, folder).split()]

    hosts = ["--host", "east:2,west:2", "--mca", "plm_rsh_agent", os.environ["RSH"]]
    for ranks, placements in ((2, [[]]), (4, [[], [*hosts, "-x", "LD_DEBUG"]])):
        expected = numbers(open_mpi, "--allow-run-as-root", "--oversubscribe", "-n", ranks)
        assert expected
        for flags in placements:
            for ours, theirs in zip(numbers("mpirun", "-n", ranks, *flags), expected, strict=True):
                assert math.isclose(
                    ours, theirs, rel_tol=2e-5 if results is not printed else 1e-9, abs_tol=1e-9
                )


def require_module(name: str, python: str = PYTHON) -> None:
    if run(python, "-c", f"import importlib.util as u; assert u.find_spec('{name}')", status=None).returncode:
        skip(f"{python} has no module {name}")


def test_h5py_writes_collectively() -> None:
    require_module("h5py")
    agrees_with_open_mpi(PYTHON, INPUTS / "collective_hdf5.py")


def soak_dolfinx() -> None:
    require_module("dolfinx")
    agrees_with_open_mpi(PYTHON, INPUTS / "poisson.py")


def solve_with_petsc(python: str, **options: Any) -> None:
    require_module("petsc4py", python)
    for kind in ("neighbor", "window"):
        agrees_with_open_mpi(python, INPUTS / "petsc_solve.py", "-sf_type", kind, **options)


def soak_petsc_from_debian() -> None:
    solve_with_petsc(PYTHON)


def soak_petsc_from_conda_forge() -> None:
    prefix = os.environ.get("TEST_PETSC_PREFIX") or skip("TEST_PETSC_PREFIX names no environment")
    solve_with_petsc(f"{prefix}/bin/python", open_mpi=f"{prefix}/bin/mpirun")


def soak_lammps_dumps_through_mpi_io() -> None:
    def positions(_: object, folder: Path) -> str:
        frames = (folder / "argon.mpiio").read_text().split("ITEM: TIMESTEP")[1:]
        assert len(frames) == 3
        return " ".join(row for frame in frames for row in sorted(frame.split("id x y z")[1].splitlines()))

    require("lmp")
    agrees_with_open_mpi("lmp", "-in", INPUTS / "argon.lammps", results=positions)


def soak_cp2k_writes_a_cube_file() -> None:
    def energy_and_density(output: str, folder: Path) -> str:
        assert re.search(r"Use RMA algorithm +T ", output)
        (cube,) = folder.glob("*.cube")
        return re.search(r"ENERGY\|.* (\S+)", output)[1] + " " + cube.read_text().split("\n", 2)[2]

    require("cp2k.popt")
    agrees_with_open_mpi("cp2k.popt", "-i", INPUTS / "water.cp2k", results=energy_and_density)
