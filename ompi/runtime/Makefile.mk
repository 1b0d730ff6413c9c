libmpi_la_SOURCES += ompi/runtime/describe.c
libmpi_la_SOURCES += ompi/runtime/runtime.c
