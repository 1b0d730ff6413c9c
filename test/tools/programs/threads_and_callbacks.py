"""One thread runs Python callbacks inside MPI, while another makes calls that keep the interpreter lock."""

import threading
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
done = threading.Event()


def make_types():
    while not done.is_set():
        MPI.INT.Create_contiguous(2).Free()


def add(operand, result, datatype):
    memoryview(result).cast("i")[0] += memoryview(operand).cast("i")[0]


other = threading.Thread(target=make_types)
other.start()
deleted = []
op = MPI.Op.Create(add, commute=True)
key = MPI.Comm.Create_keyval(delete_fn=lambda comm, key, value: deleted.append(value))
for value in range(10):
    total = array("i", [value])
    world.Allreduce(MPI.IN_PLACE, total, op)
    assert total[0] == value * world.size
    copy = world.Dup()
    copy.Set_attr(key, value)
    copy.Free()
done.set()
other.join()
assert deleted == list(range(10))
