libmpi_la_SOURCES += \
	ompi/datatype/array.c \
	ompi/datatype/compile.c \
	ompi/datatype/construct.c \
	ompi/datatype/cursor.c \
	ompi/datatype/datatype.c \
	ompi/datatype/f90.c \
	ompi/datatype/layout.c \
	ompi/datatype/predefined.c \
	ompi/datatype/references.c ompi/datatype/rows.c \
	ompi/datatype/transfer.c ompi/datatype/whole.c
