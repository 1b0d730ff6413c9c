#include "ompi/win/thread.h"

#include "opal/base/timing.h"
#include "opal/pm/pm.h"
#include "opal/wait/wait.h"

OPAL_THREAD_LOCAL struct ompi_win_thread ompi_win_thread;

void ompi_progress_now(bool polls)
{
    ompi_win_thread.progress_countdown = OPAL_DIRECT_CALLS_PER_PROGRESS;
    if (polls && !OPAL_OBSERVE(opal_job.proc->polling))
        OPAL_PUBLISH(opal_job.proc->polling, true);
    opal_progress_politely();
}
