! RUN: ranks=1,3
! mpif.h in fixed form: sentinels, strings, indices, Cray pointers and
! MPI-1's calls with their default-integer addresses and attributes.
      program fixed_form
      implicit none
      include 'mpif.h'
      integer rank, ranks, e
      call MPI_INIT(e)
      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, e)
      call MPI_COMM_SIZE(MPI_COMM_WORLD, ranks, e)
      call strings()
      call requests(rank)
      call windows(rank, ranks)
      call old_calls()
      call failed_request()
      call sizes()
      call MPI_ALLREDUCE(MPI_IN_PLACE, rank, 1, MPI_INTEGER, MPI_MAX,
     &                   MPI_COMM_WORLD, e)
      if (rank .ne. ranks - 1) error stop 'MPI_IN_PLACE'
      if (MPI_WTICK() .le. 0) error stop 'MPI_WTICK'
      call MPI_FINALIZE(e)
      end

      subroutine strings()
      implicit none
      include 'mpif.h'
      character*(MPI_MAX_OBJECT_NAME) text
      integer info, length, e
      logical found
      call MPI_COMM_SET_NAME(MPI_COMM_SELF, ' just me  ', e)
      text = repeat('x', len(text))
      call MPI_COMM_GET_NAME(MPI_COMM_SELF, text, length, e)
      if (text .ne. ' just me' .or. length .ne. 8) error stop 'name'
      call MPI_INFO_CREATE(info, e)
      call MPI_INFO_SET(info, '  key ', '  a value ', e)
      call MPI_INFO_GET(info, 'key', 3, text, found, e)
      if (.not. found .or. text .ne. 'a v') error stop 'info'
      length = 20
      call MPI_INFO_GET_STRING(info, 'key', length, text, found, e)
      if (text .ne. 'a value' .or. length .ne. 7) error stop 'string'
      call MPI_INFO_GET(info, 'other', 3, text, found, e)
      if (found .or. text .ne. 'a value') error stop 'absent key'
      call MPI_INFO_FREE(info, e)
      if (info .ne. MPI_INFO_NULL) error stop 'freed info'
      end

      subroutine requests(rank)
      implicit none
      include 'mpif.h'
      integer rank, reqs(40), status(MPI_STATUS_SIZE), done(40)
      integer got(2), which, e
      integer(MPI_ADDRESS_KIND) address(1)
      integer absolute
      volatile got
      reqs = MPI_REQUEST_NULL
      call MPI_GET_ADDRESS(got(2), address, e)
      call MPI_TYPE_CREATE_HINDEXED_BLOCK(1, 1, address, MPI_INTEGER,
     &                                    absolute, e)
      call MPI_TYPE_COMMIT(absolute, e)
      call MPI_IRECV(MPI_BOTTOM, 1, absolute, rank, 5, MPI_COMM_WORLD,
     &               reqs(33), e)
      call MPI_SEND(77, 1, MPI_INTEGER, rank, 5, MPI_COMM_WORLD, e)
      call MPI_WAITANY(40, reqs, which, status, e)
      if (which .ne. 33 .or. got(2) .ne. 77) error stop 'waitany'
      if (status(MPI_TAG) .ne. 5) error stop 'status'
      if (any(reqs .ne. MPI_REQUEST_NULL)) error stop 'null request'
      call MPI_WAITANY(40, reqs, which, status, e)
      if (which .ne. MPI_UNDEFINED) error stop 'no request'
      call MPI_IBARRIER(MPI_COMM_SELF, reqs(2), e)
      done = -9
      call MPI_WAITSOME(3, reqs, which, done, MPI_STATUSES_IGNORE, e)
      if (which .ne. 1 .or. any(done(1:2) .ne. [2, -9])) error stop 's'
      if (any(MPI_STATUSES_IGNORE .ne. 0)) error stop 'not ignored'
      end

      subroutine failed_request()
      implicit none
      include 'mpif.h'
      integer reqs(2), got, which, e
      call MPI_COMM_SET_ERRHANDLER(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
      reqs = MPI_REQUEST_NULL
      call MPI_IRECV(got, 0, MPI_INTEGER, 0, 0, MPI_COMM_SELF,
     &               reqs(2), e)
      call MPI_SEND(77, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, e)
      call MPI_WAITANY(2, reqs, which, MPI_STATUS_IGNORE, e)
      if (e .ne. MPI_ERR_TRUNCATE) error stop 'no error'
      if (which .ne. 2) error stop 'index of the failed request'
      end

      subroutine sizes()
      implicit none
      include 'mpif.h'
      integer*2 short
      complex*16 cube(2, 2, 2)
      real deep(1, 1, 1, 1, 1, 1, 2)
      integer bytes(3), e
      call MPI_SIZEOF(short, bytes(1), e)
      call MPI_SIZEOF(cube, bytes(2), e)
      call PMPI_SIZEOF(deep, bytes(3), e)
      if (any(bytes .ne. [2, 16, 4])) error stop 'MPI_SIZEOF'
      end

      subroutine windows(rank, ranks)
      implicit none
      include 'mpif.h'
      integer rank, ranks, win, e
      integer(MPI_ADDRESS_KIND) value
      integer cell
      pointer (base, cell)
      logical found
      call MPI_WIN_ALLOCATE(4_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base,
     &                      win, e)
      call MPI_WIN_GET_ATTR(win, MPI_WIN_BASE, value, found, e)
      if (.not. found .or. value .ne. base) error stop 'base'
      call MPI_WIN_FENCE(0, win, e)
      call MPI_PUT(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 0_8, 1,
     &             MPI_INTEGER, win, e)
      call MPI_WIN_FENCE(0, win, e)
      if (cell .ne. mod(rank + ranks - 1, ranks)) error stop 'put'
      call MPI_WIN_FREE(win, e)
      if (win .ne. MPI_WIN_NULL) error stop 'freed window'
      end

      subroutine old_calls()
      implicit none
      include 'mpif.h'
      integer key, copy, value, pair, e
      logical found
      call MPI_KEYVAL_CREATE(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0, e)
      call MPI_ATTR_PUT(MPI_COMM_SELF, key, -12, e)
      call MPI_COMM_DUP(MPI_COMM_SELF, copy, e)
      call MPI_ATTR_GET(copy, key, value, found, e)
      if (.not. found .or. value .ne. -12) error stop 'attribute'
      call MPI_ATTR_GET(MPI_COMM_WORLD, MPI_TAG_UB, value, found, e)
      if (value .lt. 32767) error stop 'MPI_TAG_UB'
      call MPI_TYPE_STRUCT(2, [1, 1], [0, 16],
     &                     [MPI_INTEGER, MPI_REAL8], pair, e)
      call MPI_TYPE_EXTENT(pair, value, e)
      if (value .ne. 24) error stop 'extent'
      end
