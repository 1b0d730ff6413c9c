"""Oriel's programs under other launchers, and mpirun's hand-over to them, on two hosts made of namespaces."""

import os
import shutil
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

from tool import (
    HYDRA,
    ROOT,
    RSH,
    Result,
    build,
    census,
    move_to_private_machine,
    move_to_slurm,
    refused,
    require,
    require_from_conda_forge,
    run,
    skip,
)

OPEN_MPI = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "plm_rsh_agent", RSH]
BLOCKS = ["east", "east", "west", "west"]


def on_two_hosts(*command: object, status: Optional[int] = 0) -> Result:
    result = run(ROOT / "test/harness/two-hosts", *command, status=None, timeout=120)
    if result.returncode == 77:
        skip(result.stdout.removeprefix("SKIP: ").strip())
    assert status is None or result.returncode == status
    return result


def expect_hosts(result: Result, hosts: Sequence[str]) -> None:
    assert census(result, "host") == hosts
    assert census(result, "neighbours") == [str(hosts.count(host)) for host in hosts]
    assert "warning" not in result.stderr


def expect_failures_to_end_the_job(*launcher: object) -> None:
    program = build("mishap.c")
    assert "rank 3: MPI_Abort" in on_two_hosts(*launcher, program, "abort", 7, status=7).stderr
    assert on_two_hosts(*launcher, program, "crash", status=None).returncode != 0


def test_open_mpi() -> None:
    require("mpirun.openmpi")
    program, launcher = build("census.c"), [*OPEN_MPI, "-H", "east:2,west:2"]
    expect_hosts(on_two_hosts(*launcher, program), BLOCKS)
    result = on_two_hosts(*launcher, "--map-by", "node", "-n", 1, program, ":", "-n", 2, program)
    assert census(result, "app") == ["0", "1", "1"]
    expect_failures_to_end_the_job(*launcher)


def test_hydra() -> None:
    require("mpiexec.hydra")
    program, launcher = build("census.c"), [*HYDRA, "-hosts", "east:2,west:2", "-n", 4]
    expect_hosts(on_two_hosts(*launcher, program), BLOCKS)
    result = on_two_hosts(*HYDRA, "-hosts", "east,west", "-n", 1, program, ":", "-n", 4, program)
    expect_hosts(result, ["east", "west", "east", "west", "east"])
    assert census(result, "app") == ["0", "1", "1", "1", "1"]
    expect_failures_to_end_the_job(*launcher)


def test_slurm() -> None:
    """Once a task has been killed, srun drops output that is still on its way. So errors go to files."""
    move_to_slurm("-N", 2, "-n", 4)
    program, mishap = build("census.c"), build("mishap.c")
    for mpi in ("pmix", "pmi2"):
        srun = ("srun", f"--mpi={mpi}")
        expect_hosts(run(*srun, program), BLOCKS)
        assert run(*srun, f"--error={mpi}.%t", mishap, "abort", 7, status=None).returncode != 0
        assert "rank 3: MPI_Abort" in Path(f"{mpi}.3").read_text()
    hosts = ["west", "east", "west"]
    expect_hosts(run("srun", "--mpi=pmi2", "-m", "arbitrary", "-w", ",".join(hosts), "-n", 3, program), hosts)
    refused("srun", "--mpi=none", program, saying="srun --mpi=pmix")
    expect_hosts(run("srun", "--mpi=none", "-N", 1, "-n", 1, program), ["east"])


def test_a_rank_that_cannot_reach_its_node_counts_as_remote() -> None:
    require("mpiexec.hydra")
    program = build("census.c")
    elsewhere = ["nsenter", "--net=/run/netns/west", program]
    result = on_two_hosts("mpiexec.hydra", "-n", 2, program, ":", "-n", 1, *elsewhere)
    assert census(result, "neighbours") == ["2", "2", "1"]


def test_more_ranks_than_a_socket_can_queue_is_explained() -> None:
    require("mpiexec.hydra")
    move_to_private_machine()
    program = build("census.c")
    # Hydra's own listener is there before its ranks lower the limit, which is this network namespace's.
    script = f"echo 1 >/proc/sys/net/core/somaxconn && exec {program}"
    if not os.access("/proc/sys/net/core/somaxconn", os.W_OK):
        skip("the network's settings are read-only")
    # Hydra itself fails, with status 255, if it kills a rank that it is about to answer.
    for _ in range(10):
        result = run("mpiexec.hydra", "-n", 5, "sh", "-c", script, status=None, timeout=10)
        assert result.returncode != 0 and "raise net.core.somaxconn" in result.stderr


def test_wrapped_ranks_name_a_common_ancestor_as_their_tracer() -> None:
    require("mpiexec.hydra")
    result = run("mpiexec.hydra", "-n", 3, "sh", "-c", f"{build('tracer.c')}; echo tracer $PPID")
    assert len(result.stdout.splitlines()) == 6 and len(set(result.stdout.splitlines())) == 1


