! Keeps rank 0's allocatable array busy until all of it has moved.
program busy_array
  use mpi_f08
  implicit none
  integer, parameter :: cells = 262144
  integer, allocatable, asynchronous :: array(:)
  integer :: rank, rounds, i, moved, one = 1
  character(len=32) :: text
  logical :: found
  type(MPI_Win) :: win
  type(MPI_Info) :: info

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  allocate(array(cells), source=0)
  call MPI_Win_create(array, 4_MPI_ADDRESS_KIND * cells, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
  call MPI_Win_lock_all(0, win)
  do rounds = 1, 1000
    do i = 1, 1000 * rank
      call MPI_Accumulate(one, 1, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, MPI_SUM, win)
      call MPI_Win_flush(0, win)
    end do
    call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_Win_get_info(win, info)
    call MPI_Info_get(info, "oriel_moved_bytes", len(text), text, found)
    call MPI_Info_free(info)
    read (text, *) moved
    call MPI_Bcast(moved, 1, MPI_INTEGER, 0, MPI_COMM_WORLD)
    if (moved > 0) exit
  end do
  call MPI_Win_unlock_all(win)
  call MPI_Win_free(win)
  if (moved /= 4 * cells) error stop "the array has not moved"
  if (rank == 0 .and. array(1) /= 1000 * rounds) error stop "an accumulate is lost"
  deallocate(array)
  call MPI_Finalize()
end program
