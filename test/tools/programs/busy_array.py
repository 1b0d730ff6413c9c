"""Keeps rank 0's numpy array busy, after BLAS has run, until all of it has moved."""

import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
array, one = numpy.zeros(1 << 17), numpy.ones(1)
assert (numpy.ones((300, 300)) @ numpy.ones((300, 300))).sum() == 300**3
win = MPI.Win.Create(array, comm=world)
win.Lock_all()
rounds = 0
while not world.bcast(win.Get_info().Get("oriel_moved_bytes") == str(array.nbytes)):
    assert rounds < 1000, win.Get_info().Get("oriel_unmoved_because")
    for _ in range(1000 * world.rank):
        win.Accumulate(one, 0)
        win.Flush(0)
    world.Barrier()
    rounds += 1
win.Unlock_all()
win.Free()
assert world.rank or array[0] == 1000 * rounds
