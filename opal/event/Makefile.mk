libmpi_la_SOURCES += opal/event/loop.c
libmpi_la_LIBADD += $(EVENT_THREADS_LIBS)
