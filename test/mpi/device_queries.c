/* Programs that ask whether MPI takes device pointers hear no, when they compile and when they run. */
// RUN: ranks=1
#include "check.h"

#include <mpi-ext.h>

#if !OMPI_HAVE_MPI_EXT_CUDA || !OMPI_HAVE_MPI_EXT_ROCM
#error "programs would not ask"
#endif

static void ask(void)
{
    CHECK(MPIX_Query_cuda_support() == 0 && MPIX_CUDA_AWARE_SUPPORT == 0);
    CHECK(MPIX_Query_rocm_support() == 0 && MPIX_ROCM_AWARE_SUPPORT == 0);
}

int main(int argc, char **argv)
{
    ask();
    MPI_Init(&argc, &argv);
    ask();
    MPI_Finalize();
    return 0;
}
