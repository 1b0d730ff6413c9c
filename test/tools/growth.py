"""What a window costs each rank grows at most with the logarithm of the job."""

import math
import resource
from pathlib import Path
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


def make_hosts(count: int) -> tuple[str, Path]:
    """Hosts that each have a name and a network of their own, on one switch; and what stands in for ssh."""
    run("mount", "-t", "tmpfs", "none", "/run")
    commands = ["link add name switch up type bridge", "address add 192.0.2.254/24 dev switch"]
    for host in range(1, count + 1):
        commands.append(f"netns add host{host}")
        commands.append(f"link add port{host} up master switch type veth peer name wire netns host{host}")
    Path("links").write_text("\n".join(commands))
    run("ip", "-batch", "links")
    rsh = Path("rsh").absolute()
    rsh.write_text("""#!/bin/sh -e
        host=$1 && shift
        ip -netns $host address add 192.0.2.${host#host}/24 dev wire
        for link in lo wire; do ip -netns $host link set $link up; done
        until ip -netns $host link show wire | grep -q 'state UP'; do sleep 0.05; done
        exec nsenter --net=/run/netns/$host unshare --uts sh -c "hostname $host; $*"
    """)
    rsh.chmod(0o755)
    return ",".join(f"host{host}" for host in range(1, count + 1)), rsh


def test_on_32_hosts() -> None:
    require("mpiexec.hydra", "nsenter")
    move_to_private_machine()
    hosts, rsh = make_hosts(32)
    hydra = ["mpiexec.hydra", "-launcher", "rsh", "-launcher-exec", rsh, "-localhost", "192.0.2.254"]
    check_messages(costs(*hydra, "-hosts", hosts, "-ppn", 2, "-n", 64), 32)


def allow_many_descriptors() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def soak_1024_ranks_over_tcp() -> None:
    allow_many_descriptors()
    check_over_tcp(128, 1024)


def soak_page_tables_of_512_ranks_on_a_node() -> None:
    allow_many_descriptors()
    assert costs("mpirun", "-n", 512)["page-tables-KiB"] * 1024 <= 200e6
