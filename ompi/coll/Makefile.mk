libmpi_la_SOURCES += \
	ompi/coll/alltoall.c \
	ompi/coll/barrier.c \
	ompi/coll/bcast.c \
	ompi/coll/gather.c \
	ompi/coll/neighbor.c \
	ompi/coll/node_collectives.c \
	ompi/coll/node_setup.c \
	ompi/coll/node_shape.c \
	ompi/coll/node_tree.c \
	ompi/coll/reduce.c \
	ompi/coll/reduce_scatter.c \
	ompi/coll/schedule.c
