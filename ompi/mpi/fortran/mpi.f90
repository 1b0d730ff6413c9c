! Module and procedure names are Open MPI's, since they are part of the binary interface.

module mpi_types
  implicit none
  include "types.gen.inc"
end module

module mpi_constants
  implicit none
  include "constants.gen.inc"
end module

module mpi
  use, intrinsic :: iso_c_binding, only: c_ptr
  use mpi_types
  use mpi_constants
  implicit none
  private :: c_ptr
  include "mpi.gen.inc"
end module

! Where Open MPI keeps its extensions.
module mpi_ext
  use mpi
end module
