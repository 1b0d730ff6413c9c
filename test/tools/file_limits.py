"""A real disk that is full or read-only, and a real limit on file sizes, fail every rank with the reason."""

from pathlib import Path

from tool import Result, build, move_to_private_machine, run


def expect_everywhere(result: Result, count: int, error_class: str, reason: str) -> None:
    lines = result.stdout.splitlines()
    assert len(lines) == count
    assert all(line.startswith(error_class) and line.endswith(reason) for line in lines)


def test_a_full_disk_and_a_read_only_one() -> None:
    move_to_private_machine()
    program, disk = build("fill_disk.c"), Path("disk")
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=9m", "none", disk)
    result = run("mpirun", "-n", 3, program, disk / "data")
    expect_everywhere(result, 9, "MPI_ERR_NO_SPACE", "No space left on device")
    assert not list(disk.iterdir())
    run("mount", "-o", "remount,ro", disk)
    result = run("mpirun", "-n", 3, program, disk / "data")
    expect_everywhere(result, 3, "MPI_ERR_READ_ONLY", "Read-only file system")


def test_a_limit_on_file_sizes_raises_no_signal() -> None:
    result = run("mpirun", "-n", 3, "prlimit", f"--fsize={9 << 20}", build("fill_disk.c"), "data")
    expect_everywhere(result, 9, "MPI_ERR_QUOTA", "File too large")
