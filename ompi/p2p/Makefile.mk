libmpi_la_SOURCES += \
	ompi/p2p/buffered.c \
	ompi/p2p/copy_method.c \
	ompi/p2p/exchange.c \
	ompi/p2p/explain.c \
	ompi/p2p/matching.c \
	ompi/p2p/p2p.c \
	ompi/p2p/push.c \
	ompi/p2p/queues.c \
	ompi/p2p/remote_read.c \
	ompi/p2p/rendezvous.c \
	ompi/p2p/send_queue.c \
	ompi/p2p/takeover.c
