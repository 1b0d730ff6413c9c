libmpi_la_SOURCES += ompi/attribute/attribute.c
