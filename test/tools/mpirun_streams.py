"""Standard input and output under mpirun."""

import os
import pty
import subprocess

from tool import run, sorted_lines

RANK = "$OMPI_COMM_WORLD_RANK"


def test_lines_never_interleave() -> None:
    line = f"printf {RANK}; sleep 0.01; head -c 100000 /dev/zero | tr '\\0' {RANK}; echo"
    script = f"for i in 1 2 3 4 5; do {line}; done"
    lines = sorted_lines(run("mpirun", "-n", 4, "sh", "-c", script))
    assert lines == [str(rank) * 100001 for rank in range(4) for _ in range(5)]


def test_unfinished_lines_arrive_apart() -> None:
    assert sorted_lines(run("mpirun", "-n", 3, "sh", "-c", f"printf {RANK}")) == ["0", "1", "2"]


def test_one_rank_passes_bytes_through_unchanged() -> None:
    data = os.urandom(1 << 20)
    assert (
        subprocess.run(["mpirun", "-n", "1", "cat"], input=data, capture_output=True, check=True).stdout
        == data
    )


def test_tags_name_the_rank_and_the_stream() -> None:
    result = run("mpirun", "-n", 2, "--tag-output", "sh", "-c", "echo a; echo b; echo c >&2")
    assert sorted_lines(result) == [f"[1,{rank}]<stdout>:{text}" for rank in (0, 1) for text in "ab"]
    assert sorted(result.stderr.splitlines()) == ["[1,0]<stderr>:c", "[1,1]<stderr>:c"]


def test_one_rank_gets_standard_input() -> None:
    echo = ["sh", "-c", f"echo {RANK}:$(cat)"]
    assert sorted_lines(run("mpirun", "-n", 2, *echo, input="hello")) == ["0:hello", "1:"]
    assert sorted_lines(run("mpirun", "-n", 2, "--stdin", 1, *echo, input="hello")) == ["0:", "1:hello"]


def test_a_terminal_sees_prompts_and_is_read() -> None:
    script = f"[ {RANK} = 1 ] || {{ [ -t 1 ] && printf 'name? ' && read -r name && echo hello $name; }}"
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp("mpirun", ["mpirun", "--timeout", "20", "-n", "2", "sh", "-c", script])
    assert os.read(terminal, 100) == b"name? "
    os.write(terminal, b"you\n")
    seen = b""
    while b"hello you" not in seen:
        seen += os.read(terminal, 100)
    assert os.waitpid(pid, 0)[1] == 0


def test_a_closed_reader_ends_the_job() -> None:
    assert run("sh", "-c", "mpirun -n 2 yes | head -n 1").stdout == "y\n"


def test_a_full_disk_is_reported() -> None:
    assert "No space left" in run("sh", "-c", "mpirun -n 2 echo hello >/dev/full", status=1).stderr


def test_a_slow_reader_loses_nothing() -> None:
    script = f"seq -f {RANK}:%g 20000; seq -f e{RANK}:%g 20000 >&2"
    lines = run(
        "sh", "-c", f"mpirun -n 3 sh -c '{script}' 2>&1 | (sleep 0.2; cat)", quiet=True
    ).stdout.split()
    for source in ("0:", "1:", "2:", "e0:", "e1:", "e2:"):
        assert [line for line in lines if line.startswith(source)] == [
            f"{source}{n + 1}" for n in range(20000)
        ]
