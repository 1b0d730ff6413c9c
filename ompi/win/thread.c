#include "ompi/win/thread.h"

#include "opal/pm/pm.h"
#include "opal/wait/wait.h"

/* In calls. A round of progress costs some tens of direct calls, so this keeps it to a few percent. */
#define PROGRESS_INTERVAL 1024

OPAL_THREAD_LOCAL struct ompi_win_thread ompi_win_thread;

void ompi_progress_now(bool polls)
{
    ompi_win_thread.progress_countdown = PROGRESS_INTERVAL;
    if (polls && !OPAL_OBSERVE(opal_job.proc->polling))
        OPAL_PUBLISH(opal_job.proc->polling, true);
    opal_progress_politely();
}
