libmpi_la_SOURCES += opal/wait/bell.c opal/wait/guard.c opal/wait/hazard.c opal/wait/helper.c opal/wait/wait.c
libmpi_la_SOURCES += opal/wait/chore.c opal/wait/status_query.c opal/wait/status_table.c opal/wait/threads.c
