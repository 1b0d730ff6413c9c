fortran = ompi/mpi/fortran
CLEANFILES += $(fortran)/*.gen.* $(fortran)/*.mod include/mpif.h include/mpif-ext.h

if WITH_FORTRAN
AM_FCFLAGS = -I$(fortran) -J$(fortran)
nodist_include_HEADERS += include/mpif.h include/mpif-ext.h \
	$(addprefix $(fortran)/,mpi.mod mpi_ext.mod mpi_f08.mod mpi_f08_ext.mod)
wrapper_names += mpifort mpif90 mpif77
pkgconfig_DATA += ompi-fort.pc
fortran_libs = -lmpi_usempif08 -lmpi_usempi_ignore_tkr -lmpi_mpifh
lib_LTLIBRARIES += libmpi_mpifh.la libmpi_usempi_ignore_tkr.la libmpi_usempif08.la
archive_DATA += libmpi_mpifh.a libmpi_usempi_ignore_tkr.a libmpi_usempif08.a

libmpi_mpifh_la_SOURCES = ompi/mpi/fortran/by_hand.c ompi/mpi/fortran/callbacks.c ompi/mpi/fortran/shims.c \
	ompi/mpi/fortran/descriptors.c ompi/mpi/fortran/c_descriptors.c
libmpi_mpifh_la_CPPFLAGS = $(AM_CPPFLAGS) \
	-DFORTRAN_MAJOR_VERSION=$(firstword $(subst ., ,$(shell $(FC) -dumpversion)))
libmpi_mpifh_la_LDFLAGS = $(call sibling_flags,mpi)
$(libmpi_mpifh_la_OBJECTS): | libmpi.la

libmpi_usempi_ignore_tkr_la_SOURCES = ompi/mpi/fortran/mpi.f90
libmpi_usempi_ignore_tkr_la_LDFLAGS = $(call sibling_flags,mpi_mpifh mpi)
$(fortran)/mpi.lo: $(addprefix $(fortran)/,types.gen.inc constants.gen.inc mpi.gen.inc) | libmpi_mpifh.la

libmpi_usempif08_la_SOURCES = ompi/mpi/fortran/mpi_f08.f90 ompi/mpi/fortran/old_types.f90
libmpi_usempif08_la_LDFLAGS = $(call sibling_flags,mpi_usempi_ignore_tkr mpi_mpifh mpi)
$(fortran)/mpi_f08.lo: $(fortran)/mpi_f08.gen.inc $(fortran)/mpi.lo | libmpi_usempi_ignore_tkr.la
$(fortran)/old_types.lo: $(fortran)/old_types.gen.inc

$(fortran)/%.mod: $(fortran)/%.lo
	@:
$(fortran)/%.gen.inc: ompi/mpi/generated.stamp
	@:
$(fortran)/%_ext.mod: $(fortran)/%.lo
	@:
include/mpif.h include/mpif-ext.h: ompi/mpi/generated.stamp
	@:
endif
