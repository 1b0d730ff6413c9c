"""Like slips.c, through mpi4py."""

import ctypes
import sys

import numpy as np
from mpi4py import MPI

slip, rank, value = sys.argv[1], MPI.COMM_WORLD.rank, np.zeros(1)
win = MPI.Win.Allocate(64, 8, comm=MPI.COMM_WORLD)  # made
win.Fence()
if slip == "race":
    win.Put(value, 0, 0)  # first-race
    win.Put(value, 0, 1)  # second-race
if slip == "range" and rank == 1:
    win.Put(value, 0, 8)  # range
if slip == "crash" and rank == 1:
    ctypes.string_at(8)  # crash
if slip == "hang" and rank == 1:
    MPI.COMM_WORLD.Barrier()  # barrier
win.Fence()  # fence
win.Free()
