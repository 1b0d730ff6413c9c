libmpi_la_SOURCES += opal/transport/backlog.c opal/transport/shm/shm.c opal/transport/tcp/addresses.c \
    opal/transport/tcp/connect.c opal/transport/tcp/frames.c opal/transport/tcp/tcp.c \
    opal/transport/transport.c
