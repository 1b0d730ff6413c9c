"""What Python tests use. As a program, runs one in the current folder: tool.py PREFIX FILE FUNCTION."""

import os
import runpy
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, Optional

from configurations import Variables, Word

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(sys.argv[1])
PROGRAMS = ROOT / "test/tools/programs"
Result = subprocess.CompletedProcess[str]
# Under the two-hosts script, these start commands on its hosts.
WEST = ["nsenter", "--net=/run/netns/west", "--uts=/run/west-name"]
RSH = "/run/rsh"
HYDRA = ["mpiexec.hydra", "-launcher", "rsh", "-launcher-exec", RSH]


def skip(reason: str) -> NoReturn:
    print(f"SKIP: {reason}")
    sys.exit(77)


def require(*commands: Word) -> None:
    for command in commands:
        if not shutil.which(command):
            skip(f"{command} is not installed")


def require_pmix() -> None:
    if not (PREFIX / "lib/oriel/pmix.so").exists():
        skip("Oriel was built without PMIx")


def run(
    *command: object,
    status: Optional[int] = 0,
    env: Optional[Variables] = None,
    timeout: float = 60,
    quiet: bool = False,
    **options: Any,
) -> Result:
    """Runs a command and checks its exit status, unless that is None. Oriel's tools come first on PATH."""
    words = [str(word) for word in command]
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    print("$", *words)
    result = subprocess.run(
        words, env=environment, capture_output=True, text=True, timeout=timeout, check=False, **options
    )
    if not quiet or result.returncode:
        print(result.stdout[-2000:] + result.stderr[-2000:], end="")
    assert status is None or result.returncode == status, f"exit status {result.returncode}, not {status}"
    return result


def refused(*command: object, saying: str, **options: Any) -> Result:
    result = run(*command, status=None, **options)
    assert 0 < result.returncode < 128, f"exit status {result.returncode}"
    assert saying in result.stderr, f"expected {saying!r}"
    return result


def build(name: Word, *flags: object, compiler: Word = "mpicc") -> Path:
    """Compiles one of test/tools/programs, or any other source, into the current folder."""
    source = PROGRAMS / name
    run(compiler, source, "-o", source.stem, *flags)
    return Path(source.stem).resolve()


def compile_text(name: str, text: str, *flags: object, compiler: str = "cc") -> Path:
    Path(name).write_text(text)
    return build(Path(name).resolve(), *flags, compiler=compiler)


def build_folder() -> Path:
    return next(folder for folder in PREFIX.resolve().parents if (folder / "config.status").exists())


def build_with_internals(name: str, *wrapped: str) -> Path:
    """Links with the static library, whose `wrapped` functions the program may stand in for."""
    flags = [f"-I{ROOT}", f"-I{ROOT}/test/harness", "-D_GNU_SOURCE", "-O1"]
    # The prefix lies in the build folder, which has the generated headers.
    generated = build_folder()
    flags += [f"-I{generated}", "-DOMPI_PARAM_CHECK=1", "-DTEST_INTERNALS"]
    flags += [f"-Wl,--wrap={function}" for function in wrapped]
    libraries = [
        PREFIX / "lib/libmpi.a",
        "-levent_pthreads",
        "-levent_core",
        "-lm",
        "-ldl",
        "-Wl,--as-needed",
    ]
    return build(name, *flags, *libraries)


def from_conda_forge(name: str, *packages: str) -> Path:
    require("micromamba")
    folder = PREFIX.parent / name
    if not folder.exists():
        run("micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *packages, timeout=1200)
    return folder


def require_from_conda_forge(command: str, package: str) -> None:
    """Installs it if it is missing. Its folder comes last on PATH, so it hides nothing."""
    if not shutil.which(command):
        os.environ["PATH"] += f":{from_conda_forge(f'conda-{package}', package) / 'bin'}"


def place(mark: str, source: str) -> str:
    """Where a comment marks one of test/tools/programs."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith((f"// {mark}", f"# {mark}"))]
    return f"{source}:{number}"


def start_again_under(*wrapper: object) -> None:
    """Replaces this test by the same one under a wrapper. In that one, it returns."""
    if not os.environ.get("TEST_IS_WRAPPED"):
        words = [str(word) for word in (*wrapper, sys.executable, "-B", "-u", __file__, *sys.argv[1:])]
        os.execvpe(words[0], words, os.environ | {"TEST_IS_WRAPPED": "1"})


def move_to_two_hosts() -> None:
    start_again_under(ROOT / "test/harness/two-hosts")


def move_to_engine(engine: str) -> list[str]:
    """Moves to two hosts, and returns the options with which mpirun reaches them through that engine."""
    require(engine)
    move_to_two_hosts()
    return ["--mca", "plm_engine", engine, "--mca", "plm_rsh_agent", os.environ["RSH"]]


def move_to_slurm(*allocation: object) -> None:
    """From here on the test runs on east, in an allocation that salloc makes with these options."""
    start_again_under(ROOT / "test/harness/two-hosts", "--slurm", "salloc", "--quiet", *allocation)


def move_to_private_machine() -> None:
    """From here on the test has its own processes, ports and mounts, and a /dev/shm of 64 MB."""
    require("unshare", "ip")
    unshare = ["unshare", "--net", "--ipc", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.getuid():
        unshare.append("--map-root-user")
    if run(*unshare, "true", status=None).returncode:
        skip("this user may not make namespaces")
    # The shell is process 1, and reaps orphans.
    start_again_under(*unshare, "sh", "-c", '"$@"; exit', "sh")
    run("ip", "link", "set", "lo", "up")
    run("mount", "-t", "tmpfs", "-o", "size=64m", "none", "/dev/shm")


def sorted_lines(result: Result) -> list[str]:
    return sorted(result.stdout.splitlines())


def census(result: Result, key: str) -> list[str]:
    """One field of what programs/census.c printed, by rank."""
    rows = [dict(word.split("=") for word in line.split()) for line in result.stdout.splitlines()]
    rows.sort(key=lambda row: int(row["rank"]))
    assert [row["rank"] for row in rows] == [str(rank) for rank in range(len(rows))]
    return [row[key] for row in rows]


def wait_until(condition: Callable[[], object], seconds: float = 10) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


if __name__ == "__main__":
    os.environ["PATH"] = f"{PREFIX / 'bin'}:{os.environ['PATH']}:/usr/sbin:/sbin"
    runpy.run_path(sys.argv[2])[sys.argv[3]]()
