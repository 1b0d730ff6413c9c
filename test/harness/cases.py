"""Finds the tests, and turns their RUN lines into cases; docs/testing.md describes those lines."""

import ast
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from configurations import CONFIGURATIONS

ROOT = Path(__file__).resolve().parents[2]
PROGRAM_FOLDERS = ("test/unit", "test/mpi", "test/rma", "test/fortran", "examples")
ON_EVERY_CONFIGURATION = ("rma", "examples")
RUN_KEYS = {"ranks", "args", "timeout", "fails", "quiet", "soak", "configs", "env"}
CROWD = 8
DEFAULT_RANKS = {"unit": "", "examples": "1,4"}


@dataclass
class Case:
    name: str
    source: Path
    function: str = ""  # of a Python test
    ranks: int = 0  # 0: started without a launcher
    configuration: str = ""
    arguments: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    fails: str = ""
    quiet: bool = False
    timeout: float = 60
    soak: bool = False
    standard_abi: bool = False
    repeat: bool = False  # of another case, so it runs only in the soak or when it is named


def run_lines(source: Path) -> Iterator[dict[str, str]]:
    lines = re.findall(r"^(?://|!) RUN:(.*)", source.read_text(), re.MULTILINE)
    for line in lines or [""]:
        settings = dict(word.partition("=")[::2] for word in shlex.split(line))
        if unknown := settings.keys() - RUN_KEYS:
            sys.exit(f"{source}: a RUN line has no setting {min(unknown)}; it takes {sorted(RUN_KEYS)}")
        yield settings


def configurations_of(source: Path, settings: dict[str, str]) -> list[str]:
    if "configs" not in settings:
        return list(CONFIGURATIONS) if source.parent.name in ON_EVERY_CONFIGURATION else [""]
    patterns = [re.escape(name).replace(r"\*", ".*") for name in settings["configs"].split(",")]
    chosen = [name for name in CONFIGURATIONS if re.fullmatch("|".join(patterns), name)]
    return chosen or sys.exit(f"{source}: configs={settings['configs']} names none of {list(CONFIGURATIONS)}")


def through_standard_abi(cases: list[Case], daily: bool) -> list[Case]:
    """An interface converts alike whatever lies beneath it, so two routes at one size are enough."""
    cases = [case for case in cases if case.configuration != "mixed-two-hosts"]
    usual = min((case.ranks for case in cases), key=lambda ranks: (ranks < 2, ranks), default=0)
    chosen = [case for case in cases if case.ranks == usual and not case.soak][:2]
    return [
        replace(case, name=f"{case.name} standard-abi", standard_abi=True, repeat=index > 0 or not daily)
        for index, case in enumerate(chosen)
    ]


def program_cases(source: Path) -> Iterator[Case]:
    abi_is_covered = False
    for settings in run_lines(source):
        cases = list(cases_of_line(source, settings))
        yield from cases
        if source.suffix == ".c" and source.parent.name in ("mpi", "rma"):
            yield from through_standard_abi(cases, daily=not abi_is_covered)
            abi_is_covered |= source.parent.name == "rma" and "soak" not in settings


def counts_on(name: str, counts: list[str]) -> list[str]:
    if not name or not CONFIGURATIONS[name].two_hosts:
        return counts
    if fixed := CONFIGURATIONS[name].ranks:
        return [str(fixed)] * any(int(count) > 2 for count in counts)
    return [count for count in counts if int(count) > 1]


def is_repeat(folder: str, command: str, name: str, ranks: str, counts: list[str]) -> bool:
    """Only a component's main configuration needs the examples, a line's other counts, and its crowds."""
    if not name or CONFIGURATIONS[name].main:
        return False
    if folder == "examples" or not re.match(CONFIGURATIONS[name].daily, command):
        return True
    usual = min(counts_on(name, counts), key=lambda count: (int(count) < 2, int(count)))
    return ranks != usual or int(ranks) >= CROWD


def cases_of_line(source: Path, settings: dict[str, str]) -> Iterator[Case]:
    folder = source.parent.name
    command = f"{source.stem} {settings.get('args', '')}"
    counts = settings.get("ranks", DEFAULT_RANKS.get(folder, "2")).split(",")
    for configuration in configurations_of(source, settings):
        for ranks in counts_on(configuration, counts):
            details = [configuration, ranks and f"n={ranks}", settings.get("args"), settings.get("env")]
            yield Case(
                " ".join(filter(None, [f"{folder}/{source.stem}", *details])),
                source,
                ranks=int(ranks or 0),
                configuration=configuration,
                arguments=settings.get("args", "").split(),
                environment=dict(pair.split("=", 1) for pair in settings.get("env", "").split()),
                fails=settings.get("fails", ""),
                quiet="quiet" in settings,
                timeout=float(settings.get("timeout", Case.timeout)),
                soak="soak" in settings,
                repeat="soak" not in settings and is_repeat(folder, command, configuration, ranks, counts),
            )


def script_cases(source: Path) -> Iterator[Case]:
    for node in ast.parse(source.read_text()).body:
        if isinstance(node, ast.FunctionDef) and node.name.startswith(("test_", "soak_")):
            name = f"{source.parent.name}/{source.stem} {node.name[5:]}"
            soak = node.name.startswith("soak_")
            yield Case(name, source, function=node.name, timeout=3 * 3600 if soak else 300, soak=soak)


def discover() -> Iterator[Case]:
    for folder in (*PROGRAM_FOLDERS, "test/tools"):
        for source in sorted((ROOT / folder).glob("*")):
            if source.suffix == ".py":
                yield from script_cases(source)
            elif source.suffix in (".c", ".f", ".f90", ".F90") and folder in PROGRAM_FOLDERS:
                yield from program_cases(source)
