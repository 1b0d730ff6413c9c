libmpi_la_SOURCES += opal/wait/bell.c opal/wait/guard.c opal/wait/helper.c opal/wait/wait.c
libmpi_la_SOURCES += opal/wait/roll_call.c opal/wait/roll_table.c opal/wait/threads.c
