libmpi_la_SOURCES += \
	ompi/file/access.c \
	ompi/file/aggregate.c \
	ompi/file/aggregators.c \
	ompi/file/agreement.c \
	ompi/file/cache.c \
	ompi/file/collective.c \
	ompi/file/datarep.c \
	ompi/file/external32.c \
	ompi/file/file.c \
	ompi/file/hints.c \
	ompi/file/independent.c \
	ompi/file/lustre.c \
	ompi/file/posix.c \
	ompi/file/shared.c \
	ompi/file/stream.c \
	ompi/file/view.c
