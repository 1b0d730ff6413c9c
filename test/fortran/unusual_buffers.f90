! RUN: ranks=2 configs=sm,pt2pt-tcp,ucx-disorder
! With mpi_f08, the buffers and calls that the seeded programs of tools/fortran_buffers leave out.
program unusual_buffers
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: compiler_version
  use mpi_f08
  implicit none
  type :: cell
    integer :: heat, mass
  end type
  type, extends(cell) :: moving_cell
    integer :: speed
  end type
  type(MPI_Comm) :: world
  type(MPI_Request) :: request
  integer :: rank, e, i
  if (MPI_SUBARRAYS_SUPPORTED) error stop "MPI_SUBARRAYS_SUPPORTED"
  call MPI_Init()
  world = MPI_COMM_WORLD
  call MPI_Comm_rank(world, rank)
  call dirty_the_stack()
  call unallocated()
  call constants([1, 2, 3, 4])
  call sentinels()
  call polymorphic()
  call unmarked_temporaries()
  call addresses()
  call polling()
  call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
  call c_descriptors()
  call kept_memory()
  call misdescribed()
  call MPI_Finalize()
contains
  recursive subroutine dirty_the_stack()
    integer(8), volatile :: junk(2000)
    junk = 3
  end subroutine

  subroutine unallocated()
    integer, allocatable :: everyone(:)
    if (rank == 0) allocate (everyone(2))
    call MPI_Gather(rank, 1, MPI_INTEGER, everyone, 1, MPI_INTEGER, 0, world)
    if (rank == 0) everyone = 10*everyone
    call MPI_Iscatter(everyone, 1, MPI_INTEGER, i, 1, MPI_INTEGER, 0, world, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (i /= 10*rank) error stop "an array that only the root allocates"
  end subroutine

  ! The values are in read-only memory, so a copy must not go back.
  subroutine constants(values)
    integer, intent(in) :: values(:)
    integer :: sums(2)
    call MPI_Allreduce(values(::2), sums, 2, MPI_INTEGER, MPI_SUM, world)
    if (any(sums /= [2, 6])) error stop "a section of constants"
    call MPI_Iallreduce([5, 6], sums, 2, MPI_INTEGER, MPI_SUM, world, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_F_sync_reg(sums)
    if (any(sums /= [10, 12])) error stop "a constant array"
  end subroutine

  subroutine sentinels()
    type(cell), volatile :: cells(2)
    integer(MPI_ADDRESS_KIND) :: address
    type(MPI_Datatype) :: absolute
    cells = [cell(1, 2), cell(3, 4)]
    call MPI_Allreduce(MPI_IN_PLACE, cells%mass, 2, MPI_INTEGER, MPI_SUM, world)
    call MPI_Iallreduce(MPI_IN_PLACE, cells(1)%heat, 1, MPI_INTEGER, MPI_SUM, world, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_Get_address(cells(2)%heat, address)
    call MPI_Type_create_hindexed(1, [1], [address], MPI_INTEGER, absolute)
    call MPI_Type_commit(absolute)
    call MPI_Iallgather(MPI_BOTTOM, 1, absolute, cells(2)%mass, 1, MPI_INTEGER, MPI_COMM_SELF, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_Type_free(absolute)
    if (any(cells%heat /= [2, 3]) .or. any(cells%mass /= [4, 3])) error stop "sentinels"
  end subroutine

  subroutine polymorphic()
    class(*), allocatable :: anything(:)
    class(cell), allocatable :: one
    integer, volatile :: got(3)
    allocate (anything, source=[7, 8, 9])
    allocate (one, source=moving_cell(4, 5, 6))
    call MPI_Allreduce(anything, got, 3, MPI_INTEGER, MPI_MAX, world)
    if (any(got /= [7, 8, 9])) error stop "CLASS(*)"
    call MPI_Allreduce(one, got, 3, MPI_INTEGER, MPI_MAX, world)
    if (any(got /= [4, 5, 6])) error stop "an extended type"
    call MPI_Iallreduce(anything, got, 3, MPI_INTEGER, MPI_MAX, world, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(got /= [7, 8, 9])) error stop "CLASS(*), nonblocking"
  end subroutine

  function allocated_result()
    integer, allocatable :: allocated_result(:)
    allocated_result = [(rank + i, i=1, 4)]
  end function

  ! Nothing tells these from variables, so they must be read before the call returns.
  subroutine unmarked_temporaries()
    integer, volatile :: total, sums(4), exposed(64)
    type(MPI_Request) :: requests(2)
    type(MPI_Win) :: win
    if (rank == 1) call MPI_Recv(i, 0, MPI_INTEGER, 0, 0, world, MPI_STATUS_IGNORE)
    call start_sums(total, sums, requests)
    call dirty_the_stack()
    if (rank == 0) call MPI_Send(i, 0, MPI_INTEGER, 1, 0, world)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    if (total /= 41 .or. any(sums /= [3, 5, 7, 9])) error stop "expressions in collectives"
    call MPI_Win_create(exposed, 256_8, 4, MPI_INFO_NULL, world, win)
    call MPI_Win_fence(0, win)
    do i = 1, 64
      call MPI_Put(100*i, 1, MPI_INTEGER, 1 - rank, i - 1_8, 1, MPI_INTEGER, win)
    end do
    call MPI_Win_fence(0, win)
    do i = 1, 64
      call MPI_Accumulate(3*i, 1, MPI_INTEGER, 1 - rank, i - 1_8, 1, MPI_INTEGER, MPI_SUM, win)
    end do
    call MPI_Win_fence(0, win)
    if (any(exposed /= [(103*i, i=1, 64)])) error stop "expressions in puts and accumulates"
    call MPI_Win_free(win)
  end subroutine

  subroutine start_sums(total, sums, requests)
    integer, volatile :: total, sums(4)
    type(MPI_Request) :: requests(2)
    call MPI_Iallreduce(rank + 20, total, 1, MPI_INTEGER, MPI_SUM, world, requests(1))
    call MPI_Iallreduce(allocated_result(), sums, 4, MPI_INTEGER, MPI_SUM, world, requests(2))
  end subroutine

  subroutine addresses()
    integer, target :: grid(3, 3)
    integer, pointer :: memory(:)
    integer(MPI_ADDRESS_KIND) :: address
    type(c_ptr) :: base
    call MPI_Get_address(grid(2, 3:1:-1), address)
    if (address /= transfer(c_loc(grid(2, 3)), address)) error stop "the address of a section"
    call MPI_Sizeof(grid(2, :), i)
    if (i /= 4) error stop "the size of a section's elements"
    call MPI_Alloc_mem(400_8, MPI_INFO_NULL, base)
    call c_f_pointer(base, memory, [100])
    call MPI_Buffer_attach(memory, 400)
    call MPI_Buffer_detach(base, i)
    if (.not. c_associated(base, c_loc(memory))) error stop "the attached buffer"
    memory(0:) => memory
    call MPI_Free_mem(memory)
  end subroutine

  ! Only MPI_F_sync_reg keeps the compiler from assuming that the flag is still what it stored.
  subroutine polling()
    integer :: flags(2)
    call MPI_Recv_init(flags, 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    flags = 0
    call MPI_F_sync_reg(flags)
    call MPI_Start(request)
    call MPI_Send([1, 2], 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_F_sync_reg(flags)
    if (any(flags /= [1, 2])) error stop "MPI_F_sync_reg"
    call MPI_Request_free(request)
  end subroutine

  subroutine c_descriptors()
    interface
      subroutine bound_allreduce(sendbuf, recvbuf, count, datatype, op, comm, ierror) &
        bind(C, name="MPI_Allreduce_f08ts")
        import
        type(*), dimension(..) :: sendbuf, recvbuf
        integer(c_int) :: count, datatype, op, comm, ierror
      end subroutine
    end interface
    integer :: grid(2, 3)
    grid = reshape([1, 0, 2, 0, 3, 0], [2, 3])
    call bound_allreduce(grid(1, :), grid(2, 3:1:-1), 3, MPI_INTEGER%MPI_VAL, MPI_SUM%MPI_VAL, world%MPI_VAL, e)
    if (index(compiler_version(), "version 8.") > 0) then
      call refused("BIND(C), for which gfortran 8 has no descriptors")
    else if (any(grid(2, :) /= [6, 4, 2])) then
      error stop "BIND(C)"
    end if
  end subroutine

  subroutine refused(what)
    character(len=*), intent(in) :: what
    call MPI_Error_class(e, i)
    if (i /= MPI_ERR_BUFFER) error stop what
  end subroutine

  subroutine kept_memory()
    type(cell) :: cells(100)
    integer(MPI_ADDRESS_KIND) :: address
    type(MPI_Win) :: win
    cells = cell(1, 2)
    call MPI_Win_create(cells%mass, 400_8, 4, MPI_INFO_NULL, world, win, e)
    call refused("a window over a temporary")
    call MPI_Win_create_dynamic(MPI_INFO_NULL, world, win)
    call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
    call MPI_Win_attach(win, cells%mass, 4_8, e)
    call refused("attaching a temporary to a window")
    call MPI_Win_free(win)
    call MPI_Buffer_attach(cells%mass, 400, e)
    call refused("sending through a temporary")
    call MPI_Get_address(cells%mass, address, e)
    call refused("the address of a temporary")
  end subroutine

  subroutine misdescribed()
    class(cell), allocatable :: extended(:)
    class(*), allocatable :: anything(:)
    type(cell), target :: cells(4)
    integer, pointer :: masses(:)
    allocate (extended(4), source=moving_cell(1, 2, 3))
    allocate (anything, source=[7, 8, 9])
    call MPI_Irecv(extended(::2), 6, MPI_INTEGER, MPI_PROC_NULL, 0, world, request, e)
    call refused("a section of an extended type")
    call MPI_Irecv(anything(::2), 2, MPI_INTEGER, MPI_PROC_NULL, 0, world, request, e)
    call refused("a section of CLASS(*)")
    masses => cells%mass
    if (index(compiler_version(), "version 12.") > 0) call through_pointer(masses)
  end subroutine

  subroutine through_pointer(masses)
    integer, pointer :: masses(:)
    call MPI_Irecv(masses(2:), 3, MPI_INTEGER, MPI_PROC_NULL, 0, world, request, e)
    call refused("a pointer to components, associated elsewhere")
  end subroutine
end program
