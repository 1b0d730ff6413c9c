libmpi_la_SOURCES += \
	ompi/coll/alltoall.c \
	ompi/coll/gather.c \
	ompi/coll/neighbor.c \
	ompi/coll/reduce.c \
	ompi/coll/reduce_scatter.c \
	ompi/coll/schedule.c \
	ompi/coll/tree.c
