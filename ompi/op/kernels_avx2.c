#ifdef __x86_64__
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2")))
#define INSTALL ompi_kernels_install_avx2
#include "ompi/op/vector_kernels.h"
#endif
