"""The layer check of ./dev lint catches what it is there for."""

import sys
from pathlib import Path

from tool import ROOT, run


def test_includes_may_only_point_down() -> None:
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
    ]:
        path = Path(source)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#include "{included}"\n')
        run(sys.executable, ROOT / "test/lint/layers.py", ".", status=status)
        path.unlink()
