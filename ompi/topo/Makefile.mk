libmpi_la_SOURCES += \
	ompi/topo/dims.c \
	ompi/topo/topo.c
