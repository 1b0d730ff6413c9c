! Programs built against Open MPI 4 find the handle types' operators under this module's name.
module mpi_f08_types
  implicit none
  include "old_types.gen.inc"
end module
