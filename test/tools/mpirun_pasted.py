"""The options that job scripts for Open MPI and Hydra bring along."""

import os
import re
from pathlib import Path

from tool import move_to_engine, move_to_slurm, refused, require_from_conda_forge, run, sorted_lines

RANK = "$OMPI_COMM_WORLD_RANK"
TALK = ("-n", 2, "sh", "-c", f"echo out {RANK}; echo err {RANK} >&2")
MACHINE = {"HWLOC_SYNTHETIC": "package:2 core:4 pu:1"}


def bindings(*flags: object) -> str:
    result = run("mpirun", "--report-bindings", *flags, "true", env=MACHINE)
    return " ".join(line.split()[-1] for line in result.stderr.splitlines())


def test_output_goes_to_a_file_for_each_rank() -> None:
    assert sorted_lines(run("mpirun", "--output-filename", "a:b/logs", *TALK)) == ["out 0", "out 1"]
    assert Path("a:b/logs/1/rank.1/stdout").read_text() == "out 1\n"
    assert Path("a:b/logs/1/rank.0/stderr").read_text() == "err 0\n"
    result = run("mpirun", "--output", "MERGE,rank,file=job:nocopy", *TALK)
    assert result.stdout + result.stderr == ""
    assert Path("job.1.out").read_text() == "[1] out 1\n[1] err 1\n" and not Path("job.1.err").exists()
    refused("mpirun", "--output", "dir=job.1.out", *TALK, saying="cannot make the folder job.1.out/1")
    refused("mpirun", "--output", "xml", *TALK, saying='--output has no "xml"')


def test_lines_are_marked_and_merged() -> None:
    for flag in ("-l", "-prepend-rank"):
        assert sorted_lines(run("mpirun", flag, *TALK)) == ["[0] out 0", "[1] out 1"]
    assert sorted_lines(run("mpirun", "--merge-stderr-to-stdout", *TALK)) == [
        "err 0",
        "err 1",
        "out 0",
        "out 1",
    ]
    text = run("mpirun", "--timestamp-output", "--tag-output", *TALK).stderr
    assert re.fullmatch(r"(\w+ \w+ +\d+ \d\d:\d\d:\d\d \d{4}\[1,(\d)\]<stderr>:err \2\n){2}", text)
    text = run("mpirun", "-v", "-n", 1, "false", status=1).stderr
    assert re.search(r"started rank 0 as process \d+: /\S+/false\n.*rank 0 ended with status 1", text)


def test_ranks_are_placed_and_numbered() -> None:
    by_socket = ("-n", 4, "--map-by", "socket")
    assert bindings(*by_socket, "--bind-to", "core", "--rank-by", "core") == "0 1 4 5"
    assert bindings(*by_socket, "--rank-by", "fill") == "0-3 0-3 4-7 4-7"
    assert bindings("--map-by", "ppr:2:socket", "--bind-to", "core", "--rank-by", "span") == "0 4 1 5"
    assert bindings("--npersocket", 2) == bindings("-H", "localhost", "--npersocket", 2) == "0-3 0-3 4-7 4-7"
    assert bindings("--cpu-set", "1,5-6") == "1 5 6"
    assert bindings("--cpu-set", "1,5-6", "-n", 2, "--bind-to", "none") == "1,5-6 1,5-6"
    assert bindings("--pernode") == "0"
    assert bindings("-ppn", 2) == "0 1" and bindings("-ppn", 2, "-n", 3, "-hosts", "localhost") == "0 1 2"
    refused("mpirun", "-N", 2, "-n", 3, "true", saying="-N allows only 2")
    refused(
        "mpirun", "--cpu-set", "8", "true", saying="a core must be a whole number from 0 to 7", env=MACHINE
    )
    text = run("mpirun", "--display-map", "-n", 1, "true", ":", "-n", 1, "sleep", 0, env=MACHINE).stdout
    assert f"rank 1 runs sleep on {os.uname().nodename}, and is bound to processors 1\n" in text


