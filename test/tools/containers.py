"""Ranks in containers of their own. The image is a small root folder, and the runtime is bubblewrap."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from jobs import expect_success, running
from tool import (
    PREFIX,
    ROOT,
    Result,
    build,
    census,
    move_to_slurm,
    require,
    require_from_conda_forge,
    run,
    skip,
)

APART = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent"]
APPTAINER = ("apptainer", "--silent", "exec", "--userns")
INSIDE = Path("/opt/oriel")


def copy_into_image(file: Path, to: Path) -> None:
    target = Path("image") / to.relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        shutil.copy(file, target)


def make_image(*programs: Path) -> Path:
    """It has the programs in /bin, the system's libraries that they and Oriel need, and nothing of Oriel."""
    listed = run(
        "ldd", *programs, PREFIX / "lib/libmpi.so", PREFIX / "lib/oriel/pmix.so", status=None, quiet=True
    )
    for library in set(re.findall(r"(/\S+) \(0x", listed.stdout)):
        if PREFIX.resolve() not in Path(library).resolve().parents:
            copy_into_image(Path(library), Path(library))
    for program in programs:
        copy_into_image(program, Path("/bin") / program.name)
    for folder in ("proc", "dev", "sys", "tmp", "run", "etc", "var/tmp", "opt/oriel"):
        Path("image", folder).mkdir(parents=True, exist_ok=True)
    return Path("image").resolve()


def put_oriel_into_image() -> None:
    unwanted = shutil.ignore_patterns("*.a")
    shutil.copytree(PREFIX / "lib", f"image{INSIDE}/lib", symlinks=True, ignore=unwanted)


def bubblewrap(root: object, *more: object) -> list[object]:
    require("bwrap")
    if run("bwrap", "--ro-bind", "/", "/", *APART, "--proc", "/proc", "true", status=None).returncode:
        skip("this user may not make containers")
    return ["bwrap", "--bind", root, "/", *APART, "--proc", "/proc", "--dev", "/dev", *more]


def expect_oriel(result: Result, neighbours: Sequence[int]) -> None:
    assert census(result, "library") == ["Oriel"] * len(neighbours)
    assert census(result, "neighbours") == [str(count) for count in neighbours]


def test_oriel_outside_is_bound_in() -> None:
    require("mpicc.openmpi")
    image = make_image(build("census.c", compiler="mpicc.openmpi"))
    bound = ("--ro-bind", PREFIX.resolve(), PREFIX.resolve())
    # Without Oriel's folder, the loader says what is missing.
    assert "redirect.so" in run("mpirun", "-n", 1, *bubblewrap(image), "/bin/census", status=None).stderr
    expect_oriel(run("mpirun", "-n", 3, *bubblewrap(image, *bound), "/bin/census"), [3] * 3)
    # mpirun's segment comes as a descriptor, so even the network may be the container's own.
    expect_oriel(run("mpirun", "-n", 2, *bubblewrap(image, *bound, "--unshare-net"), "/bin/census"), [2] * 2)


def test_oriel_inside_under_the_hosts_srun() -> None:
    move_to_slurm("-N", 2, "-n", 4)
    image = make_image(build("census.c", f"-Wl,-rpath,{INSIDE}/lib"))
    put_oriel_into_image()
    expect_oriel(run("srun", "--mpi=pmi2", *bubblewrap(image), "/bin/census"), [2] * 4)
    expect_oriel(
        run("srun", "--mpi=pmix", *bubblewrap(image, "--bind", "/run", "/run"), "/bin/census"), [2] * 4
    )


def test_ranks_in_separate_containers_get_right_results() -> None:
    """Each is process 2 to itself, and none may attach to another."""
    model = build(ROOT / "test/rma/model.c", f"-I{ROOT}/test/harness", "-D_GNU_SOURCE", "-lm")
    box = bubblewrap("/")
    run("mpirun", "-n", 3, *box, model, "seed=7", "programs=40")
    errors = run("mpirun", "--mca", "btl_base_verbose", 1, "-n", 2, *box, build("census.c")).stderr
    assert errors.count(" by shm ") == 2


def test_mpirun_finds_a_rank_in_its_container() -> None:
    program = build("busy.c")
    with running("mpirun", "--output-proctable", "-n", 2, *bubblewrap("/"), program, "fence", ranks=2) as job:
        assert job.pids == [2, 2]
        listed = {re.search(r"is process (\d+)", job.stderr.readline())[1] for _ in job.pids}
        assert [os.readlink(f"/proc/{pid}/exe") for pid in listed] == [str(program)] * 2
        expect_success(job)


def soak_apptainer() -> None:
    require("mpicc.openmpi")
    require_from_conda_forge("apptainer", "apptainer")
    move_to_slurm("-N", 2, "-n", 4)
    build("census.c", f"-Wl,-rpath,{INSIDE}/lib").rename("own")
    tools = [Path(shutil.which(name) or name) for name in ("sh", "env")]
    image = make_image(build("census.c", compiler="mpicc.openmpi"), Path("own").resolve(), *tools)
    put_oriel_into_image()
    run("apptainer", "build", "image.sif", image)
    start = (*APPTAINER, "--bind", PREFIX.resolve(), "image.sif", "/bin/census")
    expect_oriel(run("mpirun", "-H", "localhost", "-n", 2, *start), [2] * 2)
    expect_oriel(run("mpirun", *start), [2] * 4)
    for mpi in ("pmi2", "pmix"):
        expect_oriel(run("srun", f"--mpi={mpi}", *APPTAINER, "image.sif", "/bin/own"), [2] * 4)
