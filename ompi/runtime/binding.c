/* mpirun gives a rank a core for each thread that OMP_NUM_THREADS asks for. But a wrapper or the program may
 * set the variable later, and then only the rank can tell that its threads will be crowded. */
#include "ompi/errhandler/once.h"
#include "ompi/runtime/runtime.h"
#include "opal/pm/native.h"
#include "opal/pm/pm.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

void ompi_runtime_check_binding(void)
{
    const char *planned = getenv(OPAL_ENV_PLANNED_THREADS);
    long threads = strtol(getenv("OMP_NUM_THREADS") ?: "", NULL, 10);
    cpu_set_t cpus;
    if (!planned || threads <= strtol(planned, NULL, 10) || sched_getaffinity(0, sizeof cpus, &cpus) != 0 ||
        threads <= CPU_COUNT(&cpus))
        return;
    char line[256];
    snprintf(
        line, sizeof line,
        "warning: OMP_NUM_THREADS is %ld in rank %d, but mpirun did not know that, and bound the rank to %d "
        "processor%s; give mpirun -x OMP_NUM_THREADS=%ld or --bind-to none\n",
        threads, opal_job.rank, CPU_COUNT(&cpus), CPU_COUNT(&cpus) == 1 ? "" : "s", threads);
    ompi_print_once_in_job(OMPI_ONCE_BINDING, line);
}
