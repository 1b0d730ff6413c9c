! Oriel's MPI interface for Fortran 77 and later, in fixed or free form.
      double precision MPI_WTIME, MPI_WTICK, PMPI_WTIME, PMPI_WTICK
      external MPI_WTIME, MPI_WTICK, PMPI_WTIME, PMPI_WTICK
      integer(8) MPI_AINT_ADD, MPI_AINT_DIFF
      external MPI_AINT_ADD, MPI_AINT_DIFF
      integer(8) PMPI_AINT_ADD, PMPI_AINT_DIFF
      external PMPI_AINT_ADD, PMPI_AINT_DIFF
