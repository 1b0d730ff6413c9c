/* Puts and gets between two fences, whose target has short rows far apart in mapped memory.
 *
 * If the target works on that memory too, loads and stores would pull a cache line across for each row, and
 * the target would pull it back. A message carries only the rows, and the target, which must come to the next
 * fence anyway, copies them in its own cache. If the lines are still in ours, loads and stores are quicker.
 *
 * To tell which holds, we now and then make one transfer twice, and compare the times. An epoch of loads and
 * stores comes first, so the lines are elsewhere only if somebody has taken them back. */
#include "ompi/mca/osc/base/providers.h"
#include "opal/base/timing.h"
#include "opal/param/param.h"

/* A finding stands for this many epochs, and for twice as many each time that it is confirmed. */
#define FEWEST_EPOCHS 16
#define MOST_EPOCHS 512
/* With more than this in one epoch, the origin would soon have to wait for the target to read it. */
#define MOST_BYTES (1 << 20)

static int transfer_twice(struct osc_peer *peer, const struct ompi_rma *rma)
{
    struct osc_delegation *state = &peer->delegation;
    uint64_t times[3] = {opal_now_ns()};
    for (int pass = 1; pass <= 2; pass++) {
        int rc = osc_offer(peer, OSC_SHARED, rma);
        if (rc != MPI_SUCCESS)
            return rc;
        times[pass] = opal_now_ns();
    }
    bool pays = 100 * (times[1] - times[0]) >= opal_param.osc_sm_delegate_above * (times[2] - times[1]);
    state->period =
        state->period && pays == state->pays ? OPAL_MIN(2 * state->period, MOST_EPOCHS) : FEWEST_EPOCHS;
    state->pays = pays;
    state->epochs = 0;
    state->has_finding = true;
    return MPI_SUCCESS;
}

int osc_transfer_or_delegate(struct osc_peer *peer, const struct ompi_rma *rma)
{
    struct osc_delegation *state = &peer->delegation;
    /* A lenient program may flush in the epoch, and then expect the data while the target computes. */
    if (rma->bytes > MOST_BYTES || peer == osc_self(peer->module) || !peer->core.size ||
        OPAL_OBSERVE(peer->core.view.mapped_bytes) != peer->core.size ||
        (opal_job.oversubscribed && opal_param.osc_sm_delegate_above) || opal_param.osc_lenient)
        return osc_offer(peer, 0, rma);
    uint64_t fence = OPAL_OBSERVE(peer->module->control->fences);
    if (state->fence != fence) {
        state->fence = fence;
        state->bytes = 0;
        state->epochs++;
        if (state->has_finding && state->epochs > state->period) {
            state->has_finding = false;
            state->epochs = 1;
        }
        if (!state->has_finding && state->epochs == 2)
            return transfer_twice(peer, rma);
    }
    bool delegates = state->has_finding && state->pays && (state->bytes += rma->bytes) <= MOST_BYTES;
    return osc_offer(peer, delegates ? OSC_MESSAGES : OSC_SHARED, rma);
}
