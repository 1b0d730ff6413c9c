"""Times Oriel beside other MPI libraries in interleaved rounds, and prints each side's best."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path

import libraries
from suites import SUITES

HERE = Path(__file__).resolve().parent
TIMEOUT_S = 60
SEGMENTS = "UCX_TCP_TX_SEG_SIZE=256k UCX_TCP_RX_SEG_SIZE=256k"  # as Oriel sets them


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of: {', '.join(SUITES)}")
    parser.add_argument("--oriel", required=True, help="where Oriel is installed")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=PREFIX", help="one more library")
    parser.add_argument(
        "--only", default="", metavar="PATTERN", help="keep the peers whose name and flags match"
    )
    parser.add_argument("--cases", default="", metavar="PATTERN", help="keep the cases that match")
    parser.add_argument("--ucx", type=Path, metavar="PREFIX", help="the UCX that every library is to load")
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--json", type=Path, help="also write every library's best figures here")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}; choose from {', '.join(SUITES)}")
    if bad := [peer for peer in options.peer if "=" not in peer]:
        parser.error(f"--peer takes NAME=PREFIX, not {bad[0]}")
    return options


def figures_from(command, environment):
    """What a run printed before it ended, crashed or hung."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    began = time.perf_counter()
    with subprocess.Popen(command, env=os.environ | environment, **streams) as launcher:
        # SIGTERM lets a launcher take its ranks with it.
        watchdog = threading.Timer(TIMEOUT_S, launcher.terminate)
        watchdog.start()
        output, _ = launcher.communicate()
        wall = (time.perf_counter() - began) * 1e9
        watchdog.cancel()
    figures = {case: float(ns) for case, ns in re.findall(r"^(\S+) ([0-9.]+)$", output, re.MULTILINE)}
    return figures | ({"wall": wall} if launcher.returncode == 0 else {})


class Bench:
    def __init__(self, folder, ucx):
        self.ucx = {"LD_LIBRARY_PATH": str(ucx.resolve() / "lib")} if ucx else {}
        self.folder = Path(folder)
        self.best = defaultdict(lambda: defaultdict(dict))  # suite, case, contender
        self.broken = defaultdict(set)

    def program(self, source, name, flags):
        path = self.folder / re.sub(r"\W", "_", f"{source} {name}")
        if not path.exists():
            subprocess.run(["cc", "-O2", "-o", path, HERE / f"{source}.c", *flags], check=True)
        return str(path)

    def record(self, suite, contender, figures):
        for case, ns in figures.items():
            self.best[suite][case][contender] = min(ns, self.best[suite][case].get(contender, ns))

    def run(self, name, cases, library, setting):
        suite, contender = SUITES[name], f"{library.name} {setting}".strip()
        command, environment = library.command(suite.ranks, setting)
        command.append(self.program(suite.program, library.name, library.compile_flags))
        environment |= self.ucx | ({"BENCH_THREADS": "1"} if suite.threads else {})
        if suite.program == "start":
            self.record(name, contender, figures_from(command + ["steps"] * ("fence" in cases), environment))
            return
        if "osc sm" in setting:
            cases = [case for case in cases if case.startswith("allocated:")]
        figures = {}
        while left := [case for case in cases if case not in figures.keys() | self.broken[contender]]:
            figures |= figures_from(command + left, environment)
            if failed := next((case for case in left if case not in figures), None):
                print(f"{contender} failed in {failed}", file=sys.stderr)
                self.broken[contender] |= set(left) if failed == left[0] else {failed}
        self.record(name, contender, figures)

    def run_floors(self, name, floors):
        if not floors:
            return
        if settings := libraries.UCX_OVER.get(SUITES[name].network):
            program = self.program("ucp_floor", "", ["-lucp"])
        else:
            program = self.program("floor", "", ["-O3", "-funroll-loops", "-march=native"])
        environment = self.ucx | libraries.variables_in(f"{settings or ''} {SEGMENTS}")
        self.record(name, "floor", figures_from([program, *floors], environment))


def number(value):
    return "" if value is None else f"{value:,.1f}" if value < 100 else f"{float(f'{value:.3g}'):,.0f}"


def table(suite, rows, best):
    lines = [
        f"### {suite.title}",
        "",
        "| case | floor | Oriel | best peer | ratio | which |",
        "|---|--:|--:|--:|--:|---|",
    ]
    for row in rows:
        figures = {who: ns for who, ns in best[row.case].items() if who != "floor"}
        ours = next((ns for who, ns in figures.items() if who.startswith("Oriel")), None)
        peers = [(ns, who) for who, ns in figures.items() if not who.startswith("Oriel")]
        theirs, who = min(peers) if peers and "idle" not in row.case else (None, "")
        ratio = f"{theirs / ours:,.{2 if theirs < 10 * ours else 0}f}×" if ours and theirs else ""
        who = re.sub(r" --mca (?!osc)\S+ \S+| \S+=\S+| --mca", "", who)
        cells = [row.label, number(best[row.floor].get("floor")), number(ours), number(theirs), ratio, who]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines) + "\n"


def main():
    options = parse_arguments()
    oriel = libraries.at_prefix("Oriel", options.oriel, "oriel")
    peers = [*libraries.from_debian(), *(libraries.at_prefix(*peer.split("=", 1)) for peer in options.peer)]
    print("Nanoseconds per iteration. The ratio is the best peer's time over Oriel's.\n")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(folder, options.ucx)
        for name in options.suites or [name for name, suite in SUITES.items() if suite.by_default]:
            suite = SUITES[name]
            rows = [row for row in suite.rows if re.search(options.cases, row.case)]
            contenders = [
                (library, setting)
                for library in [oriel, *peers * suite.peers]
                for setting in library.settings(suite.network)
                if library is oriel or re.search(options.only, f"{library.name} {setting}")
            ]
            for _ in range(options.rounds):
                bench.run_floors(name, sorted({row.floor for row in rows if row.floor}))
                for library, setting in contenders:
                    bench.run(name, [row.case for row in rows], library, setting)
            print(table(suite, rows, bench.best[name]), flush=True)
    if options.json:
        options.json.write_text(json.dumps(bench.best, indent=1))
    return any(contender.startswith("Oriel") and cases for contender, cases in bench.broken.items())


if __name__ == "__main__":
    sys.exit(main())
