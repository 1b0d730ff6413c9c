"""Fails when an include points up the layers of docs/architecture.md, or across to another component,
and when anything beneath the bindings knows a binary interface."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Optional

LAYERS = (
    "ompi/mpi/",
    "ompi/tools/",
    "ompi/runtime/",
    "ompi/file/",
    "ompi/win/",
    "ompi/mca/osc/",
    "ompi/",
    "opal/",
)
PUBLIC_HEADER = re.compile(r"(include/)?mpi([-_]\w+)?\.h")
INTERFACE_NAME = re.compile(r"\b(OMPI_STANDARD_ABI|MPI_ABI\w*|ABI_[A-Z]\w+|abi_\w+_(in|out))\b")
COMPONENT = re.compile(r"ompi/mca/osc/(?!base/)(\w+)/")


def depth(path: str) -> int:
    return next((i for i, layer in enumerate(LAYERS) if path.startswith(layer)), len(LAYERS))


def fault(source: str, included: str) -> Optional[str]:
    if PUBLIC_HEADER.fullmatch(included) and not source.startswith(("ompi/mpi/", "ompi/tools/")):
        return "only the bindings know a binary interface; the library's own types are in ompi/base/objects.h"
    if ".." in included or included.startswith("test/"):
        return "includes are spelled from the top, and the library has none from the tests"
    if depth(included) < depth(source):
        return f"{LAYERS[depth(included)]} lies above {LAYERS[depth(source)]}"
    ours, theirs = COMPONENT.match(source), COMPONENT.match(included)
    if ours and theirs and ours[1] != theirs[1]:
        return "components do not include each other"
    return None


def faults(root: Path) -> Iterator[str]:
    for path in sorted([*root.glob("ompi/**/*.[ch]"), *root.glob("opal/**/*.[ch]")]):
        source = path.relative_to(root).as_posix()
        if not source.startswith("ompi/mpi/") and (name := INTERFACE_NAME.search(path.read_text())):
            yield f"{source} uses {name[0]}: only the bindings know a binary interface"
        for included in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.MULTILINE):
            if reason := fault(source, included):
                yield f"{source} includes {included}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or 0)
