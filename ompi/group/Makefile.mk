libmpi_la_SOURCES += ompi/group/group.c ompi/group/nodes.c
