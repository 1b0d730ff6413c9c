! RUN: ranks=1
! RUN: ranks=3 configs=*
! With mpi_f08, a strided section is the array of its elements, in calls that outlast their statement too.
program array_sections
  use mpi_f08
  implicit none
  integer, parameter :: n = 7
  integer :: rank, ranks, left, right, i
  integer, asynchronous :: a(n, n, n), b(n, n, n), expected(n, n, n)
  type(MPI_Request) :: requests(2)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  a = cube(rank)
  call messages()
  call datatypes()
  call components()
  call windows()
  call collectives()
  call files_and_packing()
  call refusals()
  call MPI_Finalize()
contains
  function cube(owner)
    integer, intent(in) :: owner
    integer :: cube(n, n, n), j
    cube = reshape([(1000*owner + j, j=1, n**3)], [n, n, n])
  end function

  subroutine start()
    b = -1
    expected = -1
  end subroutine

  subroutine check(what)
    character(len=*), intent(in) :: what
    call MPI_F_sync_reg(b(1, :, :))
    if (any(b /= expected)) error stop what
    call start()
  end subroutine

  ! Every count from nothing to the whole section, between sections of different shapes.
  subroutine messages()
    integer :: theirs(n, n, n), stream(48), count, got
    type(MPI_Status) :: statuses(2)
    theirs = cube(left)
    call start()
    do count = 0, 48
      call MPI_Irecv(b(2:4, 7:1:-2, 1:4), 48, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
      call MPI_Isend(a(1:7:2, 2:3, 6:1:-1), count, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
      call MPI_Waitall(2, requests, statuses)
      call MPI_Get_count(statuses(1), MPI_INTEGER, got)
      if (got /= count) error stop "the count"
      stream = reshape(theirs(1:7:2, 2:3, 6:1:-1), [48])
      expected(2:4, 7:1:-2, 1:4) = reshape(stream(:count), [3, 4, 4], pad=[-1])
      call check("messages")
    end do
    call MPI_Sendrecv(a(1, 1:0, 1), 0, MPI_INTEGER, right, 0, b(1, 1:0, :), 0, MPI_INTEGER, left, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call check("empty sections")
  end subroutine

  ! A datatype's displacements count in the section's elements, even where one of its own spans a gap.
  subroutine datatypes()
    type(MPI_Datatype) :: spaced
    call MPI_Type_vector(2, 2, 4, MPI_INTEGER, spaced)
    call MPI_Type_commit(spaced)
    call MPI_Irecv(b(3, :, 1), 1, spaced, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Type_free(spaced)
    call MPI_Send(a(2, 2, :), 2, MPI_2INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    expected(3, [1, 2, 5, 6], 1) = a(2, 2, 1:4)
    call check("derived datatypes")
    call MPI_Isendrecv(a(1, :, 1), 3_8, MPI_INTEGER8, 0, 0, b(1:3, 1:2, 1), 3_8, MPI_INTEGER8, 0, 0, &
                       MPI_COMM_SELF, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    expected(1:3, 1:2, 1) = reshape(a(1, 1:6, 1), [3, 2])
    call check("elements that span gaps")
  end subroutine

  subroutine components()
    type :: particle
      double precision :: mass
      integer :: tag
    end type
    type(particle), asynchronous, target :: particles(5)
    type(MPI_Datatype) :: tags
    character(len=3), asynchronous :: words(4)
    particles = particle(1.5, 0)
    words = "---"
    call MPI_Type_create_resized(MPI_INTEGER, 0_8, storage_size(particles, 8)/8, tags)
    call MPI_Type_commit(tags)
    call MPI_Irecv(particles(3)%tag, 3, tags, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Type_free(tags)
    call MPI_Send([3, 4, 5], 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call MPI_Sendrecv([1, 2], 2, MPI_INTEGER, 0, 0, particles%tag, 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, &
                      MPI_STATUS_IGNORE)
    if (any(particles%tag /= [1, 2, 3, 4, 5]) .or. any(particles%mass /= 1.5)) error stop "components"
    call MPI_Irecv(words(::2), 5, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Send("hello", 5, MPI_CHARACTER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    if (any(words /= ["hel", "---", "lo-", "---"])) error stop "strings"
  end subroutine

  subroutine windows()
    integer, asynchronous :: exposed(n, 2)
    integer :: theirs(n, n, n)
    type(MPI_Win) :: win
    exposed = 0
    call MPI_Win_create(exposed, 8_8*n, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Put(a(1, :, 1), n, MPI_INTEGER, right, 0_8, n, MPI_INTEGER, win)
    call MPI_Accumulate(a(2, 2, :), n, MPI_INTEGER, right, 1_8*n, n, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(b(1, :, 1), n, MPI_INTEGER, right, 0_8, n, MPI_INTEGER, win)
    call MPI_Get_accumulate(a(3, :, 3), n, MPI_INTEGER, b(5, 5, :), n, MPI_INTEGER, right, 1_8*n, n, &
                            MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Fetch_and_op(a(1, :, 1), b(7, :, 7), MPI_INTEGER, right, 0_8, MPI_NO_OP, win)
    call MPI_Win_fence(0, win)
    call MPI_Win_free(win)
    expected(1, :, 1) = a(1, :, 1)
    expected(5, 5, :) = a(2, 2, :)
    expected(7, 1, 7) = a(1, 1, 1)
    call check("gets")
    theirs = cube(left)
    if (any(exposed(:, 2) /= theirs(2, 2, :) + theirs(3, :, 3))) error stop "accumulates"
  end subroutine

  subroutine collectives()
    integer :: first(n, n, n), round, offset
    first = cube(0)
    offset = 500*ranks*(ranks - 1)
    call MPI_Iallreduce(a(1, :, :), b(:, 2, :), n*n, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
    call MPI_Iallgatherv(a(4, :, 4), 1, MPI_INTEGER, b(1, 5, :), [(1, i=1, ranks)], [(2*i, i=0, ranks - 1)], &
                         MPI_INTEGER, MPI_COMM_WORLD, requests(2))
    b(1, 5, 2) = 77
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    expected(:, 2, :) = ranks*first(1, :, :) + offset
    expected(1, 5, 1:2*ranks:2) = [(first(4, 1, 4) + 1000*i, i=0, ranks - 1)]
    expected(1, 5, 2) = 77
    call check("nonblocking collectives")

    call MPI_Allreduce_init(MPI_IN_PLACE, b(6, :, 6), n, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &
                            requests(1))
    do round = 1, 3
      b(6, :, 6) = a(:, round, 1)
      call MPI_Start(requests(1))
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      expected(6, :, 6) = ranks*first(:, round, 1) + offset
      call check("persistent collectives")
    end do
    call MPI_Request_free(requests(1))

    b(2, 2, :) = rank
    call MPI_Bcast(b(2, 2, :), n - 1, MPI_INTEGER, ranks - 1, MPI_COMM_WORLD)
    call MPI_Reduce_local(a(1, 1, :), b(2, 2, :), n, MPI_INTEGER, MPI_SUM)
    expected(2, 2, :) = a(1, 1, :) + [(ranks - 1, i=1, n - 1), rank]
    call check("blocking collectives")
  end subroutine

  subroutine files_and_packing()
    type(MPI_File) :: file
    integer(MPI_ADDRESS_KIND) :: position
    integer :: packed(2, n)
    call MPI_File_open(MPI_COMM_WORLD, "sections.dat", MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
    call MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL)
    call MPI_File_set_view(file, 0_8, MPI_INTEGER, MPI_INTEGER, "external32", MPI_INFO_NULL)
    call MPI_File_write_ordered(file, a(3, :, 2), n, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_iread_at_all(file, 1_8*n*rank, b(4, 4, :), n, MPI_INTEGER, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call MPI_File_close(file)
    expected(4, 4, :) = a(3, :, 2)
    call check("files")
    position = 0
    call MPI_Pack_external("external32", a(5, :, 5), n, MPI_INTEGER, packed(1, :), 4_8*n, position)
    position = 0
    call MPI_Unpack_external("external32 ", packed(1, :), 4_8*n, position, b(1, :, 2), n, MPI_INTEGER)
    expected(1, :, 2) = a(5, :, 5)
    call check("packing")
  end subroutine

  subroutine refusals()
    type(MPI_Win) :: win
    integer :: e
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Isend(a(1, :, 1), n + 1, MPI_INTEGER, rank, 0, MPI_COMM_WORLD, requests(1), e)
    if (e /= MPI_ERR_COUNT) error stop "a count beyond the section"
    call MPI_Win_create(b(1:n:merge(2, 1, rank == 0), 1, 1), 8_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, e)
    if (e == MPI_SUCCESS .or. (rank == 0 .and. e /= MPI_ERR_BUFFER)) error stop "a window with gaps"
  end subroutine
end program
