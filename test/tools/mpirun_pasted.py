"""The options that job scripts for Open MPI and Hydra bring along."""

import os
import re
from pathlib import Path

from tool import refused, run, sorted_lines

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
