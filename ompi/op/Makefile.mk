libmpi_la_SOURCES += \
	ompi/op/kernels_avx2.c \
	ompi/op/kernels_avx512.c \
	ompi/op/kernels_baseline.c \
	ompi/op/kernels_half.c \
	ompi/op/kernels_scalar.c \
	ompi/op/kernels_word.c \
	ompi/op/op.c
