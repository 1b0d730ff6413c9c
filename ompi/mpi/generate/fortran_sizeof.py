"""MPI_Sizeof, which has no table entry: a generic over one routine for each type and array rank."""

from __future__ import annotations

BYTES = {"character": 1, "logical": 4, "int8": 1, "int16": 2, "int32": 4, "int64": 8}
BYTES |= {"real32": 4, "real64": 8, "real128": 16, "complex32": 8, "complex64": 16, "complex128": 32}


def routine(prefix: str, name: str, rank: int) -> str:
    """Open MPI's name, which is part of the binary interface."""
    return f"{prefix}Sizeof_{name}_{f'r{rank}' if rank else 'scalar'}"


def specific(prefix: str, name: str, rank: int | None, f08: bool = False) -> list[str]:
    """With no rank, it takes an array of any."""
    family = name.rstrip("0123456789").replace("int", "integer")
    kind = {"character": "len=*", "complex": BYTES[name] // 2}.get(family, BYTES[name])
    shape = "(..)" if rank is None else f"({'1,' * (rank - 1)}*)" if rank else ""
    return [
        f"subroutine {routine(prefix, name, 1 if rank is None else rank)}(x, size, ierror)",
        f"{family}({kind}), intent(in) :: x{shape}",
        "integer, intent(out) :: size",
        f"integer{', optional' if f08 else ''}, intent(out) :: ierror",
        "end subroutine",
    ]


def generic(prefix: str, specifics: list[list[str]]) -> str:
    """Valid in fixed and in free source form."""
    lines = [f"interface {prefix}Sizeof", *(line for each in specifics for line in each), "end interface"]
    return "".join(f"      {line}\n" for line in lines)


def for_module(prefix: str, f08: bool) -> str:
    return generic(prefix, [specific(prefix, name, None, f08) for name in BYTES])


def for_mpif() -> str:
    """The user's compiler may be held to Fortran 95, which has seven ranks and no way to take them all."""
    return "".join(
        generic(prefix, [specific(prefix, name, rank) for name in BYTES for rank in range(8)])
        for prefix in ("MPI_", "PMPI_")
    )
