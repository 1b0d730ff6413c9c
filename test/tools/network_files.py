"""MPI-IO through clients that cache: mpi/files_are_coherent on two NFS clients, and on two FUSE mounts."""

from pathlib import Path

from tool import PREFIX, ROOT, build, move_to_private_machine, require, run, skip

HARNESS = ROOT / "test/harness"
DISGUISES = ("aligned", "no-direct", "no-locks", "neither")


def coherence_test() -> Path:
    return build(ROOT / "test/mpi/files_are_coherent.c", "-g", "-D_GNU_SOURCE", f"-I{HARNESS}")


def on_nfs(ranks: int, *cases: tuple[str, str, str], timeout: int) -> None:
    """A case is a disguise, the first rank's folder and the others'."""
    words = [word for disguise, *folders in cases for word in (disguise, "/export", *folders)]
    command = [HARNESS / "nfs-hosts", HARNESS / "two-hosts", "--spread", ranks, coherence_test(), *words]
    env = {"SHOW": PREFIX, "OMPI_MCA_osc": "^ucx", "OMPI_MCA_mpi_yield_when_idle": 1}
    result = run(*command, status=None, env=env, timeout=timeout)
    if result.returncode == 77:
        skip(result.stdout.removeprefix("SKIP: ").strip())
    assert result.returncode == 0


def test_nfs() -> None:
    on_nfs(2, ("real", "/nfs4", "/nfs4"), timeout=280)


def soak_nfs_versions_and_a_rank_on_the_server() -> None:
    folders = [("/nfs4", "/nfs4"), ("/nfs3", "/nfs3"), ("/export", "/nfs4"), ("/export", "/nfs3")]
    on_nfs(4, *(("real", *each) for each in 5 * folders), timeout=3000)


def soak_nfs_as_an_unknown_file_system() -> None:
    cases = [(disguise, "/nfs4", "/nfs4") for disguise in (*DISGUISES, "slow-clock")]
    on_nfs(4, *(3 * cases), ("slow-clock", "/nfs3", "/nfs3"), ("no-locks", "/nfs3", "/nfs3"), timeout=3000)


def soak_fuse() -> None:
    require("bindfs")
    move_to_private_machine()
    program, folders = coherence_test(), ["stored", "first", "others"]
    for folder in folders:
        Path(folder).mkdir()
    caching = "kernel_cache,attr_timeout=600,entry_timeout=600,negative_timeout=600"
    for folder in folders[1:]:
        run("bindfs", "--no-allow-other", "-o", caching, "stored", folder)
    for disguise in ("real", *DISGUISES):
        run("mpirun", "-n", 3, program, disguise, *folders)
