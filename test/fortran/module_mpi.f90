! RUN: ranks=1,2
! `use mpi`: both forms of base pointer, 64-bit sizes, callbacks, and attributes that cross to and from C.
module module_mpi_callbacks
  use mpi
  implicit none
  integer :: seen_win = -1, seen_code = -1
  integer(MPI_ADDRESS_KIND) :: deleted = 0
contains
  subroutine on_error(win, code)
    integer :: win, code
    seen_win = win
    seen_code = code
  end subroutine

  subroutine add_state(comm, key, state, before, after, keep, e)
    integer :: comm, key, e
    integer(MPI_ADDRESS_KIND) :: state, before, after
    logical :: keep
    after = before + state
    keep = comm == MPI_COMM_WORLD .and. key /= MPI_KEYVAL_INVALID
    e = MPI_SUCCESS
  end subroutine

  subroutine note_deletion(comm, key, value, state, e)
    integer :: comm, key, e
    integer(MPI_ADDRESS_KIND) :: value, state
    deleted = value
    e = MPI_SUCCESS
  end subroutine
end module

program module_mpi
  use, intrinsic :: iso_c_binding
  use module_mpi_callbacks
  implicit none
  integer :: rank, ranks, e
  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call base_pointers()
  call large_window()
  call attributes()
  call collectives()
  call MPI_Finalize(e)
contains
  subroutine base_pointers()
    type(c_ptr) :: pointer
    integer(MPI_ADDRESS_KIND) :: address, bytes
    integer :: win, unit, handler
    real(8), pointer :: numbers(:)
    call MPI_Win_allocate_shared(16_8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, pointer, win, e)
    call MPI_Win_shared_query(win, rank, bytes, unit, address, e)
    if (address /= transfer(pointer, address) .or. bytes /= 16) error stop "shared query"
    call MPI_Win_create_errhandler(on_error, handler, e)
    call MPI_Win_set_errhandler(win, handler, e)
    call MPI_Win_unlock(0, win, e)
    if (e /= MPI_ERR_RMA_SYNC .or. seen_code /= e .or. seen_win /= win) error stop "error handler"
    call MPI_Win_free(win, e)

    call MPI_Alloc_mem(16_8, MPI_INFO_NULL, pointer, e)
    call c_f_pointer(pointer, numbers, [2])
    call MPI_Sizeof(numbers, unit, e)
    if (unit /= 8) error stop "MPI_Sizeof"
    call MPI_Free_mem(numbers, e)
  end subroutine

  subroutine large_window()
    integer(MPI_ADDRESS_KIND), parameter :: bytes = 8488608000_8
    integer(MPI_ADDRESS_KIND) :: value
    integer(1), allocatable :: untouched(:)
    integer :: win, failed
    logical :: found
    allocate (untouched(bytes), stat=failed)
    if (failed /= 0) return
    call MPI_Win_create(untouched, bytes, 1, MPI_INFO_NULL, MPI_COMM_SELF, win, e)
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, e)
    if (value /= bytes) error stop "window size"
    call MPI_Win_free(win, e)
  end subroutine

  subroutine attributes()
    interface
      type(c_ptr) function c_comm(comm) bind(C, name="MPI_Comm_f2c")
        import
        integer(c_int), value :: comm
      end function
      subroutine c_get(comm, key, value, found) bind(C, name="MPI_Comm_get_attr")
        import
        type(c_ptr), value :: comm
        integer(c_int), value :: key
        type(c_ptr) :: value
        integer(c_int) :: found
      end subroutine
      subroutine c_set(comm, key, value) bind(C, name="MPI_Comm_set_attr")
        import
        type(c_ptr), value :: comm, value
        integer(c_int), value :: key
      end subroutine
    end interface
    integer(MPI_ADDRESS_KIND), parameter :: big = 2_8**40
    integer(MPI_ADDRESS_KIND), pointer :: seen_from_c
    integer(MPI_ADDRESS_KIND) :: value
    type(c_ptr) :: pointer
    integer :: key, copy, c_found
    logical :: found
    call MPI_Comm_create_keyval(add_state, note_deletion, key, 5_8, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, big, e)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
    call c_get(c_comm(copy), key, pointer, c_found)
    call c_f_pointer(pointer, seen_from_c)
    if (seen_from_c /= big + 5) error stop "Fortran's attribute in C"
    call c_set(c_comm(copy), key, transfer(1234_8, pointer))
    call MPI_Comm_get_attr(copy, key, value, found, e)
    if (deleted /= big + 5 .or. value /= 1234) error stop "C's attribute in Fortran"
    call MPI_Comm_free(copy, e)
  end subroutine

  subroutine collectives()
    integer :: values(ranks), i, graph, sources, targets, dims(1), place(1)
    logical :: weighted, periodic(1)
    values = rank
    call MPI_Alltoallw(MPI_IN_PLACE, [0], [0], [-1], values, [(1, i=1, ranks)], [(4*i, i=0, ranks - 1)], &
                       [(MPI_INTEGER, i=1, ranks)], MPI_COMM_WORLD, e)
    if (any(values /= [(i, i=0, ranks - 1)])) error stop "alltoallw"
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [rank], MPI_UNWEIGHTED, 1, [rank], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, sources, targets, weighted, e)
    if (weighted) error stop "MPI_UNWEIGHTED"
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., graph, e)
    call MPI_Cart_get(graph, 1, dims, periodic, place, e)
    if (periodic(1) .neqv. .true.) error stop "logical array"
  end subroutine
end program
