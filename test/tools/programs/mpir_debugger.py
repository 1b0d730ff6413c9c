"""Makes gdb a small parallel debugger. It needs symbols but no types, so the launcher may be stripped."""

import struct
import subprocess

import gdb


def table():
    size = int(gdb.parse_and_eval("*(int *)&MPIR_proctable_size"))
    start = int(gdb.parse_and_eval("*(long *)&MPIR_proctable"))
    memory = gdb.selected_inferior().read_memory(start, 24 * size) if size else b""
    for host, executable, pid in struct.iter_unpack("PPi4x", memory):
        yield *(gdb.parse_and_eval(f"(char *){text}").string() for text in (host, executable)), pid


def show_table():
    print("state", int(gdb.parse_and_eval("*(int *)&MPIR_debug_state")), flush=True)
    for rank, entry in enumerate(table()):
        print("entry", rank, *entry, flush=True)


def launch(*ranks):
    """Stores 100 plus the rank in the `answer` of those ranks, while the launcher holds them all."""
    for command in (
        "handle all nostop noprint",
        "set breakpoint pending on",
        "tbreak __libc_start_main",
        "run",
    ):
        gdb.execute(command, to_string=True)
    gdb.execute("set *(int *)&MPIR_being_debugged = 1")
    gdb.execute("break MPIR_Breakpoint")
    gdb.execute("continue")
    show_table()
    for rank in ranks:
        pid, store = list(table())[rank][2], f"set *(int *)&answer = {100 + rank}"
        subprocess.run(["gdb", "-nx", "-batch", "-readnever", "-p", str(pid), "-ex", store], check=True)
    gdb.execute("delete")
    gdb.execute("continue")
    gdb.execute("quit $_exitcode")
