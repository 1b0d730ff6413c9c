"""Runs the tests against an installed Oriel, and ends with `N passed, N failed, N skipped`."""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, Optional

import cases
from builder import Builder, BuildError
from configurations import CONFIGURATIONS, Word

HARNESS = Path(__file__).resolve().parent
SKIP_STATUS = 77
# Tests choose their own parameters, and must not spread over the allocation that they may be run in.
# One that took itself for wrapped would make its mounts outside a namespace.
NOT_INHERITED = (
    "OMPI_MCA_",
    "FI_PROVIDER",
    "SLURM_",
    "SLURMD_",
    "PBS_",
    "LSB_",
    "PE_HOSTFILE",
    "TEST_IS_WRAPPED",
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", help="run the cases whose names match any of these expressions"
    )
    parser.add_argument("--prefix", type=Path, required=True, help="where Oriel is installed")
    parser.add_argument(
        "--work", type=Path, required=True, help="a folder in the build folder, for compiled tests"
    )
    parser.add_argument("--flags", default="", help="more flags for compiling the tests")
    parser.add_argument("--under", default="", help="a command to run each program under, such as valgrind")
    parser.add_argument("--patience", type=float, default=1, help="a factor for every timeout")
    parser.add_argument("--soak", action="store_true", help="run the long cases instead")
    parser.add_argument(
        "--soft-roce", action="store_true", help="run on two emulated hosts with a verbs device"
    )
    parser.add_argument("--jobs", "-j", type=int, default=2, help="how many cases to run at a time")
    parser.add_argument("--verbose", "-v", action="store_true", help="print each case's command and output")
    parser.add_argument("--compile", action="store_true", help="only compile the programs")
    parser.add_argument("--list", action="store_true", help="only print the names")
    options = parser.parse_intermixed_args()
    options.prefix, options.work = options.prefix.resolve(), options.work.resolve()
    return options


def settings_for(case: cases.Case, builder: Builder) -> dict[str, str]:
    settings = case.environment
    if case.configuration:
        settings = (
            CONFIGURATIONS[case.configuration].variables | {"TEST_CONFIG": case.configuration} | settings
        )
    if case.function or "TEST_FABRIC" in settings:
        settings = settings | {"FI_PROVIDER_PATH": str(builder.build_strict_fabric())}
    return settings


def command_for(case: cases.Case, options: argparse.Namespace, builder: Builder) -> list[Word]:
    if case.function:
        return [sys.executable, "-B", "-u", HARNESS / "tool.py", options.prefix, case.source, case.function]
    program: list[Word] = [
        *shlex.split(options.under),
        builder.build(case.source, case.standard_abi),
        *case.arguments,
    ]
    if case.configuration and CONFIGURATIONS[case.configuration].two_hosts:
        return [HARNESS / "two-hosts", "--spread", str(case.ranks), *program]
    # Cases run side by side, so binding would pile them all on the first cores.
    launcher = [options.prefix / "bin/mpirun", "--bind-to", "none", "-n", str(case.ranks)]
    return (launcher if case.ranks else []) + program


