"""The manual pages, the modulefile and the tutorial."""

import json
import re
from pathlib import Path
from typing import Any

from tool import PREFIX, ROOT, require, run


def page_of(name: str) -> str:
    shown = run("man", "--warnings", "-M", PREFIX / "share/man", name, env={"MANWIDTH": 200}, quiet=True)
    assert name.removesuffix("_c") in shown.stdout and not shown.stderr, shown.stderr
    return " ".join(shown.stdout.split())


def test_each_command_has_a_page_with_its_options() -> None:
    require("man")
    for command in (PREFIX / "bin").iterdir():
        page_of(command.name)
    options = [word.rstrip(",") for word in run("mpirun", "--help").stdout.split() if word.startswith("--")]
    page = (PREFIX / "share/man/man1/mpirun.1").read_text().replace("\\-", "-")
    assert not [option for option in options if option[1:] not in page]  # one dash does too


def test_each_one_sided_call_has_a_page() -> None:
    require("man")
    header = (PREFIX / "include/mpi-calls.h").read_text()
    calls = re.findall(r" (MPI_\w+)\(.*MPI_Win ", header)
    assert len(calls) > 50
    for call in calls:
        text = (PREFIX / f"share/man/man3/{call}.3").read_text()
        assert not re.search(r"^\\&$", text, re.MULTILINE), f"an argument of {call} has no meaning"
    page = page_of("MPI_Put_c")
    assert "int MPI_Put(const void *origin_addr, int origin_count," in page
    assert "MPI_Count origin_count" in page and "type(MPI_Win), intent(in) :: win" in page
    assert "MPI_MODE_NOPRECEDE" in page_of("MPI_Win_fence")
    assert "no_locks" in page_of("MPI_Win_allocate")
    assert "MPI_ERR_RMA_RANGE" in page_of("oriel-one-sided")


def test_the_modulefile_sets_up_a_shell() -> None:
    require("modulecmd")
    script = 'eval "$(modulecmd sh load oriel)" && echo "$MPI_HOME ${PATH%%:*}"'
    env = {"MODULEPATH": PREFIX / "share/oriel/modulefiles"}
    home, first = run("sh", "-c", script, env=env).stdout.split()
    assert first == f"{home}/bin" and f"{PREFIX}".endswith(home)


def patched(source: str, diff: str) -> str:
    old, new = ("".join(line[1:] for line in diff.splitlines(True) if line[0] == sign) for sign in "-+")
    assert source.count(old) == 1
    return source.replace(old, new)


def test_the_tutorial_goes_as_told() -> None:
    text = (ROOT / "docs/tutorial.md").read_text()
    source, *diffs = re.findall(r"```(?:c|diff)\n(.*?)```", text, re.DOTALL)

    def checked_and_profiled(source: str, status: int) -> tuple[str, Any]:
        Path("dice.c").write_text(source)
        run("mpicc", "-g", "-O2", "-Wall", "-Werror", "dice.c", "-o", "dice")
        job = ("--bind-to", "none", "-n", 2, "./dice")
        findings = run("mpirun", "--check", *job, status=status).stderr
        assert "40000 of 40000" in run("mpirun", "--profile", "dice.json", *job).stdout or status
        return findings, json.loads(Path("dice.json").read_text())["windows"][0]

    findings, _ = checked_and_profiled(source, 66)
    assert all(place in findings for place in re.findall(r"(?:\w+ at|by) dice\.c:\d+", text))
    findings, window = checked_and_profiled(source := patched(source, diffs[0]), 0)
    quoted = " ".join(re.findall(r"^> (.*)", text, re.MULTILINE))
    assert findings.startswith("oriel check: 0 findings") and quoted in [
        advice["text"] for advice in window["advice"]
    ]
    findings, window = checked_and_profiled(patched(patched(source, diffs[1]), diffs[2]), 0)
    assert findings.startswith("oriel check: 0 findings") and list(window["routes"]) == ["mapped"]
