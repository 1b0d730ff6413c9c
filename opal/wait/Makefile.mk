libmpi_la_SOURCES += opal/wait/bell.c opal/wait/chore.c opal/wait/hazard.c opal/wait/helper.c opal/wait/mutex.c \
    opal/wait/progress.c opal/wait/standby.c opal/wait/status_query.c opal/wait/status_table.c \
    opal/wait/threads.c opal/wait/vci.c opal/wait/wait.c opal/wait/yield.c opal/wait/bias.c
