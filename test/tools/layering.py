"""The layer check of ./dev lint catches what it is there for."""

import sys
from pathlib import Path

from tool import ROOT, run


def compile_as_libtool_does(source: str, text: str) -> list[Path]:
    path = Path(source)
    built = Path("build") / path.parent / ".libs" / f"libmpi_la-{path.stem}.o"
    for each in path, built:
        each.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    run("cc", "-c", path, "-o", built)
    return [path, built]


def check_layers(status: int) -> str:
    return run(sys.executable, ROOT / "test/lint/layers.py", ".", "build", status=status).stderr


def test_symbols_may_only_point_down() -> None:
    assert "build it first" in check_layers(1)
    osc = "ompi/mca/osc"
    for user, definer, status in [
        ("ompi/win/a.c", "opal/base/b.c", 0),
        (f"{osc}/sm/a.c", f"{osc}/base/b.c", 0),
        (f"{osc}/framework.c", f"{osc}/sm/b.c", 0),
        ("opal/base/a.c", "ompi/info/b.c", 1),
        (f"{osc}/base/a.c", f"{osc}/sm/b.c", 1),
        (f"{osc}/base/a.c", f"{osc}/framework.c", 1),
        (f"{osc}/base/a.c", "ompi/checker/b.c", 1),
        (f"{osc}/sm/a.c", f"{osc}/pt2pt/b.c", 1),
    ]:
        files = compile_as_libtool_does(user, "int used(void); int user(void) { return used(); }\n")
        files += compile_as_libtool_does(definer, "int used(void) { return 0; }\n")
        assert (f"{user} uses used, which {definer} defines" in check_layers(status)) == bool(status)
        for path in files:
            path.unlink()


def test_includes_may_only_point_down() -> None:
    compile_as_libtool_does("opal/base/sound.c", "int sound;\n")
    for source, included, status in [
        ("ompi/win/a.c", "opal/base/b.h", 0),
        ("ompi/mca/osc/sm/a.c", "ompi/mca/osc/base/b.h", 0),
        ("opal/base/a.c", "ompi/info/b.h", 1),
        ("opal/base/a.c", "mpi.h", 1),
        ("ompi/win/a.c", "mpi.h", 1),
        ("ompi/win/a.c", "mpi_abi.h", 1),
        ("ompi/win/a.c", "ABI_PROC_NULL.h", 1),
        ("ompi/mpi/a.c", "mpi-calls.h", 0),
        ("ompi/info/a.c", "ompi/win/b.h", 1),
        ("ompi/mca/osc/sm/a.c", "ompi/mca/osc/pt2pt/b.h", 1),
        ("ompi/mca/osc/base/a.c", "ompi/mca/osc/sm/b.h", 1),
    ]:
        path = Path(source)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#include "{included}"\n')
        check_layers(status)
        path.unlink()
