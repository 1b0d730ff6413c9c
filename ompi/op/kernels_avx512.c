#ifdef __x86_64__
#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq")))
#define INSTALL ompi_kernels_install_avx512
#include "ompi/op/vector_kernels.h"
#endif
