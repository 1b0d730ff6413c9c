"""mpirun --check finds each kind of mistake, names its lines, and finds nothing once it is mended."""

import json
import re
from pathlib import Path
from typing import Any, Optional

from configurations import Variables, Word
from jobs import environment_of
from tool import PROGRAMS, ROOT, Result, build, refused, run

KINDS = {
    "race": ["message", "flag", "collective", "strided", "shared", "alone", "exposure"],
    "atomicity": ["types", "misaligned"],
    "buffer": ["changed", "results"],
    "assertion": ["noput", "noprecede", "nosucceed", "nocheck", "same_size"],
    "left-open": ["open"],
}
ON_ANY_COMPONENT = {
    "atomicity": ["reread"],
    "datatype": ["converted", "field"],
    "collective": [f"coll-{what}" for what in ("call", "root", "op", "size", "block", "type")] + ["extra"],
}
MPIRUN = ("mpirun", "--bind-to", "none")


def is_clean(result: Result) -> bool:
    return bool(re.fullmatch(r"oriel check: 0 findings in .*\n", result.stderr))


def marked_lines(mistake: str) -> set[int]:
    lines = (PROGRAMS / "misbehave.c").read_text().splitlines()
    return {number for number, line in enumerate(lines, 1) if mistake in line.partition("// ")[2].split()}


def findings_of(program: Word, mistake: str, env: Optional[Variables] = None) -> tuple[Any, str]:
    result = run(*MPIRUN, "--check-json", "found.json", "-n", 3, program, mistake, status=None, env=env)
    assert result.returncode != 0
    return json.loads(Path("found.json").read_text())["findings"], result.stderr


def expect(program: Word, kind: str, mistake: str, env: Optional[Variables] = None) -> None:
    findings, _ = findings_of(program, mistake, env)
    assert {finding["kind"] for finding in findings} == {kind}
    named = {call["location"] for finding in findings for call in finding["calls"]}
    assert named == {f"misbehave.c:{number}" for number in marked_lines(mistake)}
    quiet = run(*MPIRUN, "--check-json", "found.json", "-n", 3, program, mistake, "mended", env=env)
    assert is_clean(quiet)
    assert json.loads(Path("found.json").read_text())["findings"] == []


def every_mistake_on(name: str) -> None:
    program, env = build("misbehave.c", "-g"), environment_of(name)
    for kind, mistakes in KINDS.items():
        for mistake in mistakes:
            expect(program, kind, mistake, env)


def test_every_mistake_on_sm() -> None:
    every_mistake_on("sm")


def test_every_mistake_on_pt2pt() -> None:
    every_mistake_on("pt2pt-tcp")


def test_every_mistake_on_ucx() -> None:
    every_mistake_on("ucx-disorder")


def test_a_finding_says_who_what_and_where() -> None:
    program = build("misbehave.c", "-g")
    (finding,), text = findings_of(program, "message")
    assert (finding["window"], finding["owner"], finding["offset"], finding["bytes"]) == (
        'a "grid"',
        2,
        16,
        8,
    )
    assert {(call["rank"], call["call"]) for call in finding["calls"]} == {(0, "MPI_Put"), (1, "MPI_Get")}
    assert "bytes 16..23 of rank 2 (1 time)" in text
    assert "to mend it: complete one (flush, unlock)" in text
    (finding,), text = findings_of(program, "alone")
    assert finding["count"] == 5
    assert text.count("to mend it") == 1


def test_mismatched_datatypes_and_collectives() -> None:
    program = build("misbehave.c", "-g")
    for kind, mistakes in ON_ANY_COMPONENT.items():
        for mistake in mistakes:
            expect(program, kind, mistake)
    for mistake, types in [("field", {"MPI_FLOAT", "MPI_INT"}), ("types", {"MPI_FLOAT", "MPI_INT"})]:
        (finding,), text = findings_of(program, mistake)
        assert {call["datatype"] for call in finding["calls"]} == types and " as MPI_FLOAT\n" in text
    for habit in ("raw", "in-order"):
        assert "not portable" in run(*MPIRUN, "--check", "-n", 3, program, habit).stderr


def test_collectives_of_every_kind_are_clean_but_for_a_planted_truncation() -> None:
    for name in ("collectives_move_blocks", "reductions_keep_rank_order", "neighbors_exchange_blocks"):
        program = build(ROOT / f"test/mpi/{name}.c", "-D_GNU_SOURCE", f"-I{ROOT}/test/harness")
        run(*MPIRUN, "--check-json", "found.json", "-n", 3, program, status=66 if "move" in name else 0)
        findings = json.loads(Path("found.json").read_text())["findings"]
        assert [finding["calls"][0]["call"] for finding in findings] == ["MPI_Alltoall"] * ("move" in name)


