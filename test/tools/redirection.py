"""The modulefile and mpirun give programs Oriel's libraries, and leave everything else as it was."""

import os
import platform
import shutil
from pathlib import Path
from typing import Any

from tool import (
    PREFIX,
    Result,
    build,
    census,
    compile_text,
    from_conda_forge,
    move_to_slurm,
    require,
    run,
    skip,
)

OPEN_MPI_LIBRARIES = "/usr/lib/" + run("gcc", "-print-multiarch").stdout.strip()
RPATH = f"-Wl,--disable-new-dtags,-rpath,{OPEN_MPI_LIBRARIES}"
LOAD = 'eval "$(modulecmd sh load oriel)"'
SHOW_AUDITORS = """#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(void) { int on; MPI_Initialized(&on); return puts(getenv("LD_AUDIT") ?: "none") < 0; }
"""


def with_module(*command: object, **options: Any) -> Result:
    require("modulecmd")
    os.environ["MODULEPATH"] = str(PREFIX / "share/oriel/modulefiles")
    return run("sh", "-c", f'{LOAD} && exec "$@"', "sh", *command, **options)


def own_auditor() -> Path:
    text = "unsigned la_version(unsigned version) { return version; }\n"
    return compile_text("auditor.c", text, "-shared", "-fPIC", "-nostdlib")


def library_with_tls(size: int) -> Path:
    text = f"__thread char big[{size}];\nint get(void) {{ return *big; }}\n"
    return compile_text("big.c", text, "-shared", "-fPIC", "-nostdlib", "-ftls-model=initial-exec")


def test_the_module_beats_an_rpath_under_srun() -> None:
    require("mpicc.openmpi")
    move_to_slurm("-N", 2, "-n", 2)
    program = build("census.c", RPATH, compiler="mpicc.openmpi")
    for mpi in ("pmix", "pmi2"):
        result = with_module("srun", f"--mpi={mpi}", program)
        assert census(result, "library") == ["Oriel"] * 2 and census(result, "host") == ["east", "west"]


def test_unloading_undoes_it_and_the_users_own_settings_stay() -> None:
    own = {"LD_AUDIT": own_auditor(), "GLIBC_TUNABLES": "glibc.malloc.arena_max=2", "VALGRIND_OPTS": "-q -s"}
    loaded = dict(
        line.split("=", 1)
        for line in with_module("env", env=own, quiet=True).stdout.splitlines()
        if "=" in line
    )
    assert all(
        loaded[name].endswith(str(value)) and loaded[name] != str(value) for name, value in own.items()
    )
    show = "; ".join(f'echo "${{{name}-unset}}"' for name in own)
    for env in (own, {}):
        result = run("sh", "-c", f"{show}; {LOAD}; {LOAD.replace('load', 'unload')}; {show}", env=env)
        assert result.stdout.splitlines() == [str(env.get(name, "unset")) for name in own] * 2


def test_libraries_that_are_opened_by_path_or_without_a_version() -> None:
    require("mpicc.openmpi", "mpicc.mpich")
    opener = build("opener.c", RPATH, "-ldl", compiler="cc")
    Path("libmpi.so").symlink_to(f"{OPEN_MPI_LIBRARIES}/libmpi.so.40")
    for name in ("libmpi.so", "libmpi.so.40", "./libmpi.so", Path("libmpi.so").resolve()):
        assert with_module(opener, name).stdout.startswith("Oriel")
    assert run(opener, "./libmpi.so").stdout.startswith("Open MPI")
    assert with_module(shutil.copy(opener, "./ompi_info"), "./libmpi.so").stdout.startswith("Open MPI")
    assert with_module(opener, "/absent/libmpi.so.40").stdout == "none\n"
    Path("libmpi.so").unlink()
    Path("libmpi.so").symlink_to(f"{OPEN_MPI_LIBRARIES}/libmpich.so")
    assert with_module(opener, "./libmpi.so").stdout.startswith("MPICH")


def test_other_programs_of_the_shell_are_unharmed() -> None:
    smallest_stack = compile_text(
        "stack.c",
        "#include <limits.h>\n#include <pthread.h>\nstatic void *work(void *x) { return x; }\n"
        "int main(void) { pthread_t t; pthread_attr_t a; pthread_attr_init(&a);\n"
        "pthread_attr_setstacksize(&a, PTHREAD_STACK_MIN); return pthread_create(&t, &a, work, 0); }\n",
        "-pthread",
    )
    assert not with_module(smallest_stack).stderr
    library = library_with_tls(1 << 16)
    needs_room = compile_text(
        "user.c", "int get(void);\nint main(int n, char **v) { return get() + n; }\n", library
    )
    for before in ([], ["env", "GLIBC_TUNABLES=glibc.malloc.arena_max=2"], ["env", "-u", "GLIBC_TUNABLES"]):
        assert not with_module(*before, needs_room, "a", "b", status=3).stderr
    assert not with_module(compile_text("asan.c", "int main(void) {}\n", "-fsanitize=address")).stderr
    require("mpiexec.hydra", "mpicc.mpich", "orterun")
    result = with_module("mpiexec.hydra", "-n", 2, build("census.c", compiler="mpicc.mpich"))
    assert census(result, "library") == ["MPICH"] * 2
    result = with_module("orterun", "--allow-run-as-root", "--oversubscribe", "-n", 2, build("census.c"))
    assert census(result, "library") == ["Oriel"] * 2 and not result.stderr


