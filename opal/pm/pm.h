/* The process manager: who we are, who shares our node, and how to end the job, under any launcher. */
#pragma once

#include "opal/pm/board.h"

struct opal_job {
    int rank, size;
    int appnum;
    int local_rank, local_size;
    int *local_rank_of; /* by rank: its seat on our board, or -1 if it is on another node */
    int segment_fd;
    struct opal_board *board;
    struct opal_seat *seat; /* our own */
    bool oversubscribed;    /* the node's ranks outnumber the cores that they may use */
};
extern OPAL_HIDDEN struct opal_job opal_job;

/* Fills opal_job and our seat's pid and state, or ends the process with a message. */
void opal_pm_init(void);
void opal_pm_finalize(void);
/* Ends every rank of the job. Safe before opal_pm_init. */
_Noreturn void opal_pm_abort(int status);

/* Collective, at most once, and only in jobs that use a network: publishes up to OPAL_CARD_BYTES. */
void opal_pm_exchange(const void *card, size_t bytes);
/* Copies what `rank` published into `card` and returns its length. Callable from any one thread at a time. */
size_t opal_pm_card(int rank, char card[OPAL_CARD_BYTES]);

/* Collective, through the launcher. Drives no progress. */
void opal_pm_barrier(void);

/* NULL for a rank on another node. */
static inline struct opal_seat *opal_seat_of(int rank)
{
    int seat = opal_job.local_rank_of[rank];
    return seat < 0 ? NULL : &opal_job.board->seats[seat];
}
