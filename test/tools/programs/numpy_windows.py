"""Windows of every flavour over NumPy arrays, through mpi4py."""

import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size, count = comm.rank, comm.size, 1000
right, left = (rank + 1) % size, (rank - 1) % size


def exercise(win, mine, offsets):
    def at(target):
        return offsets[target], count, MPI.DOUBLE

    outgoing = np.arange(count, dtype=float) + rank
    mine[:] = 0
    win.Fence()
    win.Put(outgoing, right, at(right))
    win.Fence(MPI.MODE_NOSUCCEED)
    assert (mine == np.arange(count) + left).all()
    comm.Barrier()

    ones, result = np.ones(count), np.empty(count)
    win.Lock_all()
    win.Accumulate(ones, 0, at(0))
    win.Fetch_and_op(ones[:1], result[:1], 0, offsets[0], MPI.SUM)
    win.Flush(0)
    comm.Barrier()
    win.Rget(result, 0, at(0)).Wait()
    win.Unlock_all()
    assert result[0] == 3 * size - 1 and (result[1:] == np.arange(1, count) + 2 * size - 1).all()
    comm.Barrier()


memory = np.empty(count)
created = MPI.Win.Create(memory, 8, comm=comm)
exercise(created, memory, [0] * size)
created.Free()

for allocate in (MPI.Win.Allocate, MPI.Win.Allocate_shared):
    allocated = allocate(8 * count, 8, comm=comm)
    exercise(allocated, np.frombuffer(allocated.tomemory()), [0] * size)
    allocated.Free()

dynamic = MPI.Win.Create_dynamic(comm=comm)
dynamic.Attach(memory)
exercise(dynamic, memory, comm.allgather(MPI.Get_address(memory)))
dynamic.Detach(memory)
dynamic.Free()

print(f"rank={rank} library={MPI.Get_library_version().split()[0]}")
