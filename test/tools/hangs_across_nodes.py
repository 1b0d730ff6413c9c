"""Hangs are found and explained on several hosts as on one, under every launcher."""

import os
import re
import select
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from configurations import EVERYDAY
from hang_tables import HUNG, LIVE, LOCK, TABLES, expect_table
from jobs import Job, environment_of, expect_success, running
from tool import (
    HYDRA,
    PREFIX,
    ROOT,
    RSH,
    WEST,
    build,
    move_to_slurm,
    move_to_two_hosts,
    require,
    require_pmix,
    run,
    skip,
)

ENVIRONMENTS = [environment_of(name) for name, its in EVERYDAY.items() if its.two_hosts]
ENVIRONMENTS.append(environment_of("ucx-two-hosts") | {"OMPI_MCA_pml": "ucx", "OMPI_MCA_btl": "^tcp"})
# Long enough to find a hang three times over.
LONG_S = 3


def on(hosts, *command):
    """A rank for each letter, on east or west."""
    return [
        *HYDRA,
        "-hosts",
        ",".join({"e": "east", "w": "west"}[host] for host in hosts),
        "-n",
        len(hosts),
        *command,
    ]


def set_up():
    require("mpiexec.hydra")
    move_to_two_hosts()
    return build("hang.c")


def in_parallel(check, cases):
    """The jobs mostly sleep."""
    with ThreadPoolExecutor(6) as pool:
        for job in [pool.submit(check, *case) for case in cases]:
            job.result()


def expect_hang(command, way, env=None):
    result = run(*command, env=env, status=None, timeout=40)
    assert result.returncode != 0 and result.stderr.count("The job hangs") == 1, result
    expect_table(result.stderr, TABLES[way], any_neighbours=True)


def explain_hangs(cases):
    program = set_up()
    in_parallel(lambda way, hosts, env: expect_hang(on(hosts, program, way), way, env), cases)


def test_every_kind_of_hang_is_explained():
    places = ["eew", "ewe", "eww"]
    explain_hangs((way, places[i % 3], ENVIRONMENTS[i % len(ENVIRONMENTS)]) for i, way in enumerate(TABLES))


def soak_every_kind_of_hang_is_explained_wherever_the_ranks_are():
    explain_hangs(
        (way, hosts, env) for way in TABLES for hosts in ("eew", "ewe", "eww") for env in ENVIRONMENTS
    )


def soak_a_hang_is_found_over_a_verbs_device():
    """The cards probe each other meanwhile, which is no sign of life."""
    command = [ROOT / "test/harness/soft-roce", "--spread", 3, build("hang.c"), "missed_unlock"]
    result = run(*command, env={"SHOW": PREFIX}, status=None, timeout=600)
    if result.returncode == 77:
        skip(result.stdout.removeprefix("SKIP: ").strip())
    expect_table(result.stdout + result.stderr, TABLES["missed_unlock"], any_neighbours=True)


def test_a_job_that_could_go_on_is_left_alone():
    program = set_up()

    def check(way, hosts, env):
        assert not run(*on(hosts, program, way), env=env).stderr

    cases = [(way, "ewe", ENVIRONMENTS[0]) for way in ("late_thread", "timer")]
    cases += [("slow_holder", "eew", ENVIRONMENTS[0]), ("slow_holder", "eww", ENVIRONMENTS[-1])]
    in_parallel(check, cases + [("relay", "eww", env) for env in ENVIRONMENTS[::2]])


def test_a_message_on_its_way_is_no_hang():
    """Every rank sleeps in MPI and every monitor answers, while the job's TCP alone gets nowhere."""
    program = set_up()
    with running(*on("ew", program, "gated"), ranks=2) as job:
        run(*WEST, "ip", "rule", "add", "ipproto", "tcp", "blackhole")
        before = datagrams_received()
        Path("send").touch()
        time.sleep(LONG_S)
        assert datagrams_received() > before + 2 and job.poll() is None
        run(*WEST, "ip", "rule", "del", "ipproto", "tcp", "blackhole")
        expect_success(job)


def datagrams_received():
    """By west."""
    counters = subprocess.run([*WEST, "cat", "/proc/net/snmp"], capture_output=True, text=True, check=True)
    return int(re.findall(r"^Udp: (\d+)", counters.stdout, re.MULTILINE)[0])


def test_a_job_at_work_is_not_asked():
    set_up()
    with running(*on("eww", build("busy.c"), "allocate"), ranks=3) as job:
        time.sleep(1)
        expect_success(job)
    assert datagrams_received() == 0


def test_a_node_that_is_stopped_or_out_of_reach_may_yet_go_on():
    program = set_up()
    with running(*on("eeww", program, "gated"), ranks=4) as job:
        os.kill(job.pids[2], signal.SIGSTOP)
        Path("send").touch()
        time.sleep(LONG_S)
        os.kill(job.pids[0], signal.SIGUSR1)
        table = "".join(job.stderr.readline() for _ in range(2))
        while "ranks 2-3" not in table:
            table += job.stderr.readline()
        assert table.endswith("  ranks 2-3 have given no answer\n"), table
        os.kill(job.pids[2], signal.SIGCONT)
        expect_success(job)


