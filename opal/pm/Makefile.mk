libmpi_la_SOURCES += opal/pm/board.c opal/pm/native.c opal/pm/pm.c
