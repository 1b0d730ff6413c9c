"""Installing Oriel: under other names, from a release, and as a Debian package."""

import os
import re
import shutil
from pathlib import Path

from tool import PREFIX, ROOT, build, build_folder, census, move_to_private_machine, require, run, skip

LONG = {"timeout": 3000, "quiet": True}


def clone() -> Path:
    if not (ROOT / ".git").exists():
        skip("this is not a git checkout")
    run("git", "clone", "--quiet", ROOT, "source")
    run("autoreconf", "--install", cwd="source", **LONG)
    return Path("source").resolve()


def install_and_run_the_demo(source: Path) -> None:
    prefix, staging = Path("prefix").resolve(), Path("staging").resolve()
    run("./configure", f"--prefix={prefix}", cwd=source, **LONG)
    run("make", "-j2", "install", f"DESTDIR={staging}", cwd=source, **LONG)
    assert not prefix.exists()
    shutil.copytree(f"{staging}{prefix}", prefix, symlinks=True)
    run("make", "uninstall", f"DESTDIR={staging}", cwd=source, **LONG)
    assert not [path for path in staging.rglob("*") if not path.is_dir()]
    shutil.copy(source / "examples/hash_table.c", ".")
    shutil.rmtree(source)
    run(prefix / "bin/mpicc", "hash_table.c")
    run(prefix / "bin/mpirun", "-n", 4, "./a.out")


def soak_from_a_clone() -> None:
    install_and_run_the_demo(clone())


def soak_from_a_tarball_that_passed_distcheck() -> None:
    source = clone()
    run("./configure", cwd=source, **LONG)
    run(
        "make", "-j2", "distcheck", "TESTFLAGS=examples/ tools/build_systems tools/binary", cwd=source, **LONG
    )
    (tarball,) = source.glob("oriel-*.tar.gz")
    run("tar", "xf", tarball)
    shutil.rmtree(source)
    install_and_run_the_demo(Path(tarball.name.removesuffix(".tar.gz")))


def files_under(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if not path.is_dir()]


def expect_two_hosts_to_work(mpirun: object, program: Path, *options: str) -> None:
    hosts = ["--mca", "plm_rsh_agent", "/run/rsh", "--host", "east,west", "-n", 2]
    result = run(ROOT / "test/harness/two-hosts", mpirun, *options, *hosts, program)
    assert census(result, "host") == ["east", "west"] and census(result, "library") == ["Oriel"] * 2


def expect_renamed_commands(prefix: Path, name: str) -> None:
    """`name` has {} in place of a command's plain name."""
    plain = [path.name for path in (PREFIX / "bin").iterdir()]
    command = {each: prefix / "bin" / name.format(each) for each in plain}
    assert sorted(files_under(prefix / "bin")) == sorted(command.values())
    assert all((prefix / f"share/man/man1/{path.name}.1").exists() for path in command.values())
    assert all(path.exists() for path in files_under(prefix)), "a link dangles"
    for wrapper in (each for each in plain if re.match("mpi(c|C|f)", each)):
        for part in ("--showme:command", "--showme:libs"):
            assert run(command[wrapper], part).stdout == run(wrapper, part).stdout
    program = build("census.c", compiler=command["mpicc"])
    assert str(prefix) in run("ldd", program).stdout
    assert census(run(command["mpiexec"], "-n", 2, program), "neighbours") == ["2", "2"]
    crash = run(
        command["mpirun"], "-n", 4, build("mishap.c", "-g", compiler=command["mpicc"]), "crash", status=None
    )
    assert re.search(r"\n +(at|by) mishap", crash.stderr), "the library did not find its backtrace program"


def test_commands_with_a_prefix_and_a_suffix() -> None:
    """The variable is the one that configure's options set."""
    staging = Path("staging").resolve()
    settings = ["-C", build_folder(), f"DESTDIR={staging}", "program_transform_name=s&^&my-&;s&$$&.oriel&"]
    run("make", "install", *settings, **LONG)
    (mpirun,) = staging.rglob("my-mpirun.oriel")
    expect_renamed_commands(mpirun.parents[1], "my-{}.oriel")
    run("make", "uninstall", *settings, **LONG)
    assert not files_under(staging)


