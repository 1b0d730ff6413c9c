"""Programs built by the release af31c27 run on this library; test/release/rebuild made them."""

import platform
from pathlib import Path

from jobs import environment_of
from tool import PREFIX, ROOT, require, run, skip


def unpack() -> None:
    require(PREFIX / "bin/mpifort")
    archive = ROOT / f"test/release/{platform.machine()}.tar.xz"
    if not archive.exists():
        skip(f"test/release/rebuild has not been run on {platform.machine()}")
    run("tar", "-xf", archive)


def test_its_programs_run() -> None:
    unpack()
    programs = sorted(Path("programs").iterdir())
    assert len(programs) > 10
    for program in programs:
        for name in ("sm", "pt2pt-tcp"):
            env = environment_of(name) | {"TEST_CONFIG": name, "LD_DEBUG": "libs"}
            result = run("mpirun", "-n", 2, program, env=env, quiet=True)
            assert f"calling init: {PREFIX}/lib/libmpi.so.40" in result.stderr


def test_its_symbols_remain_and_its_objects_keep_their_sizes() -> None:
    unpack()
    old = {tuple(line.split()) for line in Path("symbols").read_text().splitlines()}
    new = set()
    for library in {row[0] for row in old}:
        listing = run("nm", "-D", "--defined-only", "--portability", PREFIX / "lib" / library, quiet=True)
        for name, kind, *place in map(str.split, listing.stdout.splitlines()):
            new.add((library, name, place[1] if kind in "BDRV" else "code"))
    assert not old - new, sorted(old - new)[:20]
