      logical MPI_ASYNC_PROTECTS_NONBLOCKING
      parameter (MPI_ASYNC_PROTECTS_NONBLOCKING=.false.)
! The library knows these sentinels by their addresses.
      integer MPI_BOTTOM, MPI_IN_PLACE, MPI_ERRCODES_IGNORE(1)
      integer MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
      integer MPI_BUFFER_AUTOMATIC
      character MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1,1)
      common /mpi_fortran_bottom/ MPI_BOTTOM
      common /mpi_fortran_in_place/ MPI_IN_PLACE
      common /mpi_fortran_buffer_automatic/ MPI_BUFFER_AUTOMATIC
      common /mpi_fortran_errcodes_ignore/ MPI_ERRCODES_IGNORE
      common /mpi_fortran_unweighted/ MPI_UNWEIGHTED
      common /mpi_fortran_weights_empty/ MPI_WEIGHTS_EMPTY
      common /mpi_fortran_argv_null/ MPI_ARGV_NULL
      common /mpi_fortran_argvs_null/ MPI_ARGVS_NULL
