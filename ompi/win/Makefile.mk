libmpi_la_SOURCES += ompi/win/direct.c ompi/win/epoch.c ompi/win/hints.c ompi/win/operation.c \
    ompi/win/rows.c ompi/win/win.c
