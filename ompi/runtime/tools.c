/* Starting and ending the checker and the profiler. */
#include "ompi/checker/checker.h"
#include "ompi/profiler/profiler.h"
#include "ompi/runtime/runtime.h"
#include "ompi/communicator/communicator.h"

static bool checking, profiling;

/* The profiler comes second, so that it wraps the checker and sees only the program's own calls. */
void ompi_runtime_init_tools(void)
{
    checking = ompi_checker_init();
    profiling = ompi_profiler_init();
}

void ompi_runtime_start_tools(void)
{
    /* The tools keep all their state under the lock of VCI 0. */
    ompi_comm_start(ompi_thread_level == MPI_THREAD_MULTIPLE && !checking && !profiling);
    if (checking)
        ompi_checker_start(ompi_thread_level > MPI_THREAD_SINGLE);
    if (profiling)
        ompi_profiler_start();
}

void ompi_runtime_finalize_tools(void)
{
    if (profiling)
        ompi_profiler_finalize();
    if (checking)
        ompi_checker_finalize();
}
