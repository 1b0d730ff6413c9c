"""Writes everything that follows mechanically from the API tables: generate SOURCE_ROOT BUILD_ROOT."""

import sys
from pathlib import Path

import c_bindings
import table


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def main(source: Path, build: Path) -> None:
    topics = {path.stem: table.read(path) for path in sorted(source.glob("ompi/mpi/api/*.api"))}
    calls = [call for topic in topics.values() for call in topic]
    files = {f"ompi/mpi/c/{name}.gen.h": c_bindings.entry_points(topic) for name, topic in topics.items()}
    files["include/mpi-calls.h"] = c_bindings.prototypes(calls)
    for name, text in files.items():
        write_if_changed(build / name, text)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), Path(sys.argv[2]))
    except table.TableError as error:
        sys.exit(str(error))
