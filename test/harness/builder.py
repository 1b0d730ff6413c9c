"""Compiles test programs with the installed wrappers, each once and only if it is out of date."""

import shlex
import subprocess
import threading
from collections import defaultdict

from cases import ROOT


class BuildError(Exception):
    pass


class Builder:
    def __init__(self, prefix, work, flags):
        self.prefix, self.work, self.flags = prefix, work, shlex.split(flags)
        self.locks = defaultdict(threading.Lock)
        self.errors = {}

    def command(self, source, program):
        """Returns the command, and what the program depends on besides its includes."""
        common = ["-O1", "-g", *self.flags, source, "-o", program]
        if source.suffix != ".c":
            library = self.prefix / "lib/libmpi_mpifh.so"
            return [self.prefix / "bin/mpifort", *common, "-fcray-pointer", "-J", program.parent], [library]
        includes = [f"-I{folder}" for folder in (ROOT, ROOT / "test", ROOT / "test/harness")]
        command = [
            self.prefix / ("bin/mpicc_abi" if program.suffix == ".abi" else "bin/mpicc"),
            "-D_GNU_SOURCE",
            "-MMD",
            "-MF",
            f"{program}.d",
            *includes,
            *common,
        ]
        if source.parent.name != "unit":
            return [*command, "-lm"], []
        archive = self.prefix / "lib/libmpi.a"
        # The wrapper's own -lmpi comes last, and must not bring in a second copy.
        libraries = [archive, "-levent_pthreads", "-levent_core", "-lm", "-Wl,--as-needed"]
        # The work folder lies in the build folder, which has the generated headers.
        return [*command, f"-I{self.work.parent}", "-DOMPI_PARAM_CHECK=1", "-DTEST_INTERNALS", *libraries], [
            archive
        ]

    @staticmethod
    def is_current(program, inputs):
        includes = program.with_name(f"{program.name}.d")
        if includes.exists():
            inputs = inputs + shlex.split(includes.read_text().replace("\\\n", " "))[1:]
        try:
            return all((ROOT / path).stat().st_mtime < program.stat().st_mtime for path in inputs)
        except FileNotFoundError:
            return False

    def build(self, source, standard_abi=False):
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
