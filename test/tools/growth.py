"""What a window costs each rank grows at most with the logarithm of the job."""

import math
import resource
from typing import Any, Optional

from configurations import Variables
from jobs import environment_of
from tool import PREFIX, ROOT, build, move_to_private_machine, require, run

TCP = environment_of("pt2pt-tcp")


def costs(*launcher: object, env: Optional[Variables] = None) -> Any:
    flags = [f"-I{ROOT}", f"-I{ROOT}/test/harness", "-D_GNU_SOURCE", PREFIX / "lib/libmpi.a"]
    program = build("growth.c", *flags, "-levent_pthreads", "-levent_core", "-lm", "-Wl,--as-needed")
    output = run(*launcher, program, env=env, timeout=600).stdout
    print(*launcher[-2:], *output.splitlines(), sep=", ")
    return {name: int(cost) for name, cost in map(str.split, output.splitlines())}


def check_messages(cost: Any, nodes: int) -> None:
    levels = math.ceil(math.log2(nodes))
    assert 0 < cost["making"] <= 4 * levels
    assert 0 < cost["fence"] <= levels and 0 < cost["freeing"] <= levels
    assert cost["exclusive"] == 2, "a request, and a reply to another rank"
    assert 0 < cost["first-lock_all"] <= 6 and cost["lock_all"] <= 2, "the first one's last wave may be late"
    assert cost["connections"] <= 4 * levels + 8


def check_over_tcp(few: int, many: int) -> None:
    small, large = (costs("mpirun", "-n", ranks, env=TCP) for ranks in (few, many))
    check_messages(small, few)
    check_messages(large, many)
    assert large["window-bytes"] - small["window-bytes"] <= 8 * (many - few) + 64


def test_over_tcp() -> None:
    check_over_tcp(16, 128)


def test_on_32_hosts() -> None:
    require("mpiexec.hydra")
    move_to_private_machine()
    # Nodes never call each other on a loopback address.
    run("ip", "address", "add", "192.0.2.1/24", "dev", "lo")
    hosts = ",".join(f"127.0.0.{index + 2}:2" for index in range(32))
    check_messages(costs("mpiexec.hydra", "-launcher", "fork", "-iface", "lo", "-hosts", hosts, "-n", 64), 32)


def allow_many_descriptors() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def soak_1024_ranks_over_tcp() -> None:
    allow_many_descriptors()
    check_over_tcp(128, 1024)


def soak_page_tables_of_512_ranks_on_a_node() -> None:
    allow_many_descriptors()
    assert costs("mpirun", "-n", 512)["page-tables-KiB"] * 1024 <= 200e6
