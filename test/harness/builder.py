"""Compiles test programs with the installed wrappers, each once and only if it is out of date."""

import shlex
import subprocess
import threading
from collections import defaultdict
from pathlib import Path

from cases import ROOT
from configurations import Word


class BuildError(Exception):
    pass


class Builder:
    def __init__(self, prefix: Path, work: Path, flags: str) -> None:
        self.prefix, self.work, self.flags = prefix, work, shlex.split(flags)
        self.locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)
        self.errors: dict[Path, str] = {}

    def command(self, source: Path, program: Path) -> tuple[list[Word], list[Path]]:
        """Returns the command, and what the program depends on besides its includes."""
        common: list[Word] = ["-O1", "-g", *self.flags, source, "-o", program]
        if source.suffix != ".c":
            library = self.prefix / "lib/libmpi_mpifh.so"
            return [self.prefix / "bin/mpifort", *common, "-fcray-pointer", "-J", program.parent], [library]
        includes = [f"-I{folder}" for folder in (ROOT, ROOT / "test", ROOT / "test/harness")]
        command: list[Word] = [
            self.prefix / ("bin/mpicc_abi" if program.suffix == ".abi" else "bin/mpicc"),
            "-D_GNU_SOURCE",
            "-MMD",
            "-MF",
            f"{program}.d",
            *includes,
            *common,
        ]
        if source.parent.name != "unit":
            return [*command, "-lm", "-ldl"], []
        archive = self.prefix / "lib/libmpi.a"
        # The wrapper's own -lmpi comes last, and must not bring in a second copy.
        libraries: list[Word] = [
            archive,
            "-levent_pthreads",
            "-levent_core",
            "-lm",
            "-ldl",
            "-Wl,--as-needed",
        ]
        # The work folder lies in the build folder, which has the generated headers.
        return [*command, f"-I{self.work.parent}", "-DOMPI_PARAM_CHECK=1", "-DTEST_INTERNALS", *libraries], [
            archive
        ]

    @staticmethod
    def is_current(program: Path, inputs: list[Path]) -> bool:
        includes = program.with_name(f"{program.name}.d")
        if includes.exists():
            inputs = [*inputs, *map(Path, shlex.split(includes.read_text().replace("\\\n", " "))[1:])]
        try:
            return all((ROOT / path).stat().st_mtime < program.stat().st_mtime for path in inputs)
        except FileNotFoundError:
            return False

    def build_strict_fabric(self) -> Path:
        """Returns the folder for FI_PROVIDER_PATH, which stays empty on a machine without libfabric."""
        library, sources = self.work / "strict_fabric/libstrict-fi.so", ROOT / "test/harness/strict_fabric"
        with self.locks[library]:
            if not self.is_current(library, list(sources.iterdir())):
                library.parent.mkdir(parents=True, exist_ok=True)
                flags = subprocess.getoutput("pkg-config --silence-errors --cflags --libs libfabric").split()
                command: list[Word] = ["cc", "-O1", "-g", "-shared", "-fPIC", *sources.glob("*.c"), *flags]
                if flags:
                    subprocess.run([*command, "-o", library], check=True)
        return library.parent

    def build(self, source: Path, standard_abi: bool = False) -> Path:
        program = self.work / source.parent.name / (source.stem + ".abi" * standard_abi)
        with self.locks[program]:
            command, inputs = self.command(source, program)
            if program not in self.errors and not self.is_current(program, [source, *inputs]):
                program.parent.mkdir(parents=True, exist_ok=True)
                result = subprocess.run(command, capture_output=True, text=True, check=False)
                if result.returncode:
                    self.errors[program] = result.stderr
        if program in self.errors:
            raise BuildError(self.errors[program])
        return program
