! RUN: ranks=2
! From Fortran, sizes and displacements keep all 64 bits, and a base is a TYPE(C_PTR) or an integer.
program fortran_sizes_and_pointers
  use, intrinsic :: iso_c_binding
  use mpi
  implicit none
  integer, parameter :: wide = MPI_ADDRESS_KIND
  integer :: rank, other, e
  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  other = 1 - rank
  call large_windows()
  call large_allocations()
  call both_forms_of_base()
  call MPI_Finalize(e)
contains
  ! Each rank writes the byte at `place` in the other's window, which is `cell` there.
  subroutine exchange_and_free(win, place, cell)
    integer :: win
    integer(wide) :: place
    integer(1), target :: cell
    integer(1), asynchronous :: mark
    mark = int(rank + 1, 1)
    cell = 0
    call MPI_Win_fence(0, win, e)
    call MPI_Put(mark, 1, MPI_INTEGER1, other, place, 1, MPI_INTEGER1, win, e)
    call MPI_Win_fence(0, win, e)
    if (cell /= other + 1) error stop "the byte went elsewhere"
    call MPI_Win_free(win, e)
  end subroutine

  subroutine large_windows()
    interface
      type(c_ptr) function mmap(address, bytes, protection, flags, fd, offset) bind(C)
        import
        type(c_ptr), value :: address
        integer(c_size_t), value :: bytes, offset
        integer(c_int), value :: protection, flags, fd
      end function
    end interface
    integer(wide), parameter :: bytes = 8488608000_wide
    integer, parameter :: read_write = 3, private_anonymous_noreserve = int(z'4022')
    integer(1), pointer, contiguous :: memory(:)
    integer(wide) :: value, last, their_last
    type(c_ptr) :: pointer
    integer :: win
    logical :: found
    pointer = mmap(c_null_ptr, bytes, read_write, private_anonymous_noreserve, -1, 0_c_size_t)
    if (transfer(pointer, value) == -1) error stop "no address space"
    call c_f_pointer(pointer, memory, [bytes])
    call MPI_Win_create(memory, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, win, e)
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, e)
    if (value /= bytes) error stop "window size"
    call exchange_and_free(win, bytes - 1, memory(bytes))

    call MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, win, e)
    call MPI_Win_attach(win, memory, bytes, e)
    call MPI_Get_address(memory(bytes), last, e)
    call MPI_Sendrecv(last, 1, MPI_AINT, other, 0, their_last, 1, MPI_AINT, other, 0, MPI_COMM_WORLD, &
                      MPI_STATUS_IGNORE, e)
    call exchange_and_free(win, their_last, memory(bytes))
  end subroutine

  ! Cut to 32 bits, the size would be granted.
  subroutine large_allocations()
    integer(wide), parameter :: bytes = 2_wide**45 + 8
    integer(wide) :: address
    type(c_ptr) :: pointer
    integer :: win, errors(6)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, e)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
    call MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, pointer, win, errors(1))
    call MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, address, win, errors(2))
    call MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_SELF, pointer, win, errors(3))
    call MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_SELF, address, win, errors(4))
    call MPI_Alloc_mem(bytes, MPI_INFO_NULL, pointer, errors(5))
    call MPI_Alloc_mem(bytes, MPI_INFO_NULL, address, errors(6))
    if (any(errors /= MPI_ERR_NO_MEM)) error stop "a size was cut short"
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL, e)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL, e)
  end subroutine

  subroutine both_forms_of_base()
    integer(wide) :: address, bytes
    type(c_ptr) :: pointer
    integer(1), pointer :: cell
    integer :: win, unit
    call MPI_Win_allocate(1_wide, 1, MPI_INFO_NULL, MPI_COMM_WORLD, pointer, win, e)
    call c_f_pointer(pointer, cell)
    call exchange_and_free(win, 0_wide, cell)
    call MPI_Win_allocate(1_wide, 1, MPI_INFO_NULL, MPI_COMM_WORLD, address, win, e)
    call c_f_pointer(transfer(address, pointer), cell)
    call exchange_and_free(win, 0_wide, cell)

    call MPI_Alloc_mem(1_wide, MPI_INFO_NULL, address, e)
    call c_f_pointer(transfer(address, pointer), cell)
    call MPI_Win_create(cell, 1_wide, 1, MPI_INFO_NULL, MPI_COMM_WORLD, win, e)
    call exchange_and_free(win, 0_wide, cell)
    call MPI_Free_mem(cell, e)

    call MPI_Win_allocate_shared(1_wide, 1, MPI_INFO_NULL, MPI_COMM_SELF, address, win, e)
    call MPI_Win_shared_query(win, 0, bytes, unit, pointer, e)
    if (transfer(pointer, address) /= address .or. bytes /= 1) error stop "shared query"
    call MPI_Win_free(win, e)
  end subroutine
end program