def soak_valgrind_finds_nothing_in_the_redirector() -> None:
    require("valgrind")
    assert not with_module("valgrind", "-q", "--error-exitcode=9", "true").stderr


def test_mpirun_leaves_the_redirector_out_where_it_is_not_needed() -> None:
    require("mpicc.openmpi", "mpifort.openmpi", PREFIX / "bin/mpifort")

    def auditors(*words: object, **options: Any) -> list[str]:
        listed = run("mpirun", "-n", 1, *words, **options).stdout.split()[0]
        return [Path(name).name for name in listed.split(":")]

    linked, own = compile_text("linked.c", SHOW_AUDITORS, compiler="mpicc"), own_auditor()
    assert auditors(linked) == ["none"] and with_module("mpirun", "-n", 1, linked).stdout == "none\n"
    assert auditors(linked, env={"LD_AUDIT": own}) == ["auditor"]
    assert auditors("env", linked) == auditors(linked, ":", "-n", 1, "true") == ["redirect.so"]
    assert auditors("-x", f"LD_AUDIT={own}", "env", linked) == ["redirect.so", "auditor"]
    assert auditors("-x", f"LD_LIBRARY_PATH={OPEN_MPI_LIBRARIES}", linked) == ["redirect.so"]
    solver = compile_text(
        "solver.f90",
        "subroutine s\ncall MPI_Finalize(i)\nend\n",
        "-shared",
        "-fPIC",
        compiler="mpifort.openmpi",
    )
    # Only under an old glibc does mpirun look into the program's other libraries.
    version = 'const char *gnu_get_libc_version(void) { return "2.28"; }\n'
    old = {"LD_PRELOAD": compile_text("version.c", version, "-shared", "-fPIC")}
    for flags in (["-Wl,--no-as-needed", solver], ["-Wl,-u,dlopen", "-ldl"], ["-Wl,-u,system"]):
        assert auditors(compile_text("more.c", SHOW_AUDITORS, *flags, compiler="mpicc"), env=old) == [
            "redirect.so"
        ]
    more = compile_text("more.c", SHOW_AUDITORS, "-Wl,--no-as-needed", "-lhwloc", compiler="mpicc")
    assert auditors(more, env=old) == ["none"]


def test_julia_is_told_the_interface_first() -> None:
    """MPI.jl knows an interface only by how the version begins. Every Julia exports this function."""
    Path("julia.c").write_text("int jl_ver_major(void) { return 1; }\n")
    opener = build("opener.c", "julia.c", "-rdynamic", "-ldl", compiler="cc")
    assert run(opener, PREFIX / "lib/libmpi.so").stdout.startswith("Open MPI v4.1.4 interface of Oriel ")
    assert run(opener, PREFIX / "lib/libmpi_abi.so").stdout.startswith("Oriel ")


def soak_condas_mpi4py() -> None:
    python = from_conda_forge("conda-mpi4py", "mpi4py", "openmpi") / "bin/python"
    move_to_slurm("-N", 2, "-n", 2)
    script = "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1), MPI.Get_library_version()[:5])"
    run("ompi_info", "--which", python, status=2)
    with_module("ompi_info", "--which", python)
    assert with_module(python, "-c", script).stdout == "1 Oriel\n"
    for mpi in ("pmix", "pmi2"):
        assert with_module("srun", f"--mpi={mpi}", python, "-c", script).stdout == "2 Oriel\n" * 2


def soak_a_loader_with_no_room_to_give() -> None:
    """Before glibc 2.32 the room for thread-local variables is fixed, so the redirector steps aside."""
    if platform.machine() != "x86_64":
        skip("the old C library is for x86-64")
    (root,) = from_conda_forge("glibc-2.17", "sysroot_linux-64=2.17").glob("x86_64-conda-linux-gnu/sysroot")
    old = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64"]
    loader = [
        f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,{root}/lib64"
    ]
    env = {"LD_AUDIT": f"{PREFIX}/lib/oriel/redirect.so"}
    for size, auditors in ((1200, env["LD_AUDIT"]), (4000, "none")):
        library = library_with_tls(size)
        text = "int get(void), puts(const char *);\nchar *getenv(const char *);\n"
        text += 'int main(void) { puts(getenv("LD_AUDIT") ?: "none"); return get(); }\n'
        result = run(compile_text("user.c", text, library, *old, *loader), env=env)
        assert result.stdout == f"{auditors}\n" and ("starts without" in result.stderr) == (size == 4000)