def test_a_finding_has_its_callers() -> None:
    (finding,), text = findings_of(build("misbehave.c", "-g"), "message")
    for call in finding["calls"]:
        assert [place.split(" in ")[1] for place in call["stack"]] == ["across_origins", "main"]
        assert f"\n      by {call['stack'][1]}\n" in text


def test_suppressions_are_written_and_read() -> None:
    job = ("-n", 3, build("misbehave.c", "-g"))
    rules = Path("rules")
    for mistake in ("message", "open"):
        run(*MPIRUN, "--write-suppressions", rules, *job, mistake, status=66)
        assert is_clean(run(*MPIRUN, "--suppressions", rules, *job, mistake))
        run(*MPIRUN, "--suppressions", rules, *job, "shared", status=66)
    run(*MPIRUN, "--suppressions", rules, "--write-suppressions", rules, *job, "shared", status=66)
    for mistake in ("open", "shared"):
        run(*MPIRUN, "--suppressions", rules, *job, mistake)
    for text, status in [
        ("\ufeff# mine\r\n\r\n\t race\tfunction  across_*  # why\r\n", 0),
        ("* library misbehave", 0),
        ("race function main\n", 0),
        ("buffer function across_origins\nrace library libother.so\n", 66),
    ]:
        rules.write_text(text)
        run(*MPIRUN, "--suppressions", rules, *job, "message", status=status)
    for text, saying in [
        ("\nraces function f", "rules:2: the kind must be"),
        ("race f", "rules:1: after the kind"),
        ("race function " + "f" * 5000, "rules:1: expected a line"),
        ("race function f\n" * 10001, "at most 10,000"),
    ]:
        rules.write_text(text)
        refused(*MPIRUN, "--suppressions", rules, *job, "message", saying=saying)
    refused(*MPIRUN, "--suppressions", "missing", *job, saying="cannot read the suppressions missing")


def test_without_debug_information_it_names_the_function() -> None:
    (finding,), _ = findings_of(build("misbehave.c"), "message")
    assert all(re.fullmatch(r"across_origins\+0x[0-9a-f]+", call["location"]) for call in finding["calls"])


def test_loads_and_stores() -> None:
    run("mpicc", "--check", "-fopenmp", "-c", PROGRAMS / "misbehave.c")
    run("mpicc", "--check", "-fopenmp", "misbehave.o", "-o", "misbehave")
    for kind, mistake in [("buffer", "load"), ("race", "store"), ("buffer", "openmp")]:
        expect("./misbehave", kind, mistake)


def test_the_examples_are_clean() -> None:
    for source in sorted((ROOT / "examples").glob("*.c")):
        for flags in ([], ["--check"]):
            assert is_clean(run(*MPIRUN, "--check", "-n", 4, build(source, "-O1", *flags)))


def test_the_model_is_clean_but_for_a_planted_race() -> None:
    model = build(ROOT / "test/rma/model.c", "-g", "-D_GNU_SOURCE", f"-I{ROOT}/test/harness")
    assert is_clean(run(*MPIRUN, "--check", "-n", 3, model, "seed=1", "programs=60"))
    refused(
        *MPIRUN, "--check", "-n", 2, model, "seed=3000", "programs=2", "race", saying="conflicting accesses"
    )


def test_threads_that_complete_each_others_operations_are_clean() -> None:
    for flags in (["-fopenmp"], ["-fopenmp", "--check"]):
        program = build("threads_flush.c", *flags)
        for name in ("sm", "pt2pt-tcp"):
            assert is_clean(run(*MPIRUN, "--check", "-n", 2, program, env=environment_of(name)))


def test_memory_does_not_grow_with_epochs() -> None:
    run(*MPIRUN, "--check", "-n", 2, build("many_epochs.c"))


def test_an_unwritable_report_is_refused_at_once() -> None:
    refused(
        "mpirun",
        "--check-json",
        "missing/found.json",
        "-n",
        1,
        "true",
        saying="cannot write missing/found.json",
    )


def test_findings_cost_the_program_none_of_its_output() -> None:
    assert run(*MPIRUN, "--check", "-n", 1, build("last_words.c"), status=66).stdout == "last words\n"


def test_checking_only_some_ranks_is_explained() -> None:
    checked = build("census.c", "--check").rename("checked").resolve()
    programs = ["-n", 2, build("census.c"), ":", "-n", 1, checked]
    refused(*MPIRUN, *programs, saying="rank 2 runs the checker, but this rank does not", timeout=10)
    run(*MPIRUN, "--check", *programs)


def test_the_copies_that_newer_clangs_call_are_there() -> None:
    names = [f"-D{name}=__tsan_{name}" for name in ("memcpy", "memmove", "memset")]
    for example in ("halo_exchange.c", "hash_table.c"):
        run(*MPIRUN, "-n", 2, build(ROOT / "examples" / example, "--check", *names))