def test_a_long_process_mapping_is_read_whole() -> None:
    """We are the PMI-1 server of a job of one, with a mapping as long as Slurm's can be."""
    ours, theirs = socket.socketpair()
    answers = {
        "init": "cmd=response_to_init rc=0",
        "get_my_kvsname": "cmd=my_kvsname kvsname=job",
        "barrier_in": "cmd=barrier_out",
        "get": f"cmd=get_result rc=0 value=(vector{''.join(f',({node},1,1)' for node in range(3000))})",
    }
    env = os.environ | {"PMI_FD": str(theirs.fileno()), "PMI_RANK": "0", "PMI_SIZE": "1"}
    with subprocess.Popen([build("tracer.c")], env=env, pass_fds=[theirs.fileno()]) as rank:
        theirs.close()
        for line in ours.makefile():
            assert "oriel-host" not in line, "the mapping was not understood"
            ours.sendall(answers.get(line.split()[0].removeprefix("cmd="), "cmd=done rc=0").encode() + b"\n")
    assert rank.returncode == 0


def hand_over_to(engine: str) -> None:
    require(engine)
    mpirun = ["mpirun", "--mca", "plm_engine", engine, "--mca", "plm_rsh_agent", RSH]
    program = build("census.c")
    expect_hosts(on_two_hosts(*mpirun, "-H", "east,west", "-n", 4, program.name), BLOCKS)
    Path("hosts").write_bytes(
        b"\xef\xbb\xbf# rack 1\r\n\r\neast\tslots=1 max_slots=1\r\nwest slots = 2 # new"
    )
    expect_hosts(on_two_hosts(*mpirun, "--hostfile", "hosts", program), ["east", "west", "west"])
    flags = [
        "-H",
        "east:2,west:2",
        "--map-by",
        "node",
        "--wdir",
        "/usr",
        "-x",
        "A=a  $b;",
        "--mca",
        "osc",
        "pt2pt",
    ]
    show = 'echo "${PMIX_RANK:-$PMI_RANK} $(hostname) $(pwd) $A $OMPI_MCA_osc ${LD_AUDIT##*/}"'
    lines = sorted(on_two_hosts(*mpirun, *flags, "sh", "-c", show).stdout.splitlines())
    assert lines == [
        f"{rank} {host} /usr a  $b; pt2pt redirect.so" for rank, host in enumerate(["east", "west"] * 2)
    ]
    result = on_two_hosts(*mpirun, "-H", "west", "-n", 1, program, ":", "-H", "east", "-n", 2, program)
    expect_hosts(result, ["west", "east", "east"])
    flags = ["-hosts", "east,west", "-n", 3, "-genv", "A", "b", "-l", "--merge-stderr-to-stdout"]
    on_two_hosts(*mpirun, *flags, "--output-filename", "logs", "sh", "-c", "echo $(hostname) $A >&2")
    for rank, host in enumerate(["east", "west", "east"]):
        (log,) = Path("logs").glob(f"*/rank.{rank}/stdout")
        assert log.read_text().endswith(f"{host} b\n")
    if "hydra" not in engine:
        Path("ranks").write_text("rank 0=west slot=0\nrank 1=east slot=0\nrank 2=west slot=0\n")
        expect_hosts(on_two_hosts(*mpirun, "--rankfile", "ranks", program), ["west", "east", "west"])


def test_hand_over_to_open_mpi() -> None:
    hand_over_to("orterun")


def soak_hand_over_to_prrte() -> None:
    require_from_conda_forge("prterun", "openmpi")
    hand_over_to("prterun")


def test_hand_over_to_hydra() -> None:
    hand_over_to("mpiexec.hydra")


def test_bad_hosts_are_refused_before_anything_starts() -> None:
    # With no engine on PATH, nothing can be contacted even if a check fails.
    mpirun, env = shutil.which("mpirun"), {"PATH": "/nonexistent"}
    refused(mpirun, "-H", "east,west", "true", saying="install the package openmpi-bin or mpich", env=env)
    for hosts in ("east;reboot", "-oProxyCommand=x", "east,,west"):
        refused(mpirun, "-H", hosts, "true", saying="is not a host name", env=env)
    refused(mpirun, "--hostfile", "absent", "true", saying="cannot read the hostfile absent", env=env)
    for content, message in [
        ("# nothing\n", "names no host"),
        ("east\nwest slots=many\n", "hosts:2: the number of slots"),
        ("# note\reast\r", "ends in LF or CRLF"),
        ("east cores=2\n", "hosts:1: expected slots=N"),
        ("east max_slots=1\nwest max_slots=2\n", "take only 3"),
    ]:
        Path("hosts").write_text(content)
        refused(mpirun, "--hostfile", "hosts", "-n", 4, "true", saying=message, env=env)
