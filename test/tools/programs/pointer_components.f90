! A coarray's pointer component names memory that OpenCoarrays never attaches to its dynamic window.
program pointer_components
  implicit none
  type box
    integer, pointer :: values(:)
  end type
  type(box), allocatable :: shared[:]
  integer, allocatable, target :: own(:)
  integer :: me, right, got(4), i

  me = this_image()
  right = mod(me, num_images()) + 1
  allocate(shared[*])
  own = [(10 * me + i, i = 1, 4)]
  shared%values => own
  sync all
  got = shared[right]%values(1:4)
  if (any(got /= [(10 * right + i, i = 1, 4)])) error stop 'wrong values'
  sync all
  if (me == 1) print '(a)', 'ok'
end program
