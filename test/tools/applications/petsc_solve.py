"""Solves a system on a periodic grid; the command line chooses how PETSc exchanges its halos."""

import sys

import petsc4py

petsc4py.init(sys.argv)
PETSc = petsc4py.PETSc

SIDE = 30
matrix = PETSc.Mat().createAIJ([SIDE**2, SIDE**2], nnz=(5, 5))
solution, source = matrix.createVecs()
for row in range(*matrix.getOwnershipRange()):
    matrix[row, row] = 4.5
    for step in (-SIDE, -1, 1, SIDE):
        matrix[row, (row + step) % SIDE**2] = -1
    source[row] = row % 7
matrix.assemble()
source.assemble()
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setTolerances(rtol=1e-13)
solver.solve(source, solution)
forest = PETSc.SF().create()
forest.setFromOptions()
assert forest.getType() == sys.argv[-1]
PETSc.Sys.Print("RESULT", solution.norm(), solution.dot(source))