def test_a_rankfile_places_each_rank() -> None:
    Path("ranks").write_bytes(
        b"\xef\xbb\xbfrank 1 = localhost\tslot=1:0-2\r\n\r\n# note\r\n"
        b"rank 0=+n0 slot=0,3\r\nrank 2=localhost slot=0:*;7"
    )
    assert bindings("--rankfile", "ranks") == "0,3 4-6 0-3,7"
    assert bindings("--map-by", "rankfile:file=ranks", "-n", 1) == "0,3"
    for content, message in [
        ("rank 1=localhost slot=0\n", "no line for rank 0"),
        ("rank 0=localhost\n", "ranks:1: expected a line such as"),
        ("rank 0=localhost slot=0\nrank 0=localhost slot=1\n", "placed already, at ranks:1"),
        ("rank 0=localhost slot=2:0\n", "ranks:1: a socket must be"),
    ]:
        Path("ranks").write_text(content)
        refused("mpirun", "-rf", "ranks", "true", saying=message, env=MACHINE)


def test_variables_and_programs_come_from_either_dialect() -> None:
    show = ("-n", 1, "sh", "-c", f"echo {RANK} $A $B")
    result = run("mpirun", "-env", "A", "own", "-genv", "A", "all", "-genv", "B=x=1", *show, ":", *show)
    assert sorted_lines(result) == ["0 own x=1", "1 all x=1"]
    Path("apps").write_bytes(b"\xef\xbb\xbf# two\r\n-n 1\techo 'a  b'\r\n\r\n-np 2 -x A=c printenv A")
    assert sorted_lines(run("mpirun", "--app", "apps", "-l")) == ["[0] a  b", "[1] c", "[2] c"]
    Path("apps").write_text("--app apps\n")
    refused("mpirun", "--app", "apps", saying="a second file of programs")
    Path("site/bin").mkdir(parents=True)
    Path("site/bin/show").symlink_to("/usr/bin/printenv")
    text = run("mpirun", "--prefix", "site", "-n", 1, "show", "LD_LIBRARY_PATH").stdout
    assert text.startswith(str(Path("site/lib").resolve()))
    assert bindings("--prtemca", "rmaps_default_mapping_policy", "ppr:1:socket") == "0-3 4-7"
    assert "has no effect" in run("mpirun", "--prtemca", "odls", "default", "true").stderr


def test_older_names_for_mapping_and_binding() -> None:
    assert bindings("--cpus-per-proc", 4) == bindings("-n", 2, "-cpus-per-rank", 4, "--bynode") == "0-3 4-7"
    assert bindings("-n", 3, "--cpus-per-proc", 2, "--map-by", "socket") == "0-1 4-5 2-3"
    assert bindings("-n", 3, "--bysocket", "--bind-to-core") == "0 4 1"
    assert bindings("-n", 2, "-bycore", "-bind-to-socket") == "0-3 0-3"
    assert bindings("-n", 1, "--byslot", "--bind-to-none") == "bound"
    refused("mpirun", "--cpus-per-proc", 0, "true", saying="from 1")
    refused("mpirun", "--cpus-per-proc", 2, "--map-by", "slot:PE=2", "true", saying="cannot go with")


def test_the_allocation_is_displayed() -> None:
    def slots(*flags: object, **env: object) -> list[tuple[str, str]]:
        output = run("mpirun", *flags, "-n", 1, "echo", "ran", env=MACHINE | env).stdout
        assert "ALLOCATED NODES" in output and output.endswith("=\nran\n")
        return re.findall(r"\t(\S+): slots=(\d+)", output)

    here = os.uname().nodename
    assert slots("--display-allocation") == [(here, "8")]
    assert slots("--display", "allocation", "-H", "localhost:3") == [("localhost", "3")]
    assert slots("-display-allocation", LSB_MCPU_HOSTS=f"{here} 2 far 5") == [(here, "2"), ("far", "5")]


def test_the_process_id_is_reported() -> None:
    parent = ("-n", 1, "sh", "-c", "echo $PPID")
    assert run("mpirun", "--report-pid", "a b", *parent).stdout == Path("a b").read_text()
    first, second = run("mpirun", "--report-pid", "-", *parent).stdout.split()
    result = run("mpirun", "--report-pid", "+", *parent)
    assert first == second and result.stdout == result.stderr
    assert not refused(
        "mpirun", "--report-pid", "absent/pid", *parent, saying="cannot write the process id"
    ).stdout
    refused("mpirun", "--report-pid", "pid", "./absent", saying="cannot run")
    assert not Path("pid").exists()


def test_path_comes_before_the_variable() -> None:
    Path("a b").mkdir()
    Path("a b/true").symlink_to("/bin/echo")
    assert run("mpirun", "-n", 1, "--path", "absent:a b", "--wdir", "/", "true", "here").stdout == "here\n"
    assert run("mpirun", "-n", 1, "--path", "a b", "printenv", "PATH").stdout == os.environ["PATH"] + "\n"


