/* What a rank's exit means for the job. */
#include "ompi/tools/mpirun/mpirun.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

struct ending ending_of(int rank, pid_t pid, enum opal_rank_state state, int wait_status)
{
    int code = WEXITSTATUS(wait_status), number = WTERMSIG(wait_status);
    if (WIFSIGNALED(wait_status))
        return (struct ending){128 + number, true,
                               formatted("rank %d (process %d) was killed by signal %d (%s)", rank, pid,
                                         number, strsignal(number))};
    if (state == OPAL_RANK_RUNNING)
        return (struct ending){
            code ?: EXIT_FAILURE, true,
            formatted("rank %d exited with status %d without calling MPI_Finalize", rank, code)};
    /* After MPI_Finalize nobody waits for it, so the others may finish. */
    return (struct ending){code, code && state != OPAL_RANK_FINALIZED,
                           formatted("rank %d exited with status %d", rank, code)};
}