def execute(
    command: Sequence[Word], settings: dict[str, str], timeout: float
) -> tuple[Optional[int], str, float]:
    """Returns the exit status, which is None after a timeout, the output, and the processor time."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    with tempfile.TemporaryDirectory(prefix="oriel-test-") as folder, tempfile.TemporaryFile() as output:
        environment = inherited | {"HOME": folder} | settings
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams)
        # WNOWAIT leaves the process to be reaped below, so its id is still its own if it must be killed.
        waiter = threading.Thread(target=os.waitid, args=[os.P_PID, process.pid, os.WEXITED | os.WNOWAIT])
        waiter.start()
        waiter.join(timeout)
        exited = not waiter.is_alive()
        if not exited:
            os.killpg(process.pid, signal.SIGKILL)
        waiter.join()
        _, ending, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ending)
        output.seek(0)
        text = output.read().decode(errors="replace")
        return process.returncode if exited else None, text, usage.ru_utime + usage.ru_stime


def judge(case: cases.Case, status: Optional[int], output: str) -> tuple[str, str]:
    if status is None:
        return "failed", f"still running after {case.timeout:g} s"
    if status == SKIP_STATUS:
        return "skipped", "; ".join(dict.fromkeys(re.findall(r"SKIP: (.*)", output))) or output.strip()
    if status and (left_out := re.search(r"configured (--without-\w+)", output)):
        return "skipped", f"Oriel was built {left_out[1]}"
    if case.fails and (status == 0 or case.fails not in output):
        return "failed", f'should have failed with "{case.fails}"; exit status {status}'
    if re.search(r"UCX +(WARN|ERROR)", output) and not case.fails:
        return "failed", "UCX complained"
    if status and not case.fails:
        return "failed", f"exit status {status}"
    if case.quiet and output:
        return "failed", "it should have printed nothing"
    return "passed", ""


def lacks_fortran(case: cases.Case, prefix: Path) -> bool:
    return case.source.suffix not in (".c", ".py") and not (prefix / "bin/mpifort").exists()


def run_case(case: cases.Case, options: argparse.Namespace, builder: Builder) -> tuple[str, str]:
    """Returns the verdict, and what to print."""
    if lacks_fortran(case, options.prefix):
        return "skipped", f"SKIPPED {case.name}: Oriel was built without Fortran"
    try:
        command = command_for(case, options, builder)
    except BuildError as error:
        return "failed", f"FAILED {case.name}: does not compile\n{error}"
    case.timeout *= options.patience
    settings, start = settings_for(case, builder), time.monotonic()
    status, output, busy = execute(command, settings, case.timeout)
    verdict, reason = judge(case, status, output)
    times = f"{time.monotonic() - start:.2f} s, {busy:.2f} s of CPU"
    report = f"{verdict.upper()} {case.name} ({times})" + (reason and f": {reason}")
    if verdict == "failed" or options.verbose:
        words = [f"{name}={value}" for name, value in settings.items()] + [str(word) for word in command]
        report += "".join(f"\n    {line}" for line in [f"$ {shlex.join(words)}", *output.splitlines()[-40:]])
    return verdict, report


def compile_all(chosen: list[cases.Case], builder: Builder) -> None:
    """For emulated guests, which are slow and cannot write here."""
    for case in chosen:
        if not case.function and not lacks_fortran(case, builder.prefix):
            builder.build(case.source, case.standard_abi)


def move_to_soft_roce(options: argparse.Namespace) -> None:
    words = [HARNESS / "soft-roce", "/usr/bin/python3", "-B", __file__, "--prefix", options.prefix]
    words += ["--work", options.work, "--jobs", 1, "--patience", 20 * options.patience, *options.patterns]
    words += ["--soak"] * options.soak + ["--verbose"] * options.verbose
    shown = f"{os.environ.get('SHOW', '')} {options.prefix} {options.work}"
    os.execve(words[0], [str(word) for word in words], os.environ | {"SHOW": shown})


def results_of(
    chosen: list[cases.Case], options: argparse.Namespace, builder: Builder
) -> Iterator[tuple[str, str]]:
    """Programs keep the cores busy, but scripts mostly wait; so one more of those runs beside the rest."""
    unclaimed = {id(case): case for case in chosen}

    def run_once(case: cases.Case) -> Optional[tuple[str, str]]:
        return run_case(case, options, builder) if unclaimed.pop(id(case), None) else None

    pool, spare = ThreadPoolExecutor(options.jobs), ThreadPoolExecutor(1)
    scripts = [case for case in chosen if case.function and options.jobs > 1 and not options.soak]
    try:
        futures = [pool.submit(run_once, case) for case in chosen]
        futures += [spare.submit(run_once, case) for case in reversed(scripts)]
        yield from filter(None, (future.result() for future in as_completed(futures)))
    finally:
        unclaimed.clear()
        pool.shutdown()
        spare.shutdown()


def is_included(case: cases.Case, options: argparse.Namespace) -> bool:
    if case.repeat:
        return bool(options.soak or options.patterns)
    return bool(case.soak == options.soak)


def main() -> None:
    options = parse_arguments()
    wanted = re.compile("|".join(options.patterns))
    chosen = [case for case in cases.discover() if is_included(case, options) and wanted.search(case.name)]
    if not chosen:
        sys.exit(f"no test matches {wanted.pattern!r}")
    if options.list:
        print("\n".join(case.name for case in chosen))
        return
    builder, totals = Builder(options.prefix, options.work, options.flags), Counter[str]()
    if options.compile or options.soft_roce:
        compile_all(chosen, builder)
    if options.compile:
        return
    if options.soft_roce:
        move_to_soft_roce(options)
    for verdict, report in results_of(chosen, options, builder):
        totals[verdict] += 1
        print(report, flush=True)
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    sys.exit(1 if totals["failed"] else 0)


if __name__ == "__main__":
    main()