def test_tune_files() -> None:
    def tuned(*flags: object, **env: object) -> str:
        show = 'echo "$A|$B|$C|$OMPI_MCA_osc|$OMPI_MCA_btl"'
        return run("mpirun", *flags, "-n", 1, "sh", "-c", show, env=env).stdout.rstrip("\n")

    clean = '-x A=0 -mca osc sm -x A=1\n-x "B=$(x); y" -x C=a#b\n--mca btl "self,sm"\n'
    saved = (
        "\ufeff# mine\r\n\r\n\t-x\tA=1  -mca osc sm # why\r\n \r\n-x B='$(x); y' -x C=a#b \r\nbtl = self,sm"
    )
    for text in (clean, saved):
        Path("first").write_bytes(text.encode())
        assert tuned("--tune", "first") == "1|$(x); y|a#b|sm|self,sm"
    Path("second").write_text("-x A=2 -mca osc pt2pt\n")
    assert tuned("--tune", "second,first") == "2|$(x); y|a#b|pt2pt|self,sm"
    assert tuned("-x", "A=3", "--mca", "btl", "self", "--tune", "first", OMPI_MCA_osc="pt2pt").startswith(
        "3|"
    )
    assert tuned("--mca", "btl", "self", "--tune", "first", OMPI_MCA_osc="pt2pt").endswith("|pt2pt|self")
    for text, saying in [
        ("\n-mca osc\n", "bad:2: -mca takes NAME VALUE"),
        ("-n 4\n", 'expected -x or --mca, not "-n"'),
        ("-x 'A=b\n", "a quote is not closed"),
        ("osc sm\n", "NAME = VALUE"),
        ("-mca osc=sm x\n", "not the name of a parameter"),
        ("-mca osc moon\n", "moon"),
    ]:
        Path("bad").write_text(text)
        refused("mpirun", "--tune", "bad", "true", saying=saying)
    refused("mpirun", "--tune", "absent", "true", saying="cannot read the tune file absent")


def expect_these_on_two_hosts(*flags: object) -> None:
    """One job with all of the options that mpirun sees to before an engine starts."""
    Path("tools").mkdir()
    Path("tools/show").write_text(
        "#!/bin/sh\necho rank ${PMIX_RANK:-$PMI_RANK} $(hostname) $A $OMPI_MCA_osc $(nproc)\n"
    )
    Path("tools/show").chmod(0o755)
    Path("tune").write_text("-x 'A=a;b' -mca osc pt2pt\n")
    flags += ("--tune", "tune", "--path", "tools", "--report-pid", "pid", "--display-allocation")
    job = 'echo $$ >expected; exec "$@"'
    result = run("sh", "-c", job, "sh", "mpirun", *flags, "--bynode", "--cpus-per-proc", 2, "-n", 2, "show")
    assert Path("pid").read_text() == Path("expected").read_text()
    assert re.findall(r"\t(\S+): slots=(\d+)", result.stdout) == [("east", "2"), ("west", "2")]
    ranks = [line.rsplit(" ", 1) for line in sorted_lines(result) if line.startswith("rank")]
    assert [rank for rank, _ in ranks] == ["rank 0 east a;b pt2pt", "rank 1 west a;b pt2pt"]
    assert all(2 <= int(cpus) <= 4 for _, cpus in ranks)  # a core may have two threads


def through(engine: str) -> None:
    expect_these_on_two_hosts(*move_to_engine(engine), "-H", "east:2,west:2")


def test_those_options_through_open_mpis_launcher() -> None:
    through("orterun")


def test_those_options_through_hydra() -> None:
    through("mpiexec.hydra")
    # Hydra binds no rank by default, so on a small machine only its report shows that the count reached it.
    engine = ("--mca", "plm_engine", "mpiexec.hydra", "--mca", "plm_rsh_agent", os.environ["RSH"])
    job = ("-H", "west:2", "--cpus-per-proc", 3, "--report-bindings", "true")
    report = run("mpirun", *engine, *job, env=MACHINE).stdout.replace(" ", "")
    assert sorted(re.findall(r"binding:(\d+)", report)) == ["00011100", "11100000"]


def soak_those_options_through_prrte() -> None:
    require_from_conda_forge("prterun", "openmpi")
    through("prterun")


def test_those_options_under_slurm() -> None:
    move_to_slurm("-N", 2, "-n", 4)
    expect_these_on_two_hosts()
