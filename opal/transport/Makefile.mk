libmpi_la_SOURCES += opal/transport/backlog.c opal/transport/lifeline.c opal/transport/shm/inbox.c \
	opal/transport/shm/receive.c opal/transport/shm/send.c opal/transport/shm/shm.c opal/transport/tcp/addresses.c \
    opal/transport/tcp/connect.c opal/transport/tcp/frames.c opal/transport/tcp/liveness.c opal/transport/tcp/tcp.c \
    opal/transport/rdma.c opal/transport/transport.c

if WITH_UCX
AM_CPPFLAGS += $(UCX_CFLAGS) -DUCX_LIBRARY='"$(UCX_LIBRARY)"'
libmpi_la_SOURCES += opal/transport/ucx/addresses.c opal/transport/ucx/context.c opal/transport/ucx/endpoint.c \
    opal/transport/ucx/memory.c opal/transport/ucx/messages.c opal/transport/ucx/operation.c \
    opal/transport/ucx/pinning.c opal/transport/ucx/probe.c opal/transport/ucx/ucx.c opal/transport/ucx/worker.c
else
libmpi_la_SOURCES += opal/transport/ucx/absent.c
endif
