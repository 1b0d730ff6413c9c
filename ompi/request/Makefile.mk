libmpi_la_SOURCES += \
	ompi/request/generalized.c \
	ompi/request/request.c
