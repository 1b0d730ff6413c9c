bin_PROGRAMS += ompi_info
ompi_info_SOURCES = ompi/tools/ompi_info/listing.c ompi/tools/ompi_info/main.c ompi/tools/ompi_info/parsable.c \
	ompi/tools/ompi_info/subject.c ompi/tools/ompi_info/which.c ompi/tools/mpirun/text.c $(redirect_sources)
ompi_info_CPPFLAGS = $(AM_CPPFLAGS) -DOMPI_INFO_PREFIX='"$(prefix)"' $(redirect_flags)
ompi_info_LDADD = libmpi.a
