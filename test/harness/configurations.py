"""The ways in which every test/rma program and example is run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Union

Word = Union[str, Path]
Variables = Mapping[str, object]


@dataclass(frozen=True)
class Configuration:
    parameters: dict[str, str]
    two_hosts: bool = False
    environment: dict[str, str] = field(default_factory=dict)
    ranks: int = 0  # if set, it runs at only this count, and only programs that take more than two
    main: bool = False  # it runs every count of ranks in the everyday tests
    daily: str = ""  # a case is a repeat unless this matches the start of its program and arguments

    @property
    def variables(self) -> dict[str, str]:
        parameters = {f"OMPI_MCA_{name}": value for name, value in self.parameters.items()}
        return parameters | self.environment


# Each host takes all the cores for its own, so its ranks would spin while the other host's wait for one.
POLITE = {"mpi_yield_when_idle": "1"}
UCX = {"osc": "ucx", "pml": "ucx"}
OFI = {"osc": "ofi", "pml": "ofi"}
FI_PROVIDER = os.environ.get("TEST_FI_PROVIDER", "tcp")
CONFIGURATIONS = {
    "sm": Configuration({"osc": "sm"}, main=True),
    "pt2pt": Configuration({"osc": "pt2pt"}),
    "pt2pt-tcp": Configuration({"osc": "pt2pt", "btl": "tcp,self", "btl_tcp_if_include": "lo"}, main=True),
    "two-hosts": Configuration(POLITE, two_hosts=True),
    "ucx-sm": Configuration(UCX, environment={"UCX_TLS": "sm,self"}),
    "ucx-tcp": Configuration(
        UCX, environment={"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}, daily="model seed=1000"
    ),
    "ucx-disorder": Configuration(UCX | {"ucx_disorder": "1"}, environment={"UCX_TLS": "sm,self"}, main=True),
    "ucx-two-hosts": Configuration(POLITE | {"osc": "ucx"}, two_hosts=True),
    "ofi-shm": Configuration(OFI, environment={"FI_PROVIDER": "shm"}),
    "ofi-two-hosts": Configuration(POLITE | OFI, two_hosts=True, environment={"FI_PROVIDER": FI_PROVIDER}),
    "ofi-strict": Configuration(
        OFI,
        environment={"TEST_FABRIC": "strictest", "FI_TCP_IFACE": "lo"},
        daily="model|bulk_|dynamic_regions|each_interface|messages_arrive|routes_|passive_",
    ),
    # What an RDMA cluster gets by default.
    "mixed-two-hosts": Configuration(POLITE | {"osc": "sm,ucx"}, two_hosts=True, ranks=4),
    # What a cluster with one of libfabric's cards gets, under the rules of that card's provider.
    **{
        f"ofi-{provider}-two-hosts": Configuration(
            POLITE | {"osc": "sm,ofi"},
            two_hosts=True,
            environment={"TEST_FABRIC": provider, "FI_TCP_IFACE": "wire"},
            daily="model seed=1000",
        )
        for provider in ("cxi", "efa", "opx")
    },
}
EVERYDAY = {name: its for name, its in CONFIGURATIONS.items() if not its.daily}
ON_ONE_HOST = [name for name, its in EVERYDAY.items() if not its.two_hosts]
