! Passes ranks round a ring through a window, in the interface that -DINTERFACE= chooses: 77, 90 or 8.
program ring
#if INTERFACE == 8
  use mpi_f08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif
#if INTERFACE == 90
  use mpi
#endif
  implicit none
#if INTERFACE == 77
  include "mpif.h"
#endif
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: library
  HANDLE(MPI_Win) :: win
  integer, volatile :: received(1)
  integer :: rank, ranks, bytes, key, e

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  bytes = 4
#if INTERFACE != 77
  call MPI_Sizeof(received, bytes, e)
#endif
  call MPI_Win_create(received, int(bytes, MPI_ADDRESS_KIND), bytes, MPI_INFO_NULL, MPI_COMM_WORLD, win, e)
  call MPI_Win_create_keyval(MPI_WIN_DUP_FN, MPI_WIN_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND, e)
  call MPI_Win_set_attr(win, key, 1_MPI_ADDRESS_KIND, e)
  call MPI_Win_fence(0, win, e)
  call MPI_Put(rank, 1, MPI_INTEGER, modulo(rank + 1, ranks), 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, win, e)
  call MPI_Win_fence(0, win, e)
  call MPI_Win_free(win, e)
  if (win /= MPI_WIN_NULL .or. received(1) /= modulo(rank - 1, ranks)) error stop "ring"

  call MPI_Allreduce(MPI_IN_PLACE, received, 1, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, e)
  call MPI_Sendrecv_replace(received, 1, MPI_INTEGER, rank, 9, rank, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
  if (received(1) /= ranks - 1 .or. any(transfer(MPI_STATUS_IGNORE, [0]) /= 0)) error stop "sentinels"
  call MPI_Get_library_version(library, bytes, e)
  print '(a, i0, 2a)', "rank=", rank, " library=", library(:index(library, " ") - 1)
  call MPI_Finalize(e)
end program
