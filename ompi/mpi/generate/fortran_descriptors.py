"""The shims that mpi_f08 calls with buffers; ompi/mpi/fortran/descriptors.c has what they use."""

from __future__ import annotations

import c_checks
import fortran_calls
import fortran_shims
from c_bindings import NOTICE, function
from table import Call, Parameter


def count_and_type(call: Call, p: Parameter) -> list[Parameter]:
    """The two parameters that describe this buffer and nothing else, if there are such."""
    following = call.parameters[call.parameters.index(p) + 1 :][:2]
    shares_them = "collective" in call.flags or call.name.startswith("Reduce_local")
    described = [other.kind_name for other in following] == ["count", "type"]
    return following if described and not shares_them else []


def closing_gaps(call: Call, p: Parameter) -> str | None:
    """What to do with a section that has gaps; None where only its address matters."""
    names = [other.name for other in call.parameters]
    if count_and_type(call, p):
        return f"by_datatype(&c_{p.name}, {p.name})"
    if "size" in names:
        return f"without_gaps({p.name}, *size, MPI_BYTE)"
    if "target_rank" in names:
        return f"without_gaps({p.name}, 1, PMPI_Type_f2c(*datatype))"
    if any(other.kind_name == "type" for other in call.parameters):
        return f"by_copy(&c_{p.name}, {p.name}, {'false' if p.is_input else 'true'})"
    return None


def raising(call: Call) -> str:
    owner = c_checks.owner(call)
    objects = [
        f"{fortran_shims.converter(owner, 'f2c')}(*{owner.name})"
        if owner and owner.kind_name == kind
        else "NULL"
        for kind in ("comm", "win", "file")
    ]
    return f'ompi_fortran_raise("{call.full_name}", {", ".join(objects)}, rc)'


def convert(call: Call, p: Parameter) -> fortran_shims.Conversion:
    if p.kind_name == "string":
        before = f"char *c_{p.name} = ompi_f_string_in({p.name}->base_addr, {p.name}->elem_len, false);"
        return fortran_shims.Conversion(f"c_{p.name}", [before], after=[f"free(c_{p.name});"])
    if p.kind.is_handle and p.is_array:
        return fortran_shims.convert_handles(p, sendbuf="c_sendbuf.base")
    return fortran_shims.convert(call, p, f08=True)


def shim(call: Call, name: str) -> str:
    buffers = [p for p in call.parameters if p.kind_name == "buffer"]
    steps = {p.name: convert(call, p) for p in call.parameters}
    lines = ["int rc = MPI_SUCCESS;"]
    for p in buffers:
        fields = [f".base = ompi_f_buffer({p.name}->base_addr)"]
        steps[p.name].argument = f"c_{p.name}.base"
        for field, other in zip(("count", "type"), count_and_type(call, p)):
            fields.append(f".{field} = {steps[other.name].argument}")
            steps[other.name].argument = f"c_{p.name}.{field}"
        lines.append(f"struct buffer c_{p.name} = {{{', '.join(fields)}}};")
        if closing := closing_gaps(call, p):
            lines.append(f"if (has_gaps({p.name})) rc = rc ?: {closing};")
        has_request = "collective" in call.flags and "blocking" not in call.flags
        steps[p.name].after.append(f"finish(&c_{p.name}, {'c_request' if has_request else 'NULL'});")
    lines += [line for step in steps.values() for line in step.before]
    invocation = f"P{call.full_name}({', '.join(step.argument for step in steps.values())})"
    if call.name.startswith("Win_create"):
        # The other ranks wait for this one, and a null base fails them all.
        lines += [
            f"if (rc) c_base.base = NULL, {raising(call)};",
            f"int taken = {invocation};",
            "rc = rc ?: taken;",
        ]
    else:
        lines.append(f"rc = rc ? {raising(call)} : {invocation};")
    lines += [f"if (rc == MPI_SUCCESS) {line}" for step in steps.values() for line in step.on_success]
    lines += [line for step in steps.values() for line in step.after]
    declared = [
        f"const CFI_cdesc_t *{p.name}"
        if p in buffers or p.kind_name == "string"
        else fortran_shims.declaration(call, p)
        for p in call.parameters
    ]
    return function(
        f"static void {name}({', '.join(declared)}, MPI_Fint *ierror)", [*lines, "ompi_f_return(ierror, rc);"]
    )


def generated(calls: list[Call]) -> str:
    text = NOTICE
    for call in filter(fortran_calls.takes_descriptors, calls):
        target = f"shim_{call.name.lower()}"
        text += shim(call, target) + fortran_shims.exports(target, [f"{call.full_name}_f08ts"])
    return text
