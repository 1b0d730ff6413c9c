bin_PROGRAMS += ompi_info
ompi_info_SOURCES = ompi/tools/ompi_info/main.c
ompi_info_CPPFLAGS = $(AM_CPPFLAGS) -DOMPI_INFO_PREFIX='"$(prefix)"'
ompi_info_LDADD = libmpi.a
