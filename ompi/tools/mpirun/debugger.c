/* The MPIR process acquisition interface, by which a debugger learns the ranks' hosts and processes from
 * mpirun.
 *
 * A debugger that starts mpirun sets MPIR_being_debugged. The ranks then wait in MPI_Init
 * (opal/pm/debugger.c) until MPIR_Breakpoint has returned. One that attaches later just reads the table. */
#include "ompi/tools/mpirun/mpirun.h"
#include "opal/base/fatal.h"
#include "opal/base/timing.h"

#include <stdlib.h>

/* Debuggers know these names and this layout. */
typedef struct {
    const char *host_name, *executable_name;
    int pid;
} MPIR_PROCDESC;
enum { MPIR_DEBUG_SPAWNED = 1 };

OPAL_EXPORT MPIR_PROCDESC *volatile MPIR_proctable;
OPAL_EXPORT volatile int MPIR_proctable_size, MPIR_being_debugged, MPIR_debug_state;
/* These two count by being there: mpirun is no rank, and itself releases the ranks that it holds. */
OPAL_EXPORT int MPIR_i_am_starter, MPIR_partial_attach_ok;

OPAL_EXPORT OPAL_NOINLINE void MPIR_Breakpoint(void)
{
    __asm__ volatile("" ::: "memory");
}

static int size, ranks_known;
static bool *is_known;

bool debugger_is_present(void)
{
    return MPIR_being_debugged;
}

static void open_table(int ranks)
{
    size = ranks;
    MPIR_proctable = opal_calloc(size, sizeof(MPIR_PROCDESC));
    is_known = opal_calloc(size, sizeof *is_known);
}

static void publish_table(void)
{
    MPIR_proctable_size = size;
    MPIR_debug_state = MPIR_DEBUG_SPAWNED;
}

static void complete_table(const struct options *options)
{
    publish_table();
    for (int rank = 0; options->output_proctable && rank < size; rank++)
        output_say("rank %d is process %d on %s, and runs %s", rank, MPIR_proctable[rank].pid,
                   MPIR_proctable[rank].host_name, MPIR_proctable[rank].executable_name);
    if (MPIR_being_debugged)
        MPIR_Breakpoint();
}

/* Returns whether it was the last. */
static bool count_as_known(int rank)
{
    is_known[rank] = true;
    return ++ranks_known == size;
}

bool debugger_add_rank(const struct options *options, int rank, int ranks, const char *host, pid_t pid,
                       const char *executable)
{
    if (!size && ranks > 0)
        open_table(ranks);
    if (rank < 0 || rank >= size || is_known[rank])
        return false;
    MPIR_proctable[rank] = (MPIR_PROCDESC){formatted("%s", host), formatted("%s", executable), pid};
    if (!count_as_known(rank))
        return false;
    complete_table(options);
    return true;
}

/* Our children may be wrappers, so each entry is corrected once its rank has called MPI_Init. */
static void look_at_ranks(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    static int pause_ms = OPAL_DEBUGGER_FIRST_LOOK_MS;
    struct job *job = context;
    for (int rank = 0; rank < size; rank++) {
        const struct opal_proc *proc = &job->proc_table->procs[rank];
        if (is_known[rank] || (proc->state == OPAL_RANK_UNSTARTED && !job->ranks[rank].exited))
            continue;
        MPIR_PROCDESC *entry = &MPIR_proctable[rank];
        entry->pid = job_rank_process(job, rank) ?: entry->pid;
        entry->executable_name = rank_process_executable(entry->pid) ?: entry->executable_name;
        count_as_known(rank);
    }
    if (ranks_known == size) {
        complete_table(job->options);
        notes_release_ranks();
        return;
    }
    pause_ms = OPAL_MIN(2 * pause_ms, OPAL_DEBUGGER_LONGEST_PAUSE_MS);
    event_base_once(job->events, -1, EV_TIMEOUT, look_at_ranks, job,
                    &(struct timeval)OPAL_TIMEVAL_OF_MS(pause_ms));
}

void debugger_watch(struct job *job)
{
    open_table(job->size);
    for (int rank = 0; rank < size; rank++)
        MPIR_proctable[rank] = (MPIR_PROCDESC){host_own_name(), options_program_of(job->options, rank)->path,
                                               job->ranks[rank].pid};
    if (!job->options->holds_ranks)
        publish_table();
    event_base_once(job->events, -1, EV_TIMEOUT, look_at_ranks, job,
                    &(struct timeval)OPAL_TIMEVAL_OF_MS(OPAL_DEBUGGER_FIRST_LOOK_MS));
}
