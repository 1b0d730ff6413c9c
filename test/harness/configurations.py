"""The ways in which every test/rma program and example is run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Configuration:
    parameters: dict
    two_hosts: bool = False


CONFIGURATIONS = {
    "sm": Configuration({"osc": "sm"}),
    "pt2pt": Configuration({"osc": "pt2pt"}),
    "pt2pt-tcp": Configuration({"osc": "pt2pt", "btl": "tcp,self", "btl_tcp_if_include": "lo"}),
    "two-hosts": Configuration({}, two_hosts=True),
}
