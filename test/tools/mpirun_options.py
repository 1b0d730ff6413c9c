"""mpirun's command line, and what reaches the ranks."""

import os
import shutil
from pathlib import Path
from typing import Any

from tool import build, census, refused, run, skip, sorted_lines

RANK = "$OMPI_COMM_WORLD_RANK"
CPUS = f"echo {RANK} $(grep Cpus_allowed_list /proc/self/status | cut -f2)"
MACHINE = {"HWLOC_SYNTHETIC": "package:2 core:2 pu:2"}


def test_every_spelling_starts_the_same_job() -> None:
    for launcher, flags in [
        ("mpirun", ["-n", 3]),
        ("mpirun", ["--np", 3, "--oversubscribe", "-allow-run-as-root"]),
        ("mpiexec", ["-np", 3, "--"]),
        ("mpiexec", ["--np=3"]),
        ("mpirun", ["-H", "localhost:2,localhost"]),
    ]:
        result = run(launcher, *flags, "sh", "-c", f"echo {RANK}/$OMPI_COMM_WORLD_SIZE")
        assert sorted_lines(result) == ["0/3", "1/3", "2/3"]


def test_several_programs_share_one_world() -> None:
    program = build("census.c")
    assert census(run("mpirun", "-n", 1, program, ":", "-n", 2, "census"), "app") == ["0", "1", "1"]


def test_a_program_started_alone_is_a_job_of_one() -> None:
    assert census(run(build("census.c")), "neighbours") == ["1"]


def test_variables_and_folders_are_per_program() -> None:
    Path("a b").mkdir()
    show = ["sh", "-c", f'echo "{RANK}:$A:$B:${{PWD##*/}}"']
    first = ["-n", 1, "-x", "A=$(x); y=1", "-x", "B", "--wdir", "a b", *show]
    result = run("mpirun", *first, ":", "-n", 1, "-wdir", "/usr", *show, env={"B": "kept"})
    assert sorted_lines(result) == ["0:$(x); y=1:kept:a b", "1::kept:usr"]


def test_version_and_help() -> None:
    assert "(Oriel) " in run("mpirun", "--version").stdout
    assert "--map-by" in run("mpiexec", "-help").stdout


def test_bad_command_lines_say_what_is_wrong() -> None:
    Path("data").write_text("")
    for words, message in [
        ([], "no program"),
        (["-n", "two", "true"], 'not "two"'),
        (["-n", "0", "true"], "from 1"),
        (["-n", "5000", "true"], "the limit is 4096"),
        (["-n"], "-n takes N"),
        (["--mca", "osc"], "NAME VALUE"),
        (["--frobnicate", "true"], 'unknown option "--frobnicate"'),
        (["-n", "1", "true", ":"], "no program"),
        (["-n", "1", "true", ":", "true"], "each needs -n"),
        (["./absent"], "No such file"),
        (["./data"], "Permission denied"),
        (["--wdir", "nowhere", "true"], "nowhere"),
        (["--bind-to", "moon", "true"], "hwthread, core"),
        (["--map-by", "core:fast", "true"], "PE=N"),
        (["--nooversubscribe", "-n", "4096", "true"], "may use only"),
        (
            [
                "--nooversubscribe",
                "-H",
                "localhost",
                "-n",
                "2",
                "true",
                ":",
                "-H",
                "localhost",
                "-n",
                "1",
                "true",
            ],
            "take only 1",
        ),
        (["-n", "2", "--stdin", "2", "true"], "2 ranks"),
    ]:
        assert len(refused("mpirun", *words, saying=message).stderr.splitlines()) == 1


def test_ranks_are_bound_unless_they_outnumber_the_processors() -> None:
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        skip("one processor")
    within = ["taskset", "-c", f"{cpus[0]},{cpus[1]}", "mpirun"]
    everywhere = run(*within[:3], "sh", "-c", CPUS).stdout.strip()
    assert sorted_lines(run(*within, "-n", 2, "sh", "-c", CPUS)) == [f"0 {cpus[0]}", f"1 {cpus[1]}"]
    for flags in (["-n", 3], ["-n", 2, "--bind-to", "none"]):
        assert {line.split()[1] for line in sorted_lines(run(*within, *flags, "sh", "-c", CPUS))} == {
            everywhere
        }
    for ranks, crowded in ((2, "0"), (3, "1")):
        assert set(run(*within, "-n", ranks, "printenv", "ORIEL_OVERSUBSCRIBED").stdout.split()) == {crowded}


def test_mapping_and_binding_on_two_packages() -> None:
    for flags, expected in [
        ([], "0-1 2-3 4-5 6-7"),
        (["-n", 3, "--map-by", "socket"], "0-3 4-7 0-3"),
        (["-n", 3, "--map-by", "package", "--bind-to", "core"], "0-1 4-5 2-3"),
        (["-n", 3, "--bind-to", "socket"], "0-3 0-3 4-7"),
        (["--map-by", "ppr:2:socket", "--bind-to", "core"], "0-1 2-3 4-5 6-7"),
        (["-n", 2, "--map-by", "slot:PE=2"], "0-3 4-7"),
        (["-n", 3, "--use-hwthread-cpus"], "0 1 2"),
        (["-n", 5], "0 2 4 6 1"),
    ]:
        result = run("mpirun", "--report-bindings", *flags, "true", env=MACHINE)
        assert [line.split()[-1] for line in result.stderr.splitlines()] == expected.split()


def test_a_program_is_found_in_a_folder_of_any_name() -> None:
    Path("run-12:30").mkdir()
    shutil.copy(shutil.which("echo"), "run-12:30/greet")
    for name in ("greet", "./greet"):
        assert run("mpirun", "-n", 1, "--wdir", "run-12:30", name, "hello").stdout == "hello\n"


def test_binding_to_a_cache_that_some_cores_lack_is_refused() -> None:
    def part(kind: str, cpus: Any, inside: str = "", more: str = "") -> str:
        sets = f'cpuset="{cpus:#x}" complete_cpuset="{cpus:#x}" nodeset="0x1" complete_nodeset="0x1"'
        return f'<object type="{kind}" {sets} {more}>{inside}</object>\n'

    cores = [part("Core", 1 << cpu, part("PU", 1 << cpu, more=f'os_index="{cpu}"')) for cpu in (0, 1)]
    cached = part("L3Cache", 1, cores[0], 'depth="3" cache_type="0"')
    machine = part("Machine", 3, part("NUMANode", 3, more='os_index="0"') + cached + cores[1])
    Path("host.xml").write_text(f'<topology version="2.0">\n{machine}</topology>\n')
    command, env = ["mpirun", "--bind-to", "l3cache"], {"HWLOC_XMLFILE": "host.xml"}
    run(*command, "-n", 1, "true", env=env)
    refused(*command, "-n", 2, "true", saying="have no L3Cache", env=env, timeout=10)
