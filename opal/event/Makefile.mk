libmpi_la_SOURCES += opal/event/loop.c
opal/event/loop.lo: AM_CPPFLAGS += $(EVENT_THREADS_CFLAGS)
libmpi_la_LIBADD += $(EVENT_THREADS_LIBS)
