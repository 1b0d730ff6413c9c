/* A few small operations on a near target's private memory, by cross-memory attach. A call costs
 * microseconds, so it serves only when the other executor would be a sleeping helper thread, or a rank that
 * has lost its core. */
#include "ompi/mca/osc/base/providers.h"
#include "ompi/mca/osc/sm/route.h"
#include "opal/base/timing.h"
#include "opal/shmem/cross_memory.h"

#include <string.h>

static bool update(int process, uint64_t remote, const struct ompi_osc_run *run)
{
    char value[OSC_LARGEST_HANDED_OVER];
    if (!opal_cross_memory_read(process, value, remote, run->bytes))
        return false;
    if (run->result)
        memcpy(run->result, value, run->bytes);
    if (run->action == OMPI_RMA_COMPARE_AND_SWAP)
        return memcmp(value, run->compare, run->bytes) != 0 ||
               opal_cross_memory_write(process, remote, run->origin, run->bytes);
    if (!run->origin)
        return true;
    run->op->kernel[run->kind](value, run->origin, run->bytes, 1, 0, 0);
    return opal_cross_memory_write(process, remote, value, run->bytes);
}

static bool carry_out(struct osc_peer *peer, const struct ompi_osc_run *run)
{
    struct osc_sm_route *route = (struct osc_sm_route *)peer->routes[OSC_SHARED];
    uint64_t remote = route->address + run->offset;
    bool done;
    if (run->action == OMPI_RMA_PUT) {
        done = opal_cross_memory_write(route->process, remote, run->origin, run->bytes);
    } else if (run->action == OMPI_RMA_GET) {
        done = opal_cross_memory_read(route->process, run->result, remote, run->bytes);
    } else {
        uint64_t locked =
            ompi_osc_lock_stripes(peer->core.view.stripes, run->offset, run->offset + run->bytes);
        done = update(route->process, remote, run);
        ompi_osc_unlock_stripes(peer->core.view.stripes, locked);
    }
    route->bytes_by_cross_memory += done ? run->bytes : 0;
    return done;
}

static bool is_outside_mpi(const struct opal_proc *proc, int polls)
{
    while (!opal_proc_attending(proc) && !atomic_load(&proc->polling)) {
        if (!polls--)
            return true;
        opal_cpu_relax();
    }
    return false;
}

bool osc_sm_stand_in(struct osc_route *route, bool is_late)
{
    const struct osc_sm_route *own = (struct osc_sm_route *)route;
    struct osc_route *messages = route->peer->routes[OSC_MESSAGES];
    /* We count as inside MPI meanwhile. Otherwise two ranks that attach to each other would each find the
     * other outside for ever, and neither would go back to messages. */
    opal_count_attending(1);
    bool is_away = is_late || is_outside_mpi(opal_proc_of(own->process),
                                             route->peer->was_away ? 0 : OPAL_POLLS_OF_TARGET);
    if (is_away && opal_cross_memory_reaches(own->process))
        messages->class->hand_over(messages, carry_out);
    opal_count_attending(-1);
    return is_away;
}
