libmpi_la_SOURCES += opal/wait/bell.c opal/wait/guard.c opal/wait/helper.c opal/wait/wait.c
