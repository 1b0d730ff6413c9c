! A histogram spread over all ranks: each owns a few bins, and anyone adds to any bin with MPI_Accumulate.
!   mpifort histogram.f90 -o histogram && mpirun -n 4 ./histogram
program histogram
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_ptr, c_sizeof
  use mpi_f08
  implicit none
  integer, parameter :: bins_per_rank = 8, samples_per_bin = 100
  integer :: one = 1
  integer, pointer :: bins(:)
  integer :: rank, ranks, sample, bin
  logical :: correct
  type(c_ptr) :: memory
  type(MPI_Win) :: win

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)

  call MPI_Win_allocate(bins_per_rank * c_sizeof(one), int(c_sizeof(one)), MPI_INFO_NULL, MPI_COMM_WORLD, &
                        memory, win)
  call c_f_pointer(memory, bins, [bins_per_rank])
  bins = 0

  call MPI_Win_fence(MPI_MODE_NOPRECEDE, win)
  do sample = 1, samples_per_bin * bins_per_rank * ranks
    bin = modulo(sample + rank, bins_per_rank * ranks)
    call MPI_Accumulate(one, 1, MPI_INTEGER, bin / bins_per_rank, &
                        int(modulo(bin, bins_per_rank), MPI_ADDRESS_KIND), 1, MPI_INTEGER, MPI_SUM, win)
  end do
  call MPI_Win_fence(MPI_MODE_NOSUCCEED, win)

  correct = all(bins == samples_per_bin * ranks)
  call MPI_Allreduce(MPI_IN_PLACE, correct, 1, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD)
  if (rank == 0) print '(i0, a, l1)', bins_per_rank * ranks, ' bins; every count is right: ', correct

  call MPI_Win_free(win)
  call MPI_Finalize()
  if (.not. correct) error stop
end program
