"""Hosts whose kernel shows an RDMA card that UCX cannot use. soft_roce.py has one that it can."""

from pathlib import Path

from jobs import LISTENING, running, tcp_sockets
from tool import PREFIX, ROOT, WEST, build, census, move_to_two_hosts, require, run, skip

WARNING = "cannot use the RDMA card of"


def set_up() -> None:
    require("mpiexec.hydra")
    move_to_two_hosts()
    if "ucx" not in run(PREFIX / "bin/ompi_info", quiet=True).stdout:
        skip("Oriel was built without UCX")
    if list(Path("/sys/class").glob("infiniband/*")):
        skip("this machine has a real card")
    Path("class/net").mkdir(parents=True)
    Path("class/infiniband/card0").mkdir(parents=True)
    run("mount", "--bind", "/sys/class/net", "class/net")
    run("mount", "--rbind", "class", "/sys/class")


def under(soft_kib: int, hard_kib: int) -> list[str]:
    """A wrapper that sets `ulimit -l`, and gives up root's right to exceed it."""
    limit = f"--memlock={soft_kib << 10}:{hard_kib << 10}"
    return ["prlimit", limit, "setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock"]


def four_ranks(program: Path, east: list[str], west: list[str]) -> list[object]:
    return ["mpiexec.hydra", "-n", 2, *east, program, ":", "-n", 2, *WEST, *west, program]


def warnings_of(*command: object, **options: object) -> list[str]:
    result = run(*command, **options)
    assert census(result, "host") == ["east", "east", "west", "west"]
    return [line for line in result.stderr.splitlines() if WARNING in line]


def listeners(*flags: object) -> int:
    busy = build("busy.c")
    with running(
        "mpiexec.hydra", *flags, "-n", 1, busy, "lock", ":", "-n", 1, *WEST, busy, "lock", ranks=2
    ) as job:
        count = len(tcp_sockets(job.pids[0], LISTENING))
        Path("stop").touch()
        assert job.wait(30) == 0
    return count


def test_ucx_opens_no_listener_unless_it_is_asked_for() -> None:
    set_up()
    ours = listeners("-genv", "OMPI_MCA_osc", "^ucx", "-genv", "OMPI_MCA_pml", "ob1")
    assert listeners() == listeners("-genv", "UCX_TLS", "^sm") == listeners("-genv", "UCX_TLS", "tcp") == ours
    assert listeners("-genv", "OMPI_MCA_osc", "ucx") > ours


def test_the_reason_is_given_once() -> None:
    set_up()
    program, low = build("census.c"), under(32, 64)
    (line,) = warnings_of(*four_ranks(program, low, low))
    assert line.startswith(f"warning: rank 0 {WARNING} east") and "`ulimit -l` allows 64 KiB" in line
    assert not warnings_of(*four_ranks(program, [], []), env={"OMPI_MCA_osc": "^ucx", "OMPI_MCA_pml": "ob1"})
    (line,) = warnings_of(*four_ranks(program, [], []))
    if "`ulimit -l`" in line:
        skip("this user may lock too little memory for UCX to be tried")
    assert "UCX finds no usable port" in line
    Path("libucp.so.0").write_text("damaged")
    (line,) = warnings_of(*four_ranks(program, [], []), env={"LD_LIBRARY_PATH": Path.cwd()})
    assert "libucp.so.0: file too short" in line


def soak_configure_finds_the_library_under_a_prefix() -> None:
    multiarch = run("gcc", "-print-multiarch").stdout.strip()
    Path("ucx/include/ucp/api").mkdir(parents=True)
    Path("ucx/include/ucp/api/ucp.h").touch()
    configure = (ROOT / "configure", "--quiet", "--with-ucx=ucx")
    assert "has no libucp.so.0" in run(*configure, status=1).stderr
    for folder in ("lib", "lib64", f"lib/{multiarch}"):
        library = Path("ucx", folder, "libucp.so.0").resolve()
        library.parent.mkdir()
        library.touch()
        run(*configure)
        assert f"\nUCX_LIBRARY = {library}\n" in Path("Makefile").read_text()
