/* SSE2 or NEON, which every machine of its architecture has. */
#define VECTOR_BYTES 16
#define TARGET
#define INSTALL ompi_kernels_install_baseline
#include "ompi/op/vector_kernels.h"
