libmpi_la_SOURCES += ompi/info/info.c
