# Needs ompi/win/win.h: libmpi_la_SOURCES += ompi/runtime/describe.c
# Needs ompi/win/win.h: libmpi_la_SOURCES += ompi/runtime/runtime.c
