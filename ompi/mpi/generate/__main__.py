"""Writes everything that follows mechanically from the API tables: generate SOURCE_ROOT BUILD_ROOT."""

import sys
from pathlib import Path

import abi_bindings
import abi_constants
import c_bindings
import fortran_constants
import fortran_descriptors
import fortran_interfaces
import fortran_shims
import fortran_sizeof
import table


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def fortran_files(source: Path, calls: list[table.Call]) -> dict[str, str]:
    constants = fortran_constants.read(source)
    integers = fortran_constants.integer_parameters(constants.integers)
    extensions = fortran_constants.integer_parameters(fortran_constants.extensions(source))
    by_hand = source / "ompi/mpi/fortran"
    common = integers + (by_hand / "common.inc").read_text()
    classic = fortran_constants.integer_handles(constants) + (by_hand / "classic.inc").read_text()
    parts = {
        "shims.gen.h": fortran_shims.generated(calls),
        "descriptors.gen.h": fortran_descriptors.for_module(calls),
        "c_descriptors.gen.h": fortran_descriptors.for_bind_c(calls),
        "by_hand.gen.h": fortran_shims.by_hand_exports(calls),
        "constants.gen.inc": common + extensions,
        "types.gen.inc": fortran_constants.handle_types(),
        "old_types.gen.inc": fortran_constants.handle_types(fortran_constants.handle_variables(constants)),
        "mpi.gen.inc": classic + fortran_interfaces.for_mpi(calls),
        "mpi_f08.gen.inc": fortran_constants.typed_handles(constants) + fortran_interfaces.for_mpi_f08(calls),
    }
    files = {f"ompi/mpi/fortran/{name}": text for name, text in parts.items()}
    header = (by_hand / "mpif-only.inc").read_text() + common + classic + fortran_sizeof.for_mpif()
    return files | {"include/mpif.h": header, "include/mpif-ext.h": extensions}


def in_open_mpi(calls: list[table.Call]) -> list[table.Call]:
    return [call for call in calls if "standard_only" not in call.flags]


def named(prefix: str, calls: list[table.Call]) -> list[table.Call]:
    return [call for call in calls if call.prefix == prefix]


def topic_file(calls: list[table.Call]) -> str:
    return c_bindings.topic_file(
        "\n".join(map(c_bindings.entry_point, in_open_mpi(calls))),
        "\n".join(map(abi_bindings.entry_point, abi_bindings.calls_of(calls))),
    )


def main(source: Path, build: Path) -> None:
    topics = {path.stem: table.read(path) for path in sorted(source.glob("ompi/mpi/api/*.api"))}
    files = {f"ompi/mpi/c/{name}.gen.h": topic_file(topic) for name, topic in topics.items()}
    every_call = [call for topic in topics.values() for call in topic]
    calls, interfaces = in_open_mpi(every_call), abi_constants.read(source)
    files["include/mpi-calls.h"] = c_bindings.NOTICE + c_bindings.prototypes(named("MPI_", calls))
    files["include/mpi-ext-calls.h"] = c_bindings.NOTICE + c_bindings.prototypes(named("MPIX_", calls))
    files["include/mpi_abi.h"] = abi_constants.public_header(
        interfaces, named("MPI_", abi_bindings.calls_of(every_call))
    )
    files["ompi/mpi/abi/abi.gen.h"] = abi_constants.conversions(interfaces)
    files["ompi/mpi/abi/objects.gen.h"] = abi_constants.objects(interfaces)
    for name, text in (files | fortran_files(source, calls)).items():
        write_if_changed(build / name, text)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), Path(sys.argv[2]))
    except table.TableError as error:
        sys.exit(str(error))
