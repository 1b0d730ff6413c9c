"""Interfaces, IPv6, stopped and dead peers, and cut links, on two hosts made of namespaces."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from configurations import Variables
from jobs import ESTABLISHED, LISTENING, Job, expect_success, running, status_of, tcp_sockets
from tool import WEST, build, compile_text, move_to_two_hosts, require, run, skip, wait_until

UCX = {"OMPI_MCA_osc": "ucx", "OMPI_MCA_pml": "ucx", "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "wire"}
OFI = {"OMPI_MCA_osc": "ofi", "OMPI_MCA_pml": "ofi", "FI_PROVIDER": "tcp"}
TIMEOUT = {"OMPI_MCA_btl_tcp_timeout": "1"}
LONG_PUT = """
#include <mpi.h>
static char bytes[2][256 << 20];
int main(void) {
    int rank;
    MPI_Win win;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_create(bytes[0], sizeof *bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(bytes[1], rank ? 0 : sizeof *bytes, MPI_BYTE, 1, 0, rank ? 0 : sizeof *bytes, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
"""


def set_up() -> Path:
    require("mpiexec.hydra")
    move_to_two_hosts()
    return build("busy.c")


def one_rank_a_host(*command: object, env: Variables) -> AbstractContextManager[Job]:
    """Hydra's own connections stay on east, so whatever happens to the link is Oriel's to notice."""
    launcher = ["mpiexec.hydra", "-n", 1, *command, ":", "-n", 1, *WEST, *command]
    return running(*launcher, ranks=2, env=env)


def add_address(east: str, west: str, *flags: object) -> None:
    run("ip", "address", "add", east, "dev", "wire", *flags)
    run("ip", "-netns", "west", "address", "add", west, "dev", "wire", *flags)


def expect_addresses(program: Path, parameter: str, value: str, listening: set[str], connected: str) -> None:
    with one_rank_a_host(program, "fence", env={f"OMPI_MCA_btl_tcp_if_{parameter}": value}) as job:
        assert {address for address, _ in tcp_sockets(job.pids[0], LISTENING)} - {"::1"} == listening
        assert {address for address, _ in tcp_sockets(job.pids[0], ESTABLISHED)} == {connected}
        expect_success(job)


def test_interfaces_can_be_chosen() -> None:
    program, first, second = set_up(), "192.0.2.1", "198.51.100.1"
    add_address(f"{second}/24", "198.51.100.2/24")
    expect_addresses(program, "include", "wire", {first, second}, first)
    expect_addresses(program, "include", "198.51.100.0/24", {second}, second)
    expect_addresses(program, "exclude", "lo,192.0.2.0/24", {second}, second)
    expect_addresses(program, "exclude", "198.51.100.0/24", {first, "127.0.0.1"}, first)


def test_hosts_with_only_ipv6() -> None:
    program, east = set_up(), "2001:db8::1"
    if not Path("/proc/net/if_inet6").exists():
        skip("the kernel has no IPv6")
    add_address(f"{east}/64", "2001:db8::2/64", "nodad")
    expect_addresses(program, "include", "2001:db8::/32", {east}, east)
    run("ip", "-netns", "west", "-4", "address", "flush", "dev", "wire")
    expect_addresses(program, "include", "", {east, "192.0.2.1", "127.0.0.1"}, east)


def expect_loss_named(job: Job, seconds: float) -> str:
    _, errors = job.communicate(timeout=seconds)
    print(errors)
    assert job.returncode != 0
    assert any(f"rank {rank}: lost the connection to rank {1 - rank}" in errors for rank in (0, 1))
    return errors


def test_a_dead_peer_is_named() -> None:
    program = set_up()
    for env in ({}, UCX, OFI):
        # The shell outlives its rank and holds the launcher's socket, so the launcher sees no death.
        with one_rank_a_host("sh", "-c", f"{program} lock; [ $PMI_RANK = 0 ] || sleep 60", env=env) as job:
            os.kill(job.pids[1], signal.SIGKILL)
            expect_loss_named(job, 10)


def cut_the_link(env: Variables) -> None:
    with one_rank_a_host(set_up(), "lock", env=env) as job:
        run("ip", "-netns", "west", "link", "set", "wire", "down")
        expect_loss_named(job, 20)


def test_a_cut_link_ends_a_job_over_tcp() -> None:
    cut_the_link(TIMEOUT)


def test_a_cut_link_ends_a_job_over_ucx() -> None:
    cut_the_link(UCX | TIMEOUT | {"OMPI_MCA_pml": "ob1"})


def test_a_cut_link_ends_a_job_that_has_only_ucx() -> None:
    cut_the_link(UCX | TIMEOUT)


def test_a_cut_link_ends_a_job_over_libfabric() -> None:
    cut_the_link(OFI | TIMEOUT)


def test_a_cut_fabric_ends_a_job_whose_other_link_is_whole() -> None:
    program = set_up()
    run("ip", "link", "add", "fabric", "type", "veth", "peer", "name", "fabric", "netns", "west")
    for host, number in (([], 1), (["-netns", "west"], 2)):
        run("ip", *host, "address", "add", f"198.51.100.{number}/24", "dev", "fabric")
        run("ip", *host, "link", "set", "fabric", "up")
    wait_until(lambda: "state UP" in run("ip", "link", "show", "fabric").stdout)
    wait_until(lambda: "state UP" in run("ip", "-netns", "west", "link", "show", "fabric").stdout)
    env = OFI | TIMEOUT | {"FI_TCP_IFACE": "fabric", "OMPI_MCA_btl_tcp_if_include": "wire"}
    with one_rank_a_host(program, "lock", env=env) as job:
        run("ip", "-netns", "west", "link", "set", "fabric", "down")
        assert "it answers over TCP, but" in expect_loss_named(job, 30)


@contextmanager
def stopped_target(moment: str, env: Variables) -> Iterator[Job]:
    """Rank 1 is stopped, and rank 0 has more for it than the connection holds."""
    set_up()
    Path("go").unlink(missing_ok=True)
    with one_rank_a_host(build("stopped_target.c"), moment, env=env) as job:
        wait_until(lambda: status_of(job.pids[1])[0] == "T")
        Path("go").touch()
        yield job


def outlast_a_stop(moment: str, env: Variables, seconds: float) -> None:
    with stopped_target(moment, env) as job:
        time.sleep(seconds)
        assert job.poll() is None, job.communicate()
        os.kill(job.pids[1], signal.SIGCONT)
        expect_success(job)


def cut_the_link_to_a_stopped_rank(moment: str, env: Variables) -> None:
    with stopped_target(moment, env) as job:
        time.sleep(0.5)
        run("ip", "-netns", "west", "link", "set", "wire", "down")
        _, errors = job.communicate(timeout=60)
        assert job.returncode != 0 and "rank 0: " in errors and " to rank 1" in errors, errors


def test_a_stopped_rank_is_not_a_dead_node() -> None:
    outlast_a_stop("connected", TIMEOUT, 4)


def test_a_cut_link_ends_a_job_whose_connection_is_full() -> None:
    cut_the_link_to_a_stopped_rank("connected", TIMEOUT)


def soak_a_rank_may_be_stopped_for_long() -> None:
    outlast_a_stop("connected", TIMEOUT, 130)


def soak_a_rank_may_be_stopped_before_it_has_connected() -> None:
    set_up()
    add_address("198.51.100.1/24", "198.51.100.2/24")
    outlast_a_stop("unconnected", TIMEOUT, 130)


def soak_a_rank_may_be_stopped_under_ucx() -> None:
    for moment in ("connected", "unconnected"):
        outlast_a_stop(moment, UCX | TIMEOUT, 70)


def soak_a_rank_may_be_stopped_under_libfabric() -> None:
    for moment in ("connected", "unconnected"):
        outlast_a_stop(moment, OFI | TIMEOUT, 70)


def soak_a_cut_link_ends_a_job_with_a_stopped_rank_under_libfabric() -> None:
    cut_the_link_to_a_stopped_rank("connected", OFI | TIMEOUT)


def soak_a_slow_fabric_is_not_a_cut_one() -> None:
    """The probes of both ranks wait behind one rank's data, for far longer than the timeout."""
    set_up()
    run(
        "tc",
        "qdisc",
        "add",
        "dev",
        "wire",
        "root",
        "tbf",
        "rate",
        "100mbit",
        "burst",
        "1mb",
        "latency",
        "50ms",
    )
    program = compile_text("long_put.c", LONG_PUT, compiler="mpicc")
    run("mpiexec.hydra", "-n", 1, program, ":", "-n", 1, *WEST, program, env=OFI | TIMEOUT, timeout=120)


def soak_a_cut_link_ends_a_handshake() -> None:
    cut_the_link_to_a_stopped_rank("unconnected", TIMEOUT)


def soak_a_cut_link_ends_a_job_with_a_stopped_rank_under_ucx() -> None:
    cut_the_link_to_a_stopped_rank("connected", UCX | TIMEOUT)


def soak_a_link_that_drops_everything_ends_a_job() -> None:
    """Unlike a link that goes down, this gives the kernel no sign but the silence."""
    with one_rank_a_host(set_up(), "lock", env={}) as job:
        run("ip", "-netns", "west", "address", "flush", "dev", "wire")
        expect_loss_named(job, 60)


def test_a_job_that_has_only_ucx_may_end_at_once() -> None:
    require("mpiexec.hydra")
    move_to_two_hosts()
    run(
        "mpiexec.hydra",
        "-n",
        1,
        build("census.c"),
        ":",
        "-n",
        2,
        *WEST,
        "./census",
        ":",
        "-n",
        1,
        "./census",
        env=UCX,
    )
