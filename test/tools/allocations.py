"""mpirun inside the allocations of PBS, LSF and Grid Engine, and how it reads Slurm's."""

import os
import shutil
from pathlib import Path

from configurations import Variables
from tool import Result, build, census, move_to_two_hosts, refused, require, run

MPIRUN = shutil.which("mpirun")
HERE = os.uname().nodename
WHERE = ("sh", "-c", "echo ${PMIX_RANK:-${PMI_RANK:-$OMPI_COMM_WORLD_RANK}} $(hostname)")


def hosts_in(result: Result) -> str:
    return " ".join(line.split()[1] for line in sorted(result.stdout.splitlines()))


def stand_ins() -> Variables:
    """Engines that only print their hosts. Nothing else is on PATH, so nothing can be contacted."""
    Path("bin").mkdir(exist_ok=True)
    for name, script in [("srun", '/bin/cat "$SLURM_HOSTFILE"'), ("mpiexec.hydra", 'echo "$2"')]:
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    return {"PATH": Path("bin").resolve()}


def planned(env: Variables, *flags: object) -> str:
    return " ".join(run(MPIRUN, *flags, "/bin/true", env={**env, **stand_ins()}).stdout.split())


def expect_refusal(env: Variables, saying: str, *flags: object) -> None:
    assert not refused(MPIRUN, *flags, "/bin/true", saying=saying, env={**env, **stand_ins()}).stdout


