/* Long puts and gets on a near target's private memory: as messages, or by cross-memory attach.
 *
 * Two cores that copy through the ring are about twice as quick as one that attaches. But attach needs no
 * target, and between distant cores it wins if the lines are in the origin's cache already. So both are
 * timed, from the start of one transfer to that of the next, which includes what is left for the flush or the
 * target. */
#include "ompi/mca/osc/sm/route.h"
#include "ompi/request/request.h"
#include "opal/base/fatal.h"
#include "opal/base/timed_choice.h"
#include "opal/base/timing.h"
#include "opal/shmem/cross_memory.h"

/* An origin that may have to wait for the target sends no more than this to one that is not there yet. */
#define LARGEST_SENT_AHEAD (8 << 20)

/* Whether a target is in MPI is a cache miss to find out. For less, its latest reply is evidence enough. */
#define SMALLEST_WORTH_A_LOOK (64 << 10)
#define SIZE_CLASSES 10

enum method { BY_RING, BY_ATTACH };

struct osc_sm_pace {
    struct opal_timed_choice by_size[SIZE_CLASSES];
    struct opal_timed_choice *latest; /* NULL if the latest transfer had no choice */
    enum method method;
    size_t bytes;
    uint64_t began_ns;
};

static bool is_trial(unsigned use)
{
    unsigned start = OPAL_FIRST_ATTACH_TRIAL;
    while (start < OPAL_TRANSFERS_PER_ATTACH_TRIAL && use >= 4 * start)
        start *= 4;
    return start < OPAL_TRANSFERS_PER_ATTACH_TRIAL ? use - start < OPAL_TRIAL_USES
                                                   : use % start < OPAL_TRIAL_USES;
}

static enum method choose(struct osc_sm_pace *pace, size_t bytes)
{
    uint64_t now = opal_now_ns();
    if (pace->latest)
        opal_timed_choice_record(pace->latest, pace->method, pace->bytes, now - pace->began_ns);
    int size_class = OPAL_MIN(63 - __builtin_clzll(bytes / OSC_SM_SMALLEST_BULK), SIZE_CLASSES - 1);
    struct opal_timed_choice *choice = pace->latest = &pace->by_size[size_class];
    bool attach_is_quicker = choice->cost[BY_ATTACH] > 0 &&
                             choice->cost[BY_ATTACH] * OPAL_RING_TRANSFER_ALLOWANCE < choice->cost[BY_RING];
    pace->bytes = bytes;
    pace->began_ns = now;
    return pace->method = attach_is_quicker != is_trial(choice->uses++) ? BY_ATTACH : BY_RING;
}

/* A rank that works on us as we do on it is only briefly away. */
static bool comes_soon(const struct opal_proc *proc, size_t bytes)
{
    if (opal_proc_attending(proc))
        return true;
    if (!bytes)
        return false;
    uint64_t deadline = opal_now_ns() + OPAL_MIN(bytes, LARGEST_SENT_AHEAD) / OPAL_TAKEOVER_BYTES_PER_NS;
    while (!opal_proc_attending(proc) && opal_now_ns() < deadline)
        opal_cpu_relax();
    return opal_proc_attending(proc);
}

static bool target_can_copy(const struct osc_sm_route *route, size_t bytes)
{
    struct osc_peer *peer = route->route.peer;
    const struct opal_proc *proc = opal_proc_of(route->process);
    if (opal_job.oversubscribed)
        return false;
    /* The target has to come into MPI to end these epochs. */
    if ((peer->module->is_fenced || peer->core.access.started) && bytes <= LARGEST_SENT_AHEAD)
        return true;
    if (!peer->was_away && bytes < SMALLEST_WORTH_A_LOOK)
        return true;
    peer->was_away = !comes_soon(proc, peer->was_away ? 0 : bytes);
    return !peer->was_away;
}

static bool by_attach(struct osc_sm_route *route, const struct ompi_rma *rma)
{
    uint64_t remote = route->address + rma->low;
    bool done = rma->action == OMPI_RMA_PUT
                    ? opal_cross_memory_write(route->process, remote, rma->origin.base, rma->bytes)
                    : opal_cross_memory_read(route->process, rma->result.base, remote, rma->bytes);
    route->bytes_by_cross_memory += done ? rma->bytes : 0;
    return done;
}

int osc_sm_transfer_bulk(struct osc_sm_route *route, const struct ompi_rma *rma)
{
    if (rma->action > OMPI_RMA_GET || !rma->dense || !opal_cross_memory_reaches(route->process))
        return OSC_DECLINED;
    /* As in osc_sm_stand_in, this keeps two ranks from each finding the other away for ever. */
    opal_count_attending(1);
    int rc = MPI_SUCCESS;
    route->pace = route->pace ?: opal_calloc(1, sizeof *route->pace);
    bool has_choice = target_can_copy(route, rma->bytes);
    if (!has_choice)
        route->pace->latest = NULL;
    if (has_choice && choose(route->pace, rma->bytes) == BY_RING)
        rc = osc_offer(route->route.peer, OSC_MESSAGES, rma);
    else if (!by_attach(route, rma))
        rc = OSC_DECLINED;
    else if (rma->request)
        ompi_request_complete(rma->request, MPI_SUCCESS);
    opal_count_attending(-1);
    return rc;
}
