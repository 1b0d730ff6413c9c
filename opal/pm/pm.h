/* The process manager: who we are, who shares our node, and how to end the job, under any launcher. */
#pragma once

#include "opal/pm/proc_table.h"

struct opal_job {
    uint64_t id; /* the same on all of its ranks, and as good as unique */
    int rank, size;
    int appnum;
    int local_rank, local_size;
    int *local_rank_of; /* by rank: its index in our process table, or -1 if it is on another node */
    /* By rank: a number for its node, not negative. Every rank has the same list, from opal_pm_exchange at
     * the latest; on one node it may stay NULL. A launcher's list may join ranks that cannot share memory. */
    int *node_of;
    int segment_fd;
    struct opal_proc_table *proc_table;
    struct opal_proc *proc;    /* our own */
    bool oversubscribed;       /* the node's ranks outnumber the cores, or mpi_yield_when_idle is set */
    bool has_cluster_launcher; /* one that speaks PMI-1 or PMIx, and knows nothing of the process table */
};
extern OPAL_HIDDEN struct opal_job opal_job;

static inline bool opal_job_spans_nodes(void)
{
    return opal_job.local_size < opal_job.size;
}

/* Fills opal_job and our own pid and state, or ends the process with a message. */
void opal_pm_init(void);
void opal_pm_finalize(void);
/* Ends every rank of the job. Safe before opal_pm_init. */
_Noreturn void opal_pm_abort(int status);

/* Collective, at most once, and only in jobs that use a network: publishes up to OPAL_MODEX_BYTES. */
void opal_pm_exchange(const void *modex, size_t bytes);
/* Copies what `rank` published into `modex` and returns its length. */
size_t opal_pm_modex(int rank, char modex[OPAL_MODEX_BYTES]);

/* Collective, through the launcher. Drives no progress. */
void opal_pm_barrier(void);

/* NULL for a rank on another node. */
static inline struct opal_proc *opal_proc_of(int rank)
{
    int local_rank = opal_job.local_rank_of[rank];
    return local_rank < 0 ? NULL : &opal_job.proc_table->procs[local_rank];
}
