"""What threads and senders share, and what a match costs, all counted."""

import re

from configurations import ON_ONE_HOST
from jobs import environment_of
from tool import ROOT, build, build_with_internals, refused, run


def test_threads_on_separate_objects_need_no_lock_in_common() -> None:
    program = build_with_internals("locked_out.c")
    # The shm provider serves only one VCI.
    for configuration in sorted(set(ON_ONE_HOST) - {"ofi-shm"}):
        run("mpirun", "--bind-to", "none", "-n", 2, program, env=environment_of(configuration), timeout=30)


def test_the_number_of_vcis_is_checked() -> None:
    program = build("census.c")
    for value in ("0", "17", "many", "2x", ""):
        refused(program, env={"OMPI_MCA_mpi_vcis": value}, saying="it is a number from 1 to 16")


def test_communicators_share_the_vcis_that_a_rank_has_room_for() -> None:
    program = build(ROOT / "test/mpi/threads_communicate.c", "-D_GNU_SOURCE", f"-I{ROOT}/test/harness")
    env = environment_of("pt2pt-tcp") | {"OMPI_MCA_btl_base_verbose": 1}

    def vcis_used(*limits: str) -> set[int]:
        first, second = (["-n", 1, "sh", "-c", f'{limit}; exec "$0"', program] for limit in limits)
        said = run("mpirun", *first, ":", *second, env=env, quiet=True).stderr
        assert ("has no room" in said) == (limits[0] != limits[1])
        return {int(vci) for vci in re.findall(r"by tcp on VCI (\d+)", said)}

    assert vcis_used("ulimit -n 1024", "ulimit -n 1024") == set(range(8))
    assert vcis_used("ulimit -n 150", "ulimit -n 150") == {0, 1}
    assert vcis_used("ulimit -n 1024", "ulimit -n 150") <= {0, 1}
    assert max(vcis_used("ulimit -n 1024", "export OMPI_MCA_mpi_vcis=3")) == 2


def test_busy_senders_get_lanes_and_keep_their_order() -> None:
    program = build_with_internals("lanes.c")
    for ranks in (8, 32, 128):
        output = run("mpirun", "-n", ranks, program, timeout=120).stdout
        count = {name: int(number) for name, number in map(str.split, output.splitlines())}
        assert count["lone-lanes"] == 0, "a sender that contends with nobody needs none"
        for flood in ("busy", "others"):
            assert count[f"{flood}-lanes"] == count["busy"]
            assert count[f"{flood}-shared"] <= count[f"{flood}-messages"] // 10
        assert count["all-lanes"] == min(ranks - 1, 32)
        assert not any(count[f"{flood}-lanes-when-idle"] for flood in ("busy", "others", "all"))


def test_round_trips_take_mailboxes_and_happen_once() -> None:
    program = build_with_internals("mailboxes.c")
    for ranks in (2, 11):
        run("mpirun", "-n", ranks, program, timeout=120)


def test_a_match_does_not_pay_for_another_peers_backlog() -> None:
    program = build("deep_queues.c", f"-I{ROOT}/test/harness")
    empty, behind_messages, behind_receives = map(int, run("mpirun", "-n", 2, program).stdout.split())
    assert empty > 100 and max(behind_messages, behind_receives) <= 1.2 * empty


def test_verbose_says_which_transport_reaches_a_peer_and_why() -> None:
    program = build("traffic.c")
    verbose = {"OMPI_MCA_btl_base_verbose": 100}
    for level, speaks in (("0", False), ("-1", False), ("none", False), ("max", True), ("1000", True)):
        result = run("mpirun", "-n", 2, "--mca", "btl_base_verbose", level, program, "ring")
        assert ("btl:" in result.stderr) == speaks
    said = run("mpirun", "-n", 2, program, "ring", env=verbose).stderr
    assert "rank 0: btl: reaches rank 1 by shm on VCI 0, because it is on this node" in said
    said = run("mpirun", "-n", 2, program, "ring", env=verbose | environment_of("pt2pt-tcp")).stderr
    assert "reaches rank 0 by tcp on VCI 0, because the btl parameter rules out shared memory" in said
