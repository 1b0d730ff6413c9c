"""Writes columns, chunks and compressed chunks collectively, and prints a digest of each as read back."""

import hashlib

import h5py
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
whole = np.arange(96 * 120, dtype="f8").reshape(96, 120)
ours = np.s_[:, world.rank :: world.size]
layouts = {
    "plain": {},
    "chunked": {"chunks": (32, 25)},
    "packed": {"chunks": (32, 25), "compression": "gzip"},
}
with h5py.File("result.h5", "w", driver="mpio", comm=world) as file:
    for name, layout in layouts.items():
        dataset = file.create_dataset(name, whole.shape, "f8", **layout)
        with dataset.collective:
            dataset[ours] = whole[ours]
with h5py.File("result.h5", "r", driver="mpio", comm=world) as file:
    for name in layouts:
        dataset = file[name]
        with dataset.collective:
            assert np.array_equal(dataset[ours], whole[ours])
if world.rank == 0:
    with h5py.File("result.h5", "r") as file:
        for name in layouts:
            print("RESULT", int(hashlib.sha256(file[name][...]).hexdigest()[:6], 16), file[name][...].sum())
