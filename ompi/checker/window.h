/* The checker's state for one window, and what its files share. */
#pragma once

#include "ompi/checker/findings.h"
#include "ompi/checker/history.h"
#include "ompi/win/tool.h"
#include "opal/base/handles.h"

#include <sys/queue.h>

TAILQ_HEAD(check_operations, check_operation);

struct check_peer {
    uint64_t base;  /* of its window, in its own address space */
    uint32_t id;    /* of its struct check_window */
    int assertions; /* of its latest fence or post */
    int lock, lock_assertions;
    bool is_busy;
    /* Our operations on it that are incomplete here, and those incomplete only there. */
    struct check_operations incomplete, in_flight;
};

struct check_window {
    struct ompi_osc_window *window;
    const struct ompi_osc *inner;
    struct ompi_osc_window shadow;
    struct check_window_name *name;
    struct check_peer *peers;
    struct ompi_osc_ranks busy; /* peers with operations */
    size_t operation_count;
    int id;
    uint64_t posts;
    struct check_site *made_at, *epoch_at, *fence_at, *post_at; /* the last three while they are in force */
    int locks;
};

extern OPAL_HIDDEN struct opal_handles check_windows;
/* What this rank has checked. A window counts on its rank 0. */
extern OPAL_HIDDEN struct check_totals check_totals;
/* Set before MPI_Init by a program that was built with mpicc --check. */
extern OPAL_HIDDEN bool check_instrumented;

static inline int check_world_rank(const struct check_window *checked, int rank)
{
    return ompi_group_process(checked->window->comm->group, rank);
}

/* operations.c */
int check_transfer(struct ompi_osc_window *window, const struct ompi_rma *rma);

enum check_completion {
    CHECK_LOCALLY,
    CHECK_EVERYWHERE,
    CHECK_ON_ARRIVAL, /* MPI_Win_complete: writes are over only for whoever hears of the target's wait */
};

/* Threads may add operations while a synchronization waits, so it first takes a mark, and afterwards
 * completes those up to the mark that no other thread has. `rank` may be OMPI_OSC_ALL_RANKS. */
uint64_t check_mark_operations(void);
void check_complete_operations(struct check_window *checked, int rank, enum check_completion how,
                               uint64_t mark);
void check_report_open_requests(void);

/* datatypes.c */
enum check_likeness { CHECK_ALIKE, CHECK_SAME_BITS, CHECK_UNLIKE };
/* Of two predefined types that are not pairs. */
enum check_likeness check_likeness_of(MPI_Datatype a, MPI_Datatype b);
void check_datatypes(const struct check_window *checked, struct check_site *site, const struct ompi_rma *rma);

/* collectives.c. What a rank says of one of its collective calls; it travels as it is. */
struct check_claim {
    struct {
        uint64_t context;
        uint32_t number, of_block;
    } key;
    int64_t bytes;
    int32_t root, op, type; /* the last two are Fortran handles */
};
void check_hear_claim(int sender, const struct check_claim *claim, struct check_site *site);
void check_report_unmatched_claims(void);

/* exchange.c */
void check_exchange_init(bool checking);
/* Ends the job if that rank runs without the checker, whose collectives it would never join. */
void check_greet_next_rank(void);
void check_observe_messages(void);
/* Describes an access to the rank whose memory it is. `shape` is in that rank's address space. */
void check_tell(const struct check_window *checked, int rank, const struct check_access *access);
void check_send_claim(int world_rank, const struct check_claim *claim, struct check_site *site);
/* To rank 0. */
void check_send_record(const struct check_record *record);
/* Collective: returns once everything that the communicator's ranks have told each other has been heard. */
void check_hear_all(MPI_Comm comm);

/* shadow.c: each rank has these slots, each one clock, which are only ever raised. */
#define CHECK_FLAG_SLOTS 31
#define CHECK_COUNTER_SLOTS 17
enum check_slot {
    CHECK_SLOT_HOLDERS,   /* no clock: counts of lock holders */
    CHECK_SLOT_POST_NOTE, /* no clock: the number and assertions of the latest post */
    CHECK_SLOT_POST,
    CHECK_SLOT_COMPLETE,
    CHECK_SLOT_EXCLUSIVE,
    CHECK_SLOT_SHARED,
    CHECK_SLOT_ANY_FLAG,
    CHECK_SLOT_WIDE_FLAG,
    CHECK_SLOT_FLAGS,
    CHECK_SLOT_COUNTERS = CHECK_SLOT_FLAGS + CHECK_FLAG_SLOTS,
    CHECK_SLOTS = CHECK_SLOT_COUNTERS + CHECK_COUNTER_SLOTS
};

void check_shadow_create(struct check_window *checked);
void check_shadow_free(struct check_window *checked);
/* An accumulate on the first `count` words of a slot, which is complete on return. */
void check_shadow_apply(struct check_window *checked, int rank, enum check_slot slot, size_t count, MPI_Op op,
                        const uint64_t *operand, uint64_t *result);
void check_shadow_release(struct check_window *checked, int rank, enum check_slot slot, bool arrived);
/* Returns whether the strand knew of everything there already. Unless `joining`, it learns nothing. */
bool check_shadow_join(struct check_window *checked, int rank, enum check_slot slot, bool joining);

/* accesses.c: adds this thread's loads and stores so far to the history. */
void check_submit_accesses(void);
void check_watch_accesses(bool on);
void check_watch_region(const void *base, size_t bytes);
void check_unwatch_region(const void *base);
/* Whether other ranks can reach these bytes. */
bool check_is_exposed(const struct check_shape *shape);

/* layer.c */
extern OPAL_HIDDEN struct ompi_win_tool check_tool;

/* NULL until the window has been wrapped. */
static inline struct check_window *check_window_of(const struct ompi_osc_window *window)
{
    return *ompi_win_tool_state(window, &check_tool);
}
