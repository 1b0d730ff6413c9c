"""DOLFINx: measures the unit square, solves Poisson's equation on it, and reads the mesh back from a file."""

import numpy as np
import ufl
from dolfinx import fem, io, mesh
from mpi4py import MPI

world = MPI.COMM_WORLD


def integral(form):
    return world.allreduce(fem.assemble_scalar(fem.form(form)))


square = mesh.create_unit_square(world, 24, 24)
space = fem.FunctionSpace(square, ("Lagrange", 1))
edge = fem.locate_dofs_geometrical(space, lambda x: np.isclose(x[0], 0))
u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
solution = fem.petsc.LinearProblem(
    ufl.dot(ufl.grad(u), ufl.grad(v)) * ufl.dx,
    v * ufl.dx,
    [fem.dirichletbc(0.0, edge, space)],
    petsc_options={"ksp_type": "cg", "ksp_rtol": 1e-13},
).solve()
with io.XDMFFile(world, "square.xdmf", "w") as file:
    file.write_mesh(square)
with io.XDMFFile(world, "square.xdmf", "r") as file:
    copy = file.read_mesh()
results = [integral(1 * ufl.dx(square)), integral(solution * ufl.dx), integral(1 * ufl.dx(copy))]
if world.rank == 0:
    print("RESULT", *results)
