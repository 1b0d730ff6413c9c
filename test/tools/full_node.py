"""What collectives cost on a node of many cores, counted in bytes and cache lines."""

from pathlib import Path

from tool import PREFIX, ROOT, build, run


def build_with_internals(name: str, *wrapped: str) -> Path:
    flags = [f"-I{ROOT}", f"-I{ROOT}/test/harness", "-D_GNU_SOURCE", "-O1"]
    flags += [f"-Wl,--wrap={function}" for function in wrapped]
    libraries = [PREFIX / "lib/libmpi.a", "-levent_pthreads", "-levent_core", "-lm", "-Wl,--as-needed"]
    return build(name, *flags, *libraries)


def build_byte_counter() -> Path:
    starts = ("ompi_send_start", "ompi_receive_start", "ompi_receive_start_combining")
    return build_with_internals("reduce_scatter_bytes.c", *starts)


def test_reduce_scatter_moves_at_most_twice_the_vector() -> None:
    program = build_byte_counter()
    run("mpirun", "-n", 8, program, "every-count")
    run("mpirun", "-n", 32, program)
    run("mpirun", "-n", 128, program)


def soak_reduce_scatter_on_every_count_of_ranks() -> None:
    run("mpirun", "-n", 70, build_byte_counter(), "every-count", timeout=600)
