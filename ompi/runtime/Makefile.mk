libmpi_la_SOURCES += ompi/runtime/describe.c ompi/runtime/runtime.c
