! Puts, gets, locks, events and atomics in coarray Fortran.
program coarrays
  use, intrinsic :: iso_c_binding, only: c_char, c_int
  use, intrinsic :: iso_fortran_env
  implicit none
  interface
    subroutine library_version(text, length) bind(C, name="MPI_Get_library_version")
      import
      character(c_char) :: text(256)
      integer(c_int) :: length
    end subroutine
  end interface
  type(lock_type) :: guard[*]
  type(event_type) :: arrived[*]
  integer(atomic_int_kind) :: tickets[*]
  integer :: total[*], inbox(8)[*], me, images, right, left, i, seen
  character(c_char) :: library(256)

  me = this_image()
  images = num_images()
  right = modulo(me, images) + 1
  left = modulo(me - 2, images) + 1
  total = 0
  inbox = 0
  call atomic_define(tickets, 0)
  sync all

  inbox(1:8:2)[right] = me
  event post (arrived[right])
  event wait (arrived)
  if (any(inbox /= [(left, 0, i=1, 4)])) error stop "put"
  do i = 1, 50
    lock (guard[1])
    total[1] = total[1] + 1
    unlock (guard[1])
    call atomic_add(tickets[1], 2)
  end do
  sync all

  call atomic_ref(seen, tickets[1])
  if (total[1] /= 50*images .or. seen /= 100*images) error stop "lock or atomic"
  if (inbox(3)[right] /= me) error stop "get"
  call library_version(library, i)
  print '(a, i0, 6a)', "rank=", me - 1, " library=", library(:5)
  sync all
end program
