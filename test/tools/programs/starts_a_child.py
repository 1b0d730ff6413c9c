"""A rank that starts its argument in each of the ways that Python has."""

import os
import subprocess
import sys

from mpi4py import MPI

if MPI.COMM_WORLD.rank == 1:
    subprocess.run(sys.argv[1:], check=True)
    subprocess.run(sys.argv[1:], check=True, env=os.environ.copy())
    subprocess.run(sys.argv[1:], check=True, env=os.environ.copy(), close_fds=False)
    # This one is an orphan by the time it starts.
    subprocess.run(["sh", "-c", '{ (sleep 0.1; exec "$@") & } | cat', "sh", *sys.argv[1:]], check=True)
MPI.COMM_WORLD.Barrier()
