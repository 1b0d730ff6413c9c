"""When memory or descriptors run short, every rank learns why at once, and never by a signal."""

import os
from pathlib import Path
from typing import Any, Optional

from jobs import environment_of
from tool import Result, build, move_to_private_machine, run, skip, sorted_lines

ROUTES = ("sm", "pt2pt", "pt2pt-tcp", "ucx-sm", "ucx-tcp")
MIB = 1 << 20


def launch(
    route: str, *arguments: object, descriptors: int = 1024, status: Optional[int] = 0, **more: Any
) -> Result:
    limited = ["sh", "-c", f'ulimit -n {descriptors}; exec "$@"', "sh", "./allocate"]
    env = environment_of(route) | {"UCX_LOG_FILE": "stderr"} | more
    return run("mpirun", "-n", 2, *limited, *arguments, env=env, status=status, timeout=30)


def expect(result: Result, outcomes: Any) -> None:
    assert sorted_lines(result) == sorted([f"{size} {outcome}" for size, outcome in outcomes.items()] * 4)


def test_a_small_dev_shm_changes_nothing() -> None:
    move_to_private_machine()
    build("allocate.c")
    for route in ROUTES:
        expect(launch(route, 72_000), {72_000: "usable"})


def test_a_cgroup_limit_refuses_the_window_on_every_rank() -> None:
    """The kernel's files are stood in for, so that no privilege over real cgroups is needed."""
    move_to_private_machine()
    build("allocate.c")
    groups = Path("/proc/self/cgroup").read_text()
    versions = [
        (":memory:", "memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"),
        ("0::", "memory.max", "memory.current"),
    ]
    versions = [files for mark, *files in versions if mark in groups] or skip("the kernel has no cgroups")
    for limit, usage in versions:
        run("mount", "-t", "tmpfs", "none", "/sys/fs/cgroup")
        Path("/sys/fs/cgroup/memory").mkdir()
        Path("/sys/fs/cgroup", limit).write_text(f"{200 * MIB}\n")
        Path("/sys/fs/cgroup", usage).write_text(f"{100 * MIB}\n")
        for route in ROUTES:
            expect(launch(route, 150_000, 9000), {150_000: "no-memory", 9000: "usable"})


def soak_a_real_cgroup_refuses_the_window_on_every_rank() -> None:
    """The kernel kills a process that touches more than the limit, so a wrong grant cannot pass."""
    build("allocate.c")
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    version_1 = "memory" in groups
    own = f"/sys/fs/cgroup/memory{groups['memory']}" if version_1 else f"/sys/fs/cgroup{groups['']}"
    if not os.access(own, os.W_OK):
        skip("this user may not make a cgroup")
    group = Path(own, f"oriel-test-{os.getpid()}")
    group.mkdir()
    try:
        limit = group / ("memory.limit_in_bytes" if version_1 else "memory.max")
        if not limit.exists():
            skip("the memory controller is not delegated to this cgroup")
        limit.write_text(str(400 * MIB))
        inside = ["sh", "-c", 'echo $$ >"$0"; exec "$@"', group / "cgroup.procs"]
        for route in ROUTES:
            job = ["mpirun", "-n", 2, "./allocate", 500_000, 250_000, 50_000]
            result = run(*inside, *job, env=environment_of(route), timeout=60)
            expect(result, {500_000: "no-memory", 250_000: "no-memory", 50_000: "usable"})
    finally:
        group.rmdir()


def test_a_limit_on_file_sizes_refuses_only_what_it_must() -> None:
    build("allocate.c")

    def under_limit(route: str, *sizes: object, **more: Any) -> Result:
        job = ["prlimit", f"--fsize={64 << 10}", "mpirun", "-n", 2, "./allocate", *sizes]
        return run(*job, env=environment_of(route) | more, status=None, timeout=30)

    for route in ("sm", "pt2pt-tcp"):
        result = under_limit(route, 4, 3000, 100_000)
        expect(result, {4: "usable", 3000: "usable", 100_000: "no-memory"})
        assert result.stderr.count("ulimit -f") == 4, "every rank names the cause, for both kinds of window"
    assert "ulimit -f" in under_limit("sm", 100_000, ERRORS_ARE_FATAL=1).stderr


def test_without_descriptors_only_small_windows_are_granted() -> None:
    build("allocate.c")
    for route in ROUTES:
        result = launch(route, 4, "no-descriptors", 20_000, 100)
        expect(result, {4: "usable", 20_000: "no-memory", 100: "usable"})
    result = launch("sm", "no-descriptors", 20_000, status=None, ERRORS_ARE_FATAL=1)
    assert "the memory limits cannot be read: Too many open files" in result.stderr


def test_too_few_descriptors_to_start_is_explained() -> None:
    build("allocate.c")
    for route in ("sm", "pt2pt-tcp"):
        for descriptors in range(5, 20):
            result = launch(route, 1, descriptors=descriptors, status=None)
            if result.returncode == 0:
                break
            assert result.returncode < 128 and "open files" in result.stderr
        expect(result, {1: "usable"})
