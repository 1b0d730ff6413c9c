"""Fails when an include or a symbol points up the layers of docs/architecture.md, or across to another
component, and when anything beneath the bindings knows a binary interface.

usage: layers.py SOURCE_FOLDER BUILD_FOLDER
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Optional

LAYERS = (
    "ompi/mpi/",
    "ompi/tools/",
    "ompi/runtime/",
    "ompi/checker/",
    "ompi/profiler/",
    "ompi/file/",
    "ompi/win/",
    "ompi/mca/osc/",
    "ompi/",
    "opal/",
)
PUBLIC_HEADER = re.compile(r"(include/)?mpi([-_]\w+)?\.h")
INTERFACE_NAME = re.compile(r"\b(OMPI_STANDARD_ABI|MPI_ABI\w*|ABI_[A-Z]\w+|abi_\w+_(in|out))\b")
COMPONENT = re.compile(r"ompi/mca/osc/(?!base/)(\w+)/")
COMPONENT_LIST = "ompi/mca/osc/framework.c"
# The predefined handles are declared in ompi/base/objects.h, but their storage is part of a binary interface.
PREDEFINED_OBJECTS = "ompi/mpi/abi/objects.c"


def depth(path: str) -> int:
    return next((i for i, layer in enumerate(LAYERS) if path.startswith(layer)), len(LAYERS))


def dependency_fault(user: str, used: str) -> Optional[str]:
    if depth(used) < depth(user):
        return f"{LAYERS[depth(used)]} lies above {LAYERS[depth(user)]}"
    ours, theirs = COMPONENT.match(user), COMPONENT.match(used)
    if theirs and user != COMPONENT_LIST and not (ours and ours[1] == theirs[1]):
        return f"only {COMPONENT_LIST} names a component; the rest go through the base's tables"
    if used == COMPONENT_LIST and depth(user) == depth(used):
        return "the list of components lies above the base and the components"
    return None


def include_fault(source: str, included: str) -> Optional[str]:
    if PUBLIC_HEADER.fullmatch(included) and not source.startswith(("ompi/mpi/", "ompi/tools/")):
        return "only the bindings know a binary interface; the library's own types are in ompi/base/objects.h"
    if ".." in included or included.startswith("test/"):
        return "includes are spelled from the top, and the library has none from the tests"
    return dependency_fault(source, included)


def source_faults(root: Path) -> Iterator[str]:
    for path in sorted([*root.glob("ompi/**/*.[ch]"), *root.glob("opal/**/*.[ch]")]):
        source = path.relative_to(root).as_posix()
        if not source.startswith("ompi/mpi/") and (name := INTERFACE_NAME.search(path.read_text())):
            yield f"{source} uses {name[0]}: only the bindings know a binary interface"
        for included in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.MULTILINE):
            if reason := include_fault(source, included):
                yield f"{source} includes {included}: {reason}"


def library_objects(root: Path, build: Path) -> dict[str, str]:
    """The source of each object. Automake may put a target's name before the source's, and an object
    whose source is gone is left over from an earlier build."""
    sources = {}
    for path in [*build.glob("ompi/**/.libs/*.o"), *build.glob("opal/**/.libs/*.o")]:
        source = path.parent.parent.relative_to(build) / f"{path.stem.rpartition('-')[2]}.c"
        if (root / source).exists():
            sources[str(path)] = source.as_posix()
    return sources


def symbol_faults(root: Path, build: Path) -> Iterator[str]:
    sources = library_objects(root, build)
    if not sources:
        yield f"{build} holds no objects of the library; build it first"
        return
    listing = subprocess.check_output(["nm", "-A", "-P", "-g", *sources], text=True)
    uses: set[tuple[str, str]] = set()
    definers: dict[str, set[str]] = {}
    for line in listing.splitlines():
        path, _, entry = line.rpartition(": ")
        symbol, kind = entry.split()[:2]
        if kind in "Uwv":
            uses.add((sources[path], symbol))
        elif sources[path] != PREDEFINED_OBJECTS or kind == "T":
            definers.setdefault(symbol, set()).add(sources[path])
    for user, symbol in sorted(uses):
        reasons = {definer: dependency_fault(user, definer) for definer in definers.get(symbol, ())}
        if reasons and all(reasons.values()):
            definer = min(reasons)
            yield f"{user} uses {symbol}, which {definer} defines: {reasons[definer]}"


if __name__ == "__main__":
    top, built = map(Path, sys.argv[1:])
    sys.exit("\n".join([*source_faults(top), *symbol_faults(top, built)]) or 0)
