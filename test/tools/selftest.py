"""oriel-selftest names the true routes, passes on a sound installation, and fails on one that spoils data."""

import os
import re
from pathlib import Path

from jobs import environment_of
from tool import PREFIX, ROOT, build, move_to_slurm, move_to_two_hosts, refused, require, run, skip

NEAR = ["loads and stores"] * 5 + [r"shared memory|cross-memory attach"] * 5 + ["shared memory"] * 2
OVER_TCP = ["TCP"] * 12
OVER_UCX = ["UCX RDMA", "UCX RDMA", "UCX messages", "UCX RDMA", "UCX RDMA"] * 2 + ["UCX messages"] * 2


def expect_routes(result, routes):
    assert result.stdout.endswith("The self-test passed.\n") and "FAILED" not in result.stdout
    named = re.findall(r"\d (?:us|GB/s) +(.*)", result.stdout)
    assert len(named) == len(routes) and all(map(re.fullmatch, routes, named)), named


def test_on_one_node():
    Path("folder").mkdir()
    result = run("mpirun", "-n", 3, "oriel-selftest", "--folder", "folder")
    expect_routes(result, NEAR)
    assert result.stdout.count("  ok  ") == 9 and "no network was tested" in result.stdout
    assert not os.listdir("folder")


def test_on_two_nodes_under_slurm():
    move_to_slurm("-N", 2, "-n", 4)
    result = run(
        "srun",
        "--mpi=pmix",
        "-m",
        "cyclic",
        "oriel-selftest",
        "--folder",
        ".",
        env=environment_of("two-hosts"),
    )
    expect_routes(result, NEAR + OVER_TCP)
    assert re.findall(r"^  (east|west) +2 ", result.stdout, re.MULTILINE) == ["east", "west"]
    assert "to rank 2, on the same node" in result.stdout and "to rank 1, on west" in result.stdout


def test_over_ucx():
    move_to_two_hosts()
    env = environment_of("ucx-two-hosts") | {"OMPI_MCA_pml": "ucx"}
    command = ["mpirun", "--mca", "plm_rsh_agent", os.environ["RSH"], "-H", "east,west", "oriel-selftest"]
    result = run("sh", "-c", 'ulimit -n 900; exec "$@"', "sh", *command, env=env)
    expect_routes(result, OVER_UCX)
    assert len(re.findall(r"^  (?:east|west) +1 +0 +\w+ +900$", result.stdout, re.MULTILINE)) == 2


def test_spoilt_data_fails_it():
    preload = f"LD_PRELOAD={build('damage.c', '-shared', '-fPIC')}"
    for call, saying in {
        "put": r"puts and gets, on memory from malloc\n +rank 0 on .*: a put from rank 1 has",
        "get": r"puts and gets, on memory from MPI_Win_allocate\n +rank 1 on .*: a get from rank 0 has",
        "atomic": r"atomic updates and locks, .*\n.*MPI_Fetch_and_op counted 20 of 40",
        "receive": r"the data that was timed\n.*a timed message from rank 1 has",
        "file": r"a shared file\n +rank 1 on .*: what was written by rank 0 has",
    }.items():
        command = ["mpirun", "-n", 2, "-x", preload, "oriel-selftest", "--folder", "."]
        result = run(*command, env={"DAMAGED": call}, status=1)
        assert re.search("FAILED  " + saying, result.stdout) and result.stdout.endswith("self-test FAILED.\n")


def test_what_keeps_it_from_running_is_named():
    refused("oriel-selftest", saying="needs two or more")
    refused(
        "mpirun", "-n", 2, "oriel-selftest", "--folder", saying='"--folder" is no option, or lacks its value'
    )
    assert "usage" in run("oriel-selftest", "--help").stdout
    result = run("mpirun", "-n", 2, "oriel-selftest", "--folder", "absent", status=1)
    assert re.search(r"FAILED  a shared file\n.*No such file", result.stdout)
    require("mpicc.openmpi")
    folder = run("mpicc.openmpi", "--showme:libdirs").stdout.split()[0]
    library = Path(folder, "libmpi.so").resolve()
    Path("libmpi.so.40").symlink_to(library)
    refused("oriel-selftest", env={"LD_LIBRARY_PATH": Path.cwd()}, saying="in Oriel's place: Open MPI")


def soak_over_a_verbs_device():
    command = [ROOT / "test/harness/soft-roce", "--spread", 2, PREFIX / "bin/oriel-selftest"]
    result = run(*command, env={"SHOW": PREFIX}, status=None, timeout=900)
    if result.returncode == 77:
        skip(result.stdout.removeprefix("SKIP: ").strip())
    expect_routes(result, OVER_UCX)
    assert len(re.findall(r"^  (?:east|west) +1 +1 ", result.stdout, re.MULTILINE)) == 2
