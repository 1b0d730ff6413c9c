libmpi_la_SOURCES += opal/transport/backlog.c opal/transport/lifeline.c opal/transport/shm/inbox.c \
	opal/transport/shm/receive.c opal/transport/shm/send.c opal/transport/shm/shm.c opal/transport/tcp/addresses.c \
    opal/transport/tcp/connect.c opal/transport/tcp/frames.c opal/transport/tcp/liveness.c opal/transport/tcp/tcp.c \
    opal/transport/network.c opal/transport/pinning.c opal/transport/rdma.c opal/transport/transport.c \
    opal/transport/worker/addresses.c opal/transport/worker/order.c opal/transport/worker/worker.c

if WITH_OFI
AM_CPPFLAGS += $(OFI_CFLAGS) -DOFI_LIBRARY='"$(OFI_LIBRARY)"'
libmpi_la_SOURCES += opal/transport/ofi/attention.c \
    opal/transport/ofi/buffers.c opal/transport/ofi/cards.c opal/transport/ofi/load.c \
    opal/transport/ofi/memory.c opal/transport/ofi/messages.c opal/transport/ofi/ofi.c \
    opal/transport/ofi/operation.c opal/transport/ofi/probe.c opal/transport/ofi/providers.c \
    opal/transport/ofi/shm_files.c opal/transport/ofi/worker.c
else
libmpi_la_SOURCES += opal/transport/ofi/absent.c
endif

if WITH_UCX
AM_CPPFLAGS += $(UCX_CFLAGS) -DUCX_LIBRARY='"$(UCX_LIBRARY)"'
libmpi_la_SOURCES += opal/transport/ucx/context.c opal/transport/ucx/endpoint.c \
    opal/transport/ucx/memory.c opal/transport/ucx/messages.c opal/transport/ucx/operation.c \
    opal/transport/ucx/probe.c opal/transport/ucx/ucx.c opal/transport/ucx/worker.c
else
libmpi_la_SOURCES += opal/transport/ucx/absent.c
endif
