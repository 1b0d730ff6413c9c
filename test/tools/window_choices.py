"""osc_base_verbose says which component serves a window and which route reaches a peer, and why."""

from jobs import environment_of
from tool import build, run


def test_verbose_explains_the_component_and_the_routes() -> None:
    job = ["mpirun", "-n", 2, build("allocate.c"), 4]
    verbose = {"OMPI_MCA_osc_base_verbose": 100}
    assert "osc:" not in run(*job).stderr
    said = run(*job, env=verbose).stderr
    assert "sm has priority 100: all ranks share a node" in said
    assert (
        "chose sm: it has the highest priority" in said and "chose sm: it serves every shared window" in said
    )
    assert "rank 1 is near; it is reached by loads and stores, because all its memory is mapped" in said
    said = run(*job, env=verbose | environment_of("pt2pt-tcp")).stderr
    assert "sm is ruled out: the osc parameter leaves it out" in said and "chose pt2pt" in said
    assert "rank 1 is far, because the parameters or hints rule out shared memory" in said
    assert "it is reached by messages over tcp" in said
