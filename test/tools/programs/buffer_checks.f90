! What the programs from test/harness/buffer_programs.py share. Both ranks hold the same data.
module buffer_checks
  use mpi_f08
  implicit none
  integer, parameter :: TAKEN = 0, REFUSED = 1, EITHER = 2, ROOM = 8192
  type cell
    integer :: x, y, z
  end type
  integer(1), volatile :: wire(ROOM), exposed(ROOM)
  integer, volatile :: zero = 0
  integer :: n, e, peer, position, failures = 0, cases = 0, refusals = 0
  integer(MPI_ADDRESS_KIND) :: place
  type(MPI_Comm) :: world
  type(MPI_Request) :: request, other
  type(MPI_Datatype) :: run_of(16)
  type(MPI_File) :: file
  type(MPI_Win) :: win
contains
  subroutine start()
    integer :: rank, bytes
    world = MPI_COMM_WORLD
    call MPI_Init()
    call MPI_Comm_rank(world, rank)
    peer = 1 - rank
    do bytes = 1, size(run_of)
      call MPI_Type_contiguous(bytes, MPI_BYTE, run_of(bytes))
      call MPI_Type_commit(run_of(bytes))
    end do
    call MPI_File_open(MPI_COMM_SELF, "buffers." // achar(48 + rank), &
                       MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file)
    call MPI_Win_create(exposed, 1_8*ROOM, 1, MPI_INFO_NULL, world, win)
    call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
    call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN)
  end subroutine

  subroutine finish()
    call MPI_Win_free(win)
    call MPI_File_close(file)
    call MPI_Finalize()
    if (failures > 0) error stop
    if (peer == 1) print "(i0, a, i0, a)", cases, " cases, ", refusals, " refused"
  end subroutine

  subroutine begin(bytes)
    integer(1), intent(in) :: bytes(:)
    n = size(bytes)
    wire(:n) = bytes
    cases = cases + 1
  end subroutine

  ! What gfortran leaves undefined in a descriptor then looks like a size, and a dead temporary changes.
  recursive subroutine dirty_the_stack()
    integer(8), volatile :: junk(3000)
    junk = 24 + 8*modulo(cases, 3)
  end subroutine

  subroutine fail(number, what)
    integer, intent(in) :: number
    character(*), intent(in) :: what
    print "(a, i0, 2a)", "case_", number, ": ", what
    failures = failures + 1
  end subroutine

  logical function succeeded(number, outcome)
    integer, intent(in) :: number, outcome
    integer :: error_class
    call MPI_Error_class(e, error_class)
    succeeded = e == MPI_SUCCESS
    if (succeeded .and. outcome == REFUSED) then
      print "(a, i0, a)", "case_", number, ": a temporary was taken"
      error stop
    end if
    if (succeeded) return
    if (error_class /= MPI_ERR_BUFFER .or. outcome == TAKEN) call fail(number, "an error")
    refusals = refusals + 1
  end function

  subroutine compare(number, got, expected)
    integer, intent(in) :: number
    integer(1), intent(in) :: got(:), expected(:)
    if (size(got) /= size(expected)) error stop "the sizes differ"
    if (any(got /= expected)) call fail(number, "wrong bytes")
  end subroutine

  function identity(order)
    integer, intent(in) :: order
    real(8) :: identity(order, order)
    integer :: i, j
    identity = reshape([((merge(1, 0, i == j), i=1, order), j=1, order)], [order, order])
  end function

  elemental integer(1) function make_i1(i)
    integer, intent(in) :: i
    make_i1 = int(modulo(i, 251) - 125, 1)
  end function

  elemental integer(2) function make_i2(i)
    integer, intent(in) :: i
    make_i2 = int(17*i, 2)
  end function

  elemental integer function make_i4(i)
    integer, intent(in) :: i
    make_i4 = 65793*i
  end function

  elemental integer(8) function make_i8(i)
    integer, intent(in) :: i
    make_i8 = 4294967811_8*i
  end function

  elemental real function make_r4(i)
    integer, intent(in) :: i
    make_r4 = i + 0.25
  end function

  elemental real(8) function make_r8(i)
    integer, intent(in) :: i
    make_r8 = i + 0.25d0
  end function

  elemental complex(8) function make_c8(i)
    integer, intent(in) :: i
    make_c8 = cmplx(i, -i, 8)
  end function

  elemental logical function make_flag(i)
    integer, intent(in) :: i
    make_flag = poppar(i) == 1
  end function

  elemental character(3) function make_text(i)
    integer, intent(in) :: i
    make_text = achar(48 + modulo(i, 64)) // achar(48 + i/64) // '.'
  end function

  elemental character(2, 4) function make_wide(i)
    integer, intent(in) :: i
    make_wide = char(300 + i, 4) // char(5000 - i, 4)
  end function

  elemental type(cell) function make_cell(i)
    integer, intent(in) :: i
    make_cell = cell(i, -i, 7*i)
  end function
end module