def slurm(nodes: str, tasks: str) -> dict[str, str]:
    return {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": nodes, "SLURM_TASKS_PER_NODE": tasks}


def test_slurms_lists_are_expanded() -> None:
    assert planned(slurm("n[08-10,3],gpu", "1(x3),2,1")) == "n08 n09 n10 n3 n3 gpu"
    assert planned(slurm("r[1-2]n[9-10]-ib", "1(x4)")) == "r1n9-ib r1n10-ib r2n9-ib r2n10-ib"
    assert planned(slurm("n[0001-4000]", "1(x4000)")).split()[-1] == "n4000"
    step = {"SLURM_STEP_NODELIST": "b", "SLURM_STEP_TASKS_PER_NODE": "3"}
    assert planned(slurm("a,b", "3") | step) == "b b b"
    # The interactive step that salloc can start keeps the job's counts.
    assert planned(slurm("a,b", "2(x2)") | step) == "a a b b"
    # A job that was submitted from a step inherits that step's variables.
    assert planned(slurm("a", "3") | step) == "a a a"
    assert planned(slurm("a,b,c", "1,2,1") | {"SLURMD_NODENAME": "b"}) == "b b a c"
    for nodes in ("n[1-", "n[]", "n[3-1]", "n[1,]", "n[a]", "n[1-99999999999]"):
        expect_refusal(slurm(nodes, "1"), f'SLURM_JOB_NODELIST is "{nodes}", but should be')
    for tasks in ("2(x", "2(x0)", "0", "2,,2", "two", "2(x2)1"):
        expect_refusal(slurm("a,b", tasks), f'SLURM_TASKS_PER_NODE is "{tasks}", but should be')
    expect_refusal(slurm("n[1-999999]", "1"), "too many hosts")
    expect_refusal(slurm("a;b", "1"), "is not a host name")
    expect_refusal(slurm("a,a", "1,1"), "names a twice")
    expect_refusal(slurm("a,b", "1"), "names 2 nodes, but SLURM_TASKS_PER_NODE has counts for 1")
    expect_refusal(slurm("a,b", "1(x3)"), "more counts")
    expect_refusal(slurm("a,b", ""), "SLURM_TASKS_PER_NODE is not")
    refused(MPIRUN, "true", saying="srun is not on PATH", env=slurm("a,b", "1,1") | {"PATH": "/nonexistent"})


def test_options_are_relative_to_the_allocation() -> None:
    env = slurm("a,b,c", "2(x2),1")
    Path("hosts").write_text("c\n+n1\na.example.org slots=1\n")
    Path("ranks").write_text("rank 0=+n2 slot=0\nrank 1=+n0 slot=0\nrank 2=b slot=1\n")
    for flags, hosts in [
        ("-n 3", "a a b"),
        ("-n 7", "a a a b b b c"),
        ("-N 1", "a b c"),
        ("-N 3 -n 4", "a a a b"),
        ("--map-by node", "a b c a b"),
        ("--map-by node --rank-by slot -n 4", "a a b c"),
        ("--rank-by node -n 4", "a b a b"),
        ("--map-by ppr:2:node", "a a b b c c"),
        ("--map-by core:span -n 3", "a b c"),
        ("-H c,a", "c a"),
        ("-H +n1:9", "b b"),
        ("--hostfile hosts", "c b b a"),
        ("--rankfile ranks", "c a b"),
        ("-H b -n 2 /bin/true : -H a -n 1", "b b a"),
    ]:
        assert planned(env, *flags.split()) == hosts
    expect_refusal(env, "d is not in the allocation, which is a:2,b:2,c:1", "-H", "a,d")
    expect_refusal(env, "the number after +n must be a whole number from 0 to 2", "-H", "+n3")
    expect_refusal(env, "has 6 ranks, but its hosts take only 5", "--nooversubscribe", "-n", 6)
    expect_refusal(env, "has 4 ranks, but its hosts take only 3", "-N", 1, "-n", 4)
    expect_refusal(env, '--bind-to has no unit "teapot"', "--bind-to", "teapot")


def test_ranks_that_are_all_for_this_host_need_no_engine() -> None:
    def ranks(env: Variables, *flags: object) -> list[str]:
        shown = run(MPIRUN, *flags, "/bin/sh", "-c", "echo $ORIEL_SEGMENT_FD", env={**env, **stand_ins()})
        return [line for line in shown.stdout.split() if line.isdigit()]

    Path("nodes").write_text(f"{HERE.split('.')[0]}\n" * 3)
    assert len(ranks({"PBS_NODEFILE": "nodes"})) == 3
    assert len(ranks({"LSB_MCPU_HOSTS": f"{HERE}.example.org 4"})) == 4
    assert len(ranks(slurm("alias", "5") | {"SLURMD_NODENAME": "alias"})) == 5
    assert planned({}, "-H", f"{HERE}.example.org") == f"{HERE}.example.org:1"
    assert len(ranks(slurm(f"b,{HERE}", "2,2"), "-n", 2)) == 2
    assert len(ranks(slurm("a,b", "2,2"), "-H", "localhost", "-n", 3)) == 3


def test_each_schedulers_hosts_are_read() -> None:
    Path("nodes").write_bytes(b"\xef\xbb\xbfa\r\n\r\n\tb \r\na\r\nb\r\nb")
    Path("pe").write_bytes(
        b"\xef\xbb\xbfa\t2 all.q@a UNDEFINED\r\n\r\nb 1 all.q@b 0,0:0,1\r\nb  2 big.q@b <NULL>"
    )
    for env in [
        {"PBS_NODEFILE": "nodes"},
        {"LSB_DJOB_HOSTFILE": "nodes"},
        {"LSB_MCPU_HOSTS": "a 2 b 3 "},
        {"LSB_HOSTS": "a a b b b"},
        {"PE_HOSTFILE": "pe"},
    ]:
        assert planned(env) == "a:2,b:3"
    expect_refusal({"PBS_NODEFILE": "absent"}, "cannot read the allocation in PBS_NODEFILE, absent")
    expect_refusal({"LSB_MCPU_HOSTS": "a 2 b"}, "LSB_MCPU_HOSTS: the number of slots must be")
    for variable, content, saying in [
        ("PBS_NODEFILE", "\n", "the allocation in PBS_NODEFILE names no host"),
        ("PBS_NODEFILE", "a\nb c\n", "bad:2: expected one host name"),
        ("PBS_NODEFILE", "-oProxyCommand=x\n", "is not a host name"),
        ("PE_HOSTFILE", "a all.q\n", "bad:1: the number of slots must be"),
    ]:
        Path("bad").write_text(content)
        expect_refusal({variable: "bad"}, saying)


def run_in_an_allocation(engine: str) -> None:
    require(engine)
    move_to_two_hosts()
    mpirun = ["mpirun", "--mca", "plm_engine", engine, "--mca", "plm_rsh_agent", os.environ["RSH"]]
    Path("nodes").write_text("east\neast\nwest\n")
    env = {"PBS_NODEFILE": Path("nodes").resolve()}
    assert census(run(*mpirun, build("census.c"), env=env), "host") == ["east", "east", "west"]
    if engine == "orterun":
        Path("ranks").write_bytes(b"\xef\xbb\xbfrank 0=+n1 slot=0\r\nrank 1=+n0\tslot=0\r\n")
        assert hosts_in(run(*mpirun, "--rankfile", "ranks", *WHERE, env=env)) == "west east"
        assert hosts_in(run(*mpirun, "--cpu-set", "0", *WHERE, env=env)) == "east east west"
    # Open MPI's launcher reads this one too.
    Path("pe").write_text("east 2 all.q UNDEFINED\nwest 1 all.q UNDEFINED\n")
    env = {"PE_HOSTFILE": Path("pe").resolve()}
    if engine == "orterun":
        env |= {"SGE_ROOT": ".", "ARC": "lx-amd64", "JOB_ID": 7, "OMPI_MCA_plm_rsh_disable_qrsh": 1}
    assert hosts_in(run(*mpirun, "-N", 2, *WHERE, env=env)) == "east east west west"
    assert hosts_in(run(*mpirun, "--map-by", "node", *WHERE, env=env)) == "east west east"


def test_open_mpis_launcher_gets_the_allocation() -> None:
    run_in_an_allocation("orterun")


def test_hydra_gets_the_allocation() -> None:
    run_in_an_allocation("mpiexec.hydra")
