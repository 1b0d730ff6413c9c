      logical MPI_SUBARRAYS_SUPPORTED
      parameter (MPI_SUBARRAYS_SUPPORTED=.false.)
      integer MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
      integer MPI_STATUSES_IGNORE(MPI_STATUS_SIZE,1)
      common /mpi_fortran_status_ignore/ MPI_STATUS_IGNORE
      common /mpi_fortran_statuses_ignore/ MPI_STATUSES_IGNORE
      external MPI_NULL_COPY_FN, MPI_DUP_FN, MPI_NULL_DELETE_FN
      external MPI_COMM_NULL_COPY_FN, MPI_COMM_DUP_FN
      external MPI_TYPE_NULL_COPY_FN, MPI_TYPE_DUP_FN
      external MPI_WIN_NULL_COPY_FN, MPI_WIN_DUP_FN
      external MPI_COMM_NULL_DELETE_FN, MPI_TYPE_NULL_DELETE_FN
      external MPI_WIN_NULL_DELETE_FN, MPI_CONVERSION_FN_NULL