def test_strangers_get_no_answer():
    program = set_up()
    with running(*on("ew", program, "gated"), ranks=2) as job:
        listed = run(*WEST, "ss", "-Hunlp").stdout
        (port,) = re.findall(rf"192\.0\.2\.2:(\d+) .*pid={job.pids[1]},", listed)
        with socket.socket(type=socket.SOCK_DGRAM) as stranger:
            stranger.connect(("west", int(port)))
            for length in [*range(80), 1400, 9000]:
                stranger.send(b"\x01MrO".ljust(length, b"\0")[:length])
            assert not select.select([stranger], [], [], 0.3)[0], "the monitor answered"
        assert datagrams_received() >= 82
        Path("send").touch()
        expect_success(job)


def test_ranks_that_cannot_share_memory_are_asked_too():
    """The launcher puts all on one node, but each that cannot reach rank 0's socket has its own monitor."""
    command = [set_up(), "missed_unlock"]
    result = run("mpiexec.hydra", "-n", 1, *command, ":", "-n", 19, *WEST, *command, status=HUNG)
    expect_table(result.stderr, [LOCK, "ranks 1-19 wait in MPI_Barrier for"], any_neighbours=True)


def test_over_ipv6():
    program = set_up()
    if not Path("/proc/net/if_inet6").exists():
        skip("the kernel has no IPv6")
    run("ip", "address", "add", "2001:db8::1/64", "dev", "wire", "nodad")
    run(*WEST, "ip", "address", "add", "2001:db8::2/64", "dev", "wire", "nodad")
    expect_hang(on("ewe", program, "fence"), "fence", {"OMPI_MCA_btl_tcp_if_include": "2001:db8::/64"})


def test_a_dead_address_is_passed_over():
    program = set_up()
    for host in ([], WEST):
        run(*host, "ip", "address", "flush", "dev", "wire", "to", "192.0.2.0/24")
        last = 2 if host else 1
        run(*host, "ip", "address", "add", f"198.51.100.{last}/24", "dev", "wire")
        run(*host, "ip", "address", "add", f"192.0.2.{last}/24", "dev", "wire")
    run("ip", "rule", "add", "ipproto", "udp", "to", "198.51.100.2", "blackhole")
    expect_hang(on("eew", program, "fence"), "fence")


def expect_live_table(*command):
    words = [str(word) for word in command]
    with Job(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        try:
            assert [job.stdout.readline() for _ in range(3)] == 3 * ["ready\n"]
            job.send_signal(signal.SIGUSR1)
            table = ""
            while "rank 2 runs" not in table and (line := job.stderr.readline()):
                table += line
            Path("stop").touch()
            expect_table(table, LIVE)
            assert job.wait(timeout=30) == 0
        finally:
            job.kill()
    Path("stop").unlink()


def expect_table_at_timeout(*mpirun):
    result = run(*mpirun, "--timeout", 3, Path("hang").resolve(), "gated", status=None)
    expect_table(
        result.stderr,
        ["ranks 0-1 wait in MPI_Bcast for .*", "rank 2 runs outside MPI.*"],
        any_neighbours=True,
    )
    return result.returncode


def test_under_slurm():
    require_pmix()
    move_to_slurm("-N", 2, "-n", 4)
    program = build("hang.c")
    srun, mpirun = ["srun", "--overlap", "-n", 3], ["mpirun", "-n", 3]
    with ThreadPoolExecutor() as pool:
        late = pool.submit(expect_table_at_timeout, *mpirun)
        launchers = [[*srun, "--mpi=pmix"], [*srun, "--mpi=pmi2", "-m", "cyclic"], mpirun]
        in_parallel(expect_hang, [([*its, program, "missed_unlock"], "missed_unlock") for its in launchers])
        run(*mpirun, program, "fence", status=HUNG)
        assert late.result() == 110
    for launcher in launchers[1:]:
        expect_live_table(*launcher, program, "live")


def test_under_an_engine():
    require_pmix()
    require("orterun")
    program = set_up()
    options = ["--mca", "plm_rsh_agent", RSH, "-H", "east:2,west"]
    mpiruns = [["mpirun", "--mca", "plm_engine", engine, *options] for engine in ("orterun", "mpiexec.hydra")]
    with ThreadPoolExecutor() as pool:
        late = [pool.submit(expect_table_at_timeout, *mpirun) for mpirun in mpiruns]
        for mpirun in mpiruns:
            result = run(*mpirun, program, "missed_unlock", status=HUNG)
            expect_table(result.stderr, TABLES["missed_unlock"], any_neighbours=True)
        assert all(job.result() for job in late)
    for mpirun in mpiruns:
        expect_live_table(*mpirun, program, "live")


def test_one_node_under_a_launcher_answers_the_signal_too():
    require("mpiexec.hydra")
    expect_live_table("mpiexec.hydra", "-n", 3, build("hang.c"), "live")


def test_the_programs_own_sigusr1_stays_its_own():
    with running(*on("ew", set_up(), "thread_awaits_sigusr1"), ranks=2) as job:
        time.sleep(LONG_S / 2)
        for pid in job.pids:
            os.kill(pid, signal.SIGUSR1)
        expect_success(job)
