/* A few small operations on a near target's private memory, by cross-memory attach. A call costs
 * microseconds, so it serves only when the other executor would be a sleeping helper thread. */
#include "ompi/mca/osc/base/messages.h"
#include "ompi/mca/osc/sm/moving.h"
#include "opal/shmem/cross_memory.h"

#include <string.h>

/* A target that is between two waits comes back sooner than a system call would. */
#define GLANCES 16

static bool update(int world_rank, uint64_t remote, const struct ompi_osc_run *run)
{
    char value[OSC_LARGEST_TAKEN_BACK];
    if (!opal_cross_memory_read(world_rank, value, remote, run->bytes))
        return false;
    if (run->result)
        memcpy(run->result, value, run->bytes);
    if (run->action == OMPI_RMA_COMPARE_AND_SWAP)
        return memcmp(value, run->compare, run->bytes) != 0 ||
               opal_cross_memory_write(world_rank, remote, run->origin, run->bytes);
    if (!run->origin)
        return true;
    run->op->kernel[run->kind](value, run->origin, run->bytes, 1, 0, 0);
    return opal_cross_memory_write(world_rank, remote, value, run->bytes);
}

static bool carry_out(struct osc_peer *peer, const struct ompi_osc_run *run)
{
    struct osc_sm_route *route = (struct osc_sm_route *)peer->routes[OSC_SHARED];
    uint64_t remote = route->address + run->offset;
    bool done;
    if (run->action == OMPI_RMA_PUT) {
        done = opal_cross_memory_write(route->world_rank, remote, run->origin, run->bytes);
    } else if (run->action == OMPI_RMA_GET) {
        done = opal_cross_memory_read(route->world_rank, run->result, remote, run->bytes);
    } else {
        uint64_t locked =
            ompi_osc_lock_stripes(peer->control->stripes, run->offset, run->offset + run->bytes);
        done = update(route->world_rank, remote, run);
        ompi_osc_unlock_stripes(peer->control->stripes, locked);
    }
    route->bytes_by_cross_memory += done ? run->bytes : 0;
    return done;
}

static bool is_away(const struct opal_proc *proc)
{
    for (int glance = 0; glance < GLANCES; glance++) {
        if (opal_proc_attending(proc) || atomic_load(&proc->polling))
            return false;
        opal_cpu_relax();
    }
    return true;
}

uint64_t osc_sm_begin_flush(struct osc_route *route, enum osc_flush manner)
{
    struct osc_peer *peer = route->peer;
    struct osc_sm_route *own = (struct osc_sm_route *)route;
    int world_rank = own->world_rank;
    if (!osc_route_is_busy(peer, OSC_MESSAGES))
        return 0;
    osc_sm_pay_rent(own, manner == OSC_FLUSH_LOCALLY || own->trip_is_paid ? OSC_SM_OPERATION_RENT_NS
                                                                          : OSC_SM_ROUND_TRIP_RENT_NS);
    own->trip_is_paid = false;
    if (manner == OSC_FLUSH_TOGETHER || !osc_messages_can_take_back(peer, manner))
        return 0;
    /* Or two ranks that attach to each other would each find the other away for ever. */
    opal_count_attending(1);
    if (is_away(opal_proc_of(world_rank)) && opal_cross_memory_reaches(world_rank))
        osc_messages_take_back(peer, carry_out);
    opal_count_attending(-1);
    return 0;
}