def soak_a_suffix_and_lib64_without_libdw() -> None:
    require("orterun")
    source, prefix, staging = clone(), Path("prefix").resolve(), Path("staging").resolve()
    options = [f"--prefix={prefix}", f"--libdir={prefix}/lib64", "--program-suffix=-oriel", "--without-libdw"]
    run("./configure", *options, "CFLAGS=-O0", cwd=source, **LONG)
    run("make", "-j2", "install", f"DESTDIR={staging}", cwd=source, **LONG)
    shutil.copytree(f"{staging}{prefix}", prefix, symlinks=True)
    run("make", "uninstall", f"DESTDIR={staging}", cwd=source, **LONG)
    assert not files_under(staging) and not (prefix / "lib").exists()
    expect_renamed_commands(prefix, "{}-oriel")
    mpicc, mpirun = prefix / "bin/mpicc-oriel", prefix / "bin/mpirun-oriel"
    # With --check, mpirun starts itself on each host.
    expect_two_hosts_to_work(mpirun, build("census.c", "--check", compiler=mpicc), "--check")
    report = run(mpirun, "-n", 2, build("slips.c", "-g", compiler=mpicc), "range", status=None).stderr
    assert "slips+0x" in report and "slips.c" not in report
    flags = run("pkg-config", "--cflags", "--libs", prefix / "lib64/pkgconfig/oriel.pc").stdout.split()
    assert census(run(build("census.c", *flags, compiler="cc")), "library") == ["Oriel"]


def make_changes_to_the_system_temporary() -> None:
    if os.getuid():
        skip("installing a package needs root")
    move_to_private_machine()
    Path("layers").mkdir()
    run("mount", "-t", "tmpfs", "none", "layers")
    for folder in ("usr", "etc", "var"):
        upper, work = (Path(f"layers/{folder}-{role}").resolve() for role in ("upper", "work"))
        upper.mkdir(), work.mkdir()
        run(
            "mount",
            "-t",
            "overlay",
            "-o",
            f"lowerdir=/{folder},upperdir={upper},workdir={work}",
            "none",
            f"/{folder}",
        )


def soak_the_debian_package() -> None:
    require("dpkg-buildpackage", "dh", "mpicc.openmpi", "modulecmd", "man")
    make_changes_to_the_system_temporary()
    os.environ["PATH"] = "/usr/bin:/usr/sbin"
    source = clone()
    run("dpkg-buildpackage", "--build=binary", "--no-sign", cwd=source, **LONG)
    assert not run("git", "status", "--porcelain", cwd=source).stdout
    shutil.rmtree(source)
    (package,) = Path().glob("oriel_*.deb")
    assert "libopenmpi" not in run("dpkg-deb", "--field", package, "Depends").stdout
    systems_mpirun = Path("/usr/bin/mpirun").resolve()
    run("dpkg", "--install", package, **LONG)
    run("ldconfig")

    theirs = build("census.c", compiler="mpicc.openmpi").rename("theirs").resolve()
    assert "oriel/" not in run("ldd", theirs).stdout and Path("/usr/bin/mpirun").resolve() == systems_mpirun
    assert census(run("mpirun.oriel", "-n", 2, theirs), "library") == ["Oriel"] * 2
    for wrapper, example in (("mpicc", "hash_table.c"), ("mpifort", "histogram.f90")):
        run(f"{wrapper}.oriel", f"/usr/share/doc/oriel/examples/{example}")
        run("mpirun.oriel", "-n", 4, "./a.out")
    expect_two_hosts_to_work("mpirun.oriel", build("census.c", compiler="mpicc.oriel"))
    flags = run("pkg-config", "--cflags", "--libs", "oriel").stdout.split()
    assert census(run(build("census.c", *flags, compiler="cc")), "library") == ["Oriel"]
    assert "Oriel" in run("man", "mpifort.oriel", quiet=True).stdout
    script = "source /etc/profile.d/modules.sh && module load oriel && mpirun --version"
    assert "Oriel" in run("bash", "-c", script).stdout

    run("dpkg", "--purge", "oriel", **LONG)
    assert not list(Path("layers/usr-upper").rglob("*oriel*"))
