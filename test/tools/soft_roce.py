"""Oriel on a verbs device: Soft-RoCE between two emulated hosts."""

import os
import sys

from tool import PREFIX, ROOT, build, run, skip

HARNESS = ROOT / "test/harness"
# These move gigabytes or count the process's memory, which an emulated host of 2 GB cannot stand for.
TOO_LARGE = "huge_transfers|resources_stay_flat|floods_are|running_out"
OFI = {"OMPI_MCA_osc": "ofi", "OMPI_MCA_pml": "ofi", "FI_PROVIDER": "verbs"}


def passes(*command: object, timeout: int, ucx: str = "", **env: str) -> None:
    result = run(*command, status=None, env={"SHOW": PREFIX, "TEST_UCX_PREFIX": ucx} | env, timeout=timeout)
    if result.returncode == 77:
        skip(result.stdout.removeprefix("SKIP: ").strip())
    assert result.returncode == 0


def short_set(ucx: str = "", **env: str) -> None:
    program = build("verbs.c", "-g", "-D_GNU_SOURCE", f"-I{ROOT}/test", f"-I{HARNESS}")
    passes(HARNESS / "soft-roce", "--spread", 2, program, timeout=280, ucx=ucx, **env)


def long_set(ucx: str = "", configurations: str = "ucx|mixed", **env: str) -> None:
    runner = [sys.executable, "-B", HARNESS / "run.py", "--prefix", PREFIX, "--work", "work", "--soft-roce"]
    passes(
        *runner,
        rf"^rma/(?!{TOO_LARGE})\S* ({configurations})-two-hosts n=[2-4]\b",
        timeout=10000,
        ucx=ucx,
        **env,
    )


def another_ucx() -> str:
    return os.environ.get("TEST_UCX_PREFIX") or skip("TEST_UCX_PREFIX names no other UCX")


def test_rdma_is_chosen_and_carries_the_data() -> None:
    short_set()


def cut_the_link(**env: str) -> None:
    """Hydra shares the link and so never ends; it is east's rank that must."""
    script = f"""
        {HARNESS}/two-hosts --spread 2 {build("busy.c")} lock >/tmp/output 2>&1 &
        until [ "$(wc -l </tmp/output)" = 2 ]; do sleep 1; done
        $RSH west ip link set eth0 down &
        timeout 90 tail --pid "$(sed -n 's/^0 //p' /tmp/output)" -f /dev/null
        cat /tmp/output && grep -Eq '(lost the connection|cannot connect) to rank 1' /tmp/output"""
    passes(HARNESS / "soft-roce", "bash", "-c", script, timeout=600, **env)


def soak_a_cut_link_ends_the_job() -> None:
    cut_the_link()


def soak_a_cut_link_ends_a_job_over_libfabric() -> None:
    cut_the_link(**OFI)


def soak_short_set_over_libfabric() -> None:
    short_set(**OFI)


def soak_rma_tests_over_libfabric() -> None:
    long_set(configurations="ofi", TEST_FI_PROVIDER="verbs")


def soak_a_stopped_rank_is_not_a_dead_node() -> None:
    """It is stopped for longer than UCX's datagrams wait. In the last round, its link is cut meanwhile."""
    script = f"""
        cd /tmp
        trap 'cat output' EXIT
        set -ex
        stop() {{
            rm -f go && : >output
            timeout 300 {HARNESS}/two-hosts --spread 2 {build("stopped_target.c")} $1 >output 2>&1 &
            timeout 200 sh -c 'until [ "$(grep -c "^[01] " output)" = 2 ]; do sleep 1; done'
            sleep 1 && touch go
        }}
        for moment in connected unconnected; do
            stop $moment
            sleep 60
            $RSH west kill -CONT "$(sed -n 's/^1 //p' output)"
            wait $!
        done
        stop connected
        $RSH west ip link set eth0 down &
        timeout 120 tail --pid "$(sed -n 's/^0 //p' output)" -f /dev/null
        grep -q 'lost the connection to rank 1' output"""
    passes(HARNESS / "soft-roce", "bash", "-c", script, timeout=1500)


def soak_the_limit_on_locked_memory() -> None:
    program = build("beyond_the_pin_limit.c", "-D_GNU_SOURCE", f"-I{ROOT}/test", f"-I{HARNESS}")
    script = f"""
        set -ex
        job="{HARNESS}/two-hosts --spread 2 setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock"
        $job prlimit --memlock={8 << 20} {build("census.c")} 2>/tmp/errors
        [ "$(grep -c 'allows 8192 KiB' /tmp/errors) $(wc -l </tmp/errors)" = "1 1" ]
        $job sh -c '[ $PMI_RANK = 0 ] || ulimit -l 8192; exec ./census' 2>/tmp/errors
        grep 'rank 1 cannot use the RDMA card of west' /tmp/errors
        asked="env -u UCX_UD_VERBS_ETH_DGID_CHECK OMPI_MCA_osc=ucx"
        $job $asked prlimit --memlock={8 << 20} ./census 2>/tmp/errors
        grep 'allows 8192 KiB' /tmp/errors
        $job prlimit --memlock={8 << 20}:{300 << 20} {program}"""
    passes(HARNESS / "soft-roce", "bash", "-c", script, timeout=1500)


def soak_rma_tests() -> None:
    long_set()


def soak_short_set_on_another_ucx() -> None:
    short_set(another_ucx())


def soak_rma_tests_on_another_ucx() -> None:
    long_set(another_ucx())
