! RUN: ranks=1,3 configs=*
! `use mpi_f08`: typed handles, optional ierror, large counts, statuses and callbacks.
module module_mpi_f08_callbacks
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
contains
  subroutine add_wide(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer(MPI_COUNT_KIND) :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: from(:), into(:)
    if (datatype /= MPI_INTEGER) error stop "the operation's datatype"
    call c_f_pointer(invec, from, [len])
    call c_f_pointer(inoutvec, into, [len])
    into = into + from
  end subroutine

  subroutine add(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer(MPI_COUNT_KIND) :: wide
    wide = len
    call add_wide(invec, inoutvec, wide, datatype)
  end subroutine

  subroutine query(extra_state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    type(MPI_Status) :: status
    integer :: ierror
    status%MPI_TAG = int(extra_state)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine release(extra_state, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    integer :: ierror
    extra_state = -1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(extra_state, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    logical :: complete
    integer :: ierror
    error stop "cancelled"
  end subroutine
end module

program module_mpi_f08
  use module_mpi_f08_callbacks
  implicit none
  integer :: rank, ranks, level
  call MPI_Init_thread(MPI_THREAD_FUNNELED, level)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call windows()
  call operations()
  call requests()
  call MPI_Finalize()
contains
  subroutine windows()
    integer, asynchronous :: counter(1), fetched(1)
    integer :: key, e, first_handle
    type(MPI_Win) :: win
    type(MPI_Request) :: request
    counter = 0
    call MPI_Win_create(counter, 4_8, 4_8, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_create_keyval(MPI_WIN_DUP_FN, MPI_WIN_NULL_DELETE_FN, key, 0_8)
    call MPI_Win_set_attr(win, key, 1_8)
    call MPI_Win_lock_all(0, win)
    call MPI_Accumulate([1], 1_8, MPI_INTEGER, 0, 0_8, 1_8, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_flush(0, win)
    call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_Rget(fetched, 1, MPI_INTEGER, 0, 0_8, 1, MPI_INTEGER, win, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_F_sync_reg(fetched)
    if (fetched(1) /= ranks .or. request /= MPI_REQUEST_NULL) error stop "counter"
    call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
    call MPI_Put(fetched, 2_8**32 + 1, MPI_INTEGER, 0, 0_8, 2_8**32 + 1, MPI_INTEGER, win, e)
    if (e /= MPI_ERR_RMA_RANGE) error stop "a large count was cut short"
    call MPI_Win_unlock_all(win)
    call MPI_Allreduce(win%MPI_VAL, first_handle, 1, MPI_INTEGER, MPI_MIN, MPI_COMM_WORLD)
    if (first_handle /= win%MPI_VAL) error stop "the ranks' handles differ"
    call MPI_Win_free(win)
    if (.not. (win == MPI_WIN_NULL)) error stop "freed window"
  end subroutine

  subroutine operations()
    type(MPI_Op) :: op, wide_op
    type(MPI_Datatype) :: huge_type, parts(1)
    integer(MPI_COUNT_KIND) :: bytes, counts(1)
    integer(MPI_ADDRESS_KIND) :: addresses(1)
    integer :: sums(2), integers(1)
    call MPI_Op_create(add, .true., op)
    call MPI_Op_create_c(add_wide, .true., wide_op)
    call MPI_Allreduce([1, 2], sums, 2, MPI_INTEGER, op, MPI_COMM_WORLD)
    call MPI_Reduce_local([10, 20], sums, 2, MPI_INTEGER, wide_op)
    if (any(sums /= [ranks + 10, 2*ranks + 20])) error stop "user operations"
    call MPI_Type_contiguous(2_8**33, MPI_REAL8, huge_type)
    call MPI_Type_size(huge_type, bytes)
    call MPI_Type_get_contents(huge_type, 1_8, 1_8, 1_8, 1_8, integers, addresses, counts, parts)
    if (bytes /= 2_8**36 .or. counts(1) /= 2_8**33 .or. parts(1) /= MPI_REAL8) error stop "large datatype"
    if (MPI_Aint_diff(MPI_Aint_add(bytes, 3_8), bytes) /= 3) error stop "address arithmetic"
  end subroutine

  subroutine requests()
    integer(MPI_ADDRESS_KIND), volatile :: state
    integer, target :: space(100)
    integer :: bytes, old_status(MPI_STATUS_SIZE)
    type(MPI_Request) :: request
    type(MPI_Status) :: status
    type(c_ptr) :: detached
    state = 42
    call MPI_Grequest_start(query, release, cancel, state, request)
    call MPI_Grequest_complete(request)
    call MPI_Wait(request, status)
    call MPI_Status_f082f(status, old_status)
    if (old_status(MPI_TAG) /= 42 .or. state /= -1) error stop "generalized request"
    call MPI_Buffer_attach(space, 400)
    call MPI_Buffer_detach(detached, bytes)
    if (.not. c_associated(detached, c_loc(space)) .or. bytes /= 400) error stop "detached buffer"
  end subroutine
end program
