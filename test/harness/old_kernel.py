#!/usr/bin/env python3
"""Runs a command on which the kernel refuses what Linux has gained since 4.18, as that version would.

usage: old_kernel.py COMMAND...

A seccomp filter does that, and the command's children inherit it. Exits with 77 where it cannot run.
"""

import ctypes
import errno
import os
import platform
import signal
import struct
import sys

MREMAP, MADVISE, IOCTL, MEMBARRIER, MEMFD_CREATE, LAST_CALL = 25, 28, 16, 324, 319, 334
NUMBER = 0  # where the filter finds the call's number


def argument(index: int) -> int:
    return 16 + 8 * index


# The error for a call whose words all lie in these ranges, both ends included.
REFUSED = [
    (errno.ENOSYS, {NUMBER: (LAST_CALL + 1, 1023)}),  # pidfd_open, pidfd_getfd, clone3, close_range...
    (errno.EINVAL, {NUMBER: (MADVISE, MADVISE), argument(2): (20, 99)}),  # MADV_COLD to MADV_COLLAPSE
    (errno.EINVAL, {NUMBER: (MADVISE, MADVISE), argument(2): (102, 1023)}),  # guard pages
    (errno.EINVAL, {NUMBER: (MEMBARRIER, MEMBARRIER), argument(0): (128, 1 << 30)}),
    (errno.EINVAL, {NUMBER: (MREMAP, MREMAP), argument(3): (4, 7)}),  # MREMAP_DONTUNMAP
    (errno.EINVAL, {NUMBER: (MEMFD_CREATE, MEMFD_CREATE), argument(1): (8, 31)}),  # MFD_NOEXEC_SEAL, MFD_EXEC
    (errno.ENOTTY, {NUMBER: (IOCTL, IOCTL), argument(1): (0xC0686611, 0xC0686611)}),  # PROCMAP_QUERY
]


def filter_program() -> list[tuple[int, int, int, int]]:
    """Each instruction is a code, how many to skip if it holds and if it does not, and a constant."""
    load, at_least, above, give = 0x20, 0x35, 0x25, 0x06
    fail_with, allow = 0x00050000, 0x7FFF0000
    program = []
    for error, ranges in REFUSED:
        for index, (word, (low, high)) in enumerate(ranges.items()):
            rest = 3 * (len(ranges) - index - 1) + 1
            program += [(load, 0, 0, word), (at_least, 0, rest + 1, low), (above, rest, 0, high)]
        program.append((give, 0, 0, fail_with | error))
    return [*program, (give, 0, 0, allow)]


def install_filter() -> None:
    set_seccomp, set_no_new_privileges, filter_mode = 22, 38, 2
    program = filter_program()
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_ulong]
    if prctl(set_no_new_privileges, 1, None, 0, 0) or prctl(set_seccomp, filter_mode, header, 0, 0):
        sys.exit(f"old_kernel.py: cannot install the filter: {os.strerror(ctypes.get_errno())}")


if len(sys.argv) < 2:
    sys.exit(__doc__)
if platform.machine() != "x86_64":
    print("SKIP: the filter has the call numbers of x86-64")
    sys.exit(77)
install_filter()
# Python ignores these, and the command would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])
