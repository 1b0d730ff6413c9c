"""Choosing libfabric, its provider and its card; and the strict provider that stands in for the real ones."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jobs import LISTENING, environment_of, expect_success, running, tcp_sockets
from tool import (
    HYDRA,
    PREFIX,
    ROOT,
    WEST,
    build,
    census,
    from_conda_forge,
    move_to_two_hosts,
    refused,
    require,
    run,
    skip,
)

HARNESS = ROOT / "test/harness"
SIGNS = {"cxi": "class/cxi/cxi0", "efa": "drivers/efa/0000:00:06.0", "opx": "drivers/hfi1/0000:18:00.0"}
ASKED = {"OMPI_MCA_osc": "ofi"}


def build_program():
    if not list(Path(os.environ["FI_PROVIDER_PATH"]).glob("*.so")):
        skip("libfabric's headers are not installed")
    return build("fabric.c", "-D_GNU_SOURCE", f"-I{ROOT}/test", f"-I{HARNESS}", "-ldl")


def set_up():
    """Two hosts, whose kernel shows the cards that `show_card` adds."""
    require("mpiexec.hydra")
    move_to_two_hosts()
    Path("class/net").mkdir(parents=True)
    Path("drivers").mkdir()
    run("mount", "--bind", "/sys/class/net", "class/net")
    run("mount", "--rbind", "class", "/sys/class")
    run("mount", "--bind", "drivers", "/sys/bus/pci/drivers")
    os.environ["FI_TCP_IFACE"] = "wire"
    return build_program()


def show_card(provider):
    for sign in map(Path, SIGNS.values()):
        if sign.exists():
            sign.rmdir()
    Path(SIGNS[provider]).mkdir(parents=True)


def on_two_hosts(*command, west=()):
    return ["mpiexec.hydra", "-n", 1, *command, ":", "-n", 1, *WEST, *west, *command]


def test_each_card_is_picked_unasked_and_carries_everything():
    program = set_up()
    for provider in SIGNS:
        show_card(provider)
        result = run(*on_two_hosts(program), env={"TEST_FABRIC": provider})
        assert census(result, "component") == ["ofi"] * 2 and census(result, "rdma") == ["1"] * 2
        assert all("ofi" in each and "tcp" not in each for each in census(result, "transports"))
        assert census(result, "handler") == ["0"] * 2 and not result.stderr


def test_open_mpis_options_for_libfabric_keep_the_card():
    program = set_up()
    show_card("cxi")
    for settings, transport in (
        ("pml=cm", "ofi"),
        ("pml=ob1 btl=ofi,sm,self", "ofi"),
        ("pml=ob1 osc=^ofi", "tcp"),
    ):
        env = dict(f"OMPI_MCA_{setting}".split("=") for setting in settings.split())
        result = run(*on_two_hosts(program), env=env | {"TEST_FABRIC": "cxi"})
        assert all(transport in each for each in census(result, "transports")) and not result.stderr
    assert census(result, "loaded") == ["0"] * 2


def test_a_nodes_ranks_share_its_cards_and_pass_over_a_broken_one():
    program = set_up()
    show_card("cxi")
    env = {"TEST_FABRIC": "cxi", "OMPI_MCA_btl_base_verbose": 1}
    for broken, cards in (("", "0101"), ("cxi0", "1111")):
        result = run(
            *HYDRA, "-hosts", "east:2,west:2", "-n", 4, program, env=env | {"TEST_BROKEN_CARD": broken}
        )
        chosen = sorted(
            re.findall(r"rank (\d): btl: libfabric starts with the provider cxi on cxi(\d)", result.stderr)
        )
        assert "".join(card for _, card in chosen) == cards


def test_a_node_whose_card_is_unusable_is_reached_over_tcp():
    program = set_up()
    show_card("cxi")
    result = run(*on_two_hosts(program, west=["env", "TEST_FABRIC="]), env={"TEST_FABRIC": "cxi"})
    assert census(result, "component") == ["pt2pt"] * 2
    (warning,) = result.stderr.splitlines()
    assert "rank 1 cannot use the RDMA card of west" in warning and "cxi provider is missing" in warning


def listeners(env):
    with running(*on_two_hosts(build("busy.c"), "lock"), ranks=2, env=env) as job:
        count = len(tcp_sockets(job.pids[0], LISTENING))
        Path("stop").touch()
        assert job.wait(30) == 0
    Path("stop").unlink()
    return count


def test_no_provider_listens_unless_it_is_asked_for():
    program = set_up()
    assert census(run(*on_two_hosts(program), env={"FI_PROVIDER": "tcp"}), "loaded") == ["0"] * 2
    ours = listeners({})
    show_card("cxi")
    assert listeners({}) == listeners({"FI_PROVIDER": "tcp"}) == listeners({"FI_PROVIDER": "sockets"}) == ours
    assert listeners(ASKED) > ours


def test_on_one_node_it_listens_on_loopback_or_not_at_all():
    set_up()
    del os.environ["FI_TCP_IFACE"]
    for env, addresses in (({}, set()), ({"FI_PROVIDER": "tcp"}, {"127.0.0.1"})):
        with running("mpirun", "-n", 2, build("busy.c"), "lock", ranks=2, env=ASKED | env) as job:
            assert {address for address, _ in tcp_sockets(job.pids[0], LISTENING)} == addresses
            expect_success(job)


def test_a_provider_that_cannot_serve_is_refused():
    program = set_up()
    refused(program, env=ASKED | {"FI_PROVIDER": "nonsense"}, saying='FI_PROVIDER is "nonsense"')
    refused(*on_two_hosts(program), env=ASKED | {"FI_PROVIDER": "shm"}, saying="and RMA between nodes")
    refused(
        *on_two_hosts(program, west=["env", "TEST_FABRIC=cxi"]),
        env=ASKED,
        saying="has not started ofi as this rank has",
    )
    Path("libfabric.so.1").write_text("damaged")
    refused(program, env=ASKED | {"LD_LIBRARY_PATH": Path.cwd()}, saying="libfabric.so.1: file too short")


def test_what_the_providers_read_from_the_environment():
    program, env = build_program(), environment_of("ofi-shm")
    first = run("mpirun", "-n", 2, program, env=env)
    second = run("setarch", "--uname-2.6", "mpirun", "-n", 2, program, env=env)
    (uuid,) = set(census(first, "uuid"))
    assert re.fullmatch("[0-9a-f]{32}", uuid) and uuid not in census(second, "uuid")
    assert census(run(program, env=env | {"FI_OPX_UUID": "abc"}), "uuid") == ["abc"]
    assert census(second, "fork_safe") == ["1"] * 2 and census(first, "handler") == ["0"] * 2
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 12):
        assert census(first, "fork_safe") == ["none"] * 2


def test_the_strict_provider_fails_on_each_breach():
    build_program()
    flags = run("pkg-config", "--cflags", "--libs", "libfabric").stdout.split()
    program, env = build("breaches.c", *flags, compiler="cc"), environment_of("ofi-strict")
    assert run(program, "none", env=env).stdout == "delivered\n"
    assert run(program, "undelivered", env=env).stdout == "not delivered\n"
    breaches = {
        "access": "does not allow that access",
        "bound": "an endpoint closes while a region is bound",
        "context": "a context changed",
        "descriptor": "has no region",
        "in use": "a region closes while it is in use",
        "inject": "exceeds inject_size",
        "iovec": "an iovec changed",
        "key": "a key was read before",
        "long": "exceeds max_msg_size",
        "offset": "an offset stands where an address should",
        "outside": "lies outside its region",
        "unbound": "is enabled before it is bound",
    }
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: refused(program, name, env=env, saying=breaches[name]), breaches))


def soak_on_the_latest_libfabric():
    """Only its own libraries come from that folder, since ours are found by their paths."""
    folder = from_conda_forge("conda-libfabric", "libfabric>=2")
    cases = r"^(rma|mpi|examples)/\S* ofi"
    runner = [sys.executable, "-B", HARNESS / "run.py", "--prefix", PREFIX, "--work", "work"]
    run(*runner, cases, env={"LD_LIBRARY_PATH": folder / "lib"}, timeout=7200)
