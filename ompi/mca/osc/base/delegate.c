/* Puts and gets between two fences, whose target has short rows far apart in mapped memory.
 *
 * If the target works on that memory too, loads and stores would pull a cache line across for each row, and
 * the target would pull it back. A message carries only the rows, and the target, which must come to the next
 * fence anyway, copies them in its own cache. If the lines are still in ours, loads and stores are quicker.
 *
 * To tell which holds, we now and then make one transfer twice, and compare the times. An epoch of loads and
 * stores comes first, so the lines are elsewhere only if somebody has taken them back.
 *
 * A long dense get may gain too. Loads leave the lines shared, and between distant cores the target's next
 * stores to them then take three times as long as the get. No timing of the get shows that, so whole epochs
 * are timed. */
#include "ompi/mca/osc/base/providers.h"
#include "opal/base/timing.h"
#include "opal/param/param.h"

/* A finding stands for this many epochs, and for twice as many each time that it is confirmed. */
#define FEWEST_EPOCHS 16
#define MOST_EPOCHS 512
#define TRIAL_EPOCHS 3
#define NEVER 1000000 /* of osc_sm_delegate_above */
/* For each peer in an epoch. It may all wait in a backlog, and more would no longer fit the target's cache.
 */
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

/* A trial is a few epochs in the way that has paid, and as many in the other. The first of each still pays
 * for the way before it, and is not timed. Two ranks that get from each other gain only if both delegate, so
 * trials come at the same epochs whatever they find. */
static void begin_epoch_of_gets(struct osc_get_delegation *state)
{
    uint64_t now = opal_now_ns();
    if (state->epoch < 2 * TRIAL_EPOCHS && state->epoch % TRIAL_EPOCHS)
        state->costs[state->is_on] += (float)(now - state->began_ns) / (float)state->bytes;
    if (++state->epoch >= state->period) {
        state->epoch = 0;
        state->period = OPAL_MIN(OPAL_MAX(2 * state->period, FEWEST_EPOCHS), MOST_EPOCHS);
    } else if (state->epoch == 2 * TRIAL_EPOCHS) {
        state->pays = state->costs[true] * OPAL_DELEGATED_GET_ALLOWANCE < state->costs[false];
        state->costs[false] = state->costs[true] = 0;
    }
    state->is_on = state->pays != (state->epoch / TRIAL_EPOCHS == 1);
    state->began_ns = now;
    state->bytes = 0;
}

static int get_or_delegate(struct osc_peer *peer, const struct ompi_rma *rma, uint64_t fence)
{
    struct osc_get_delegation *state = &peer->get_delegation;
    if (state->fence != fence) {
        state->fence = fence;
        begin_epoch_of_gets(state);
    }
    bool fits = (state->bytes += rma->bytes) <= MOST_BYTES;
    bool delegates = fits && (state->is_on || !opal_param.osc_sm_delegate_above);
    return osc_offer(peer, delegates ? OSC_MESSAGES : OSC_SHARED, rma);
}

int osc_transfer_or_delegate(struct osc_peer *peer, const struct ompi_rma *rma)
{
    struct osc_delegation *state = &peer->delegation;
    /* A lenient program may flush in the epoch, and then expect the data while the target computes. */
    if (rma->bytes > MOST_BYTES || peer == osc_self(peer->module) || !ompi_osc_is_all_mapped(&peer->core) ||
        (opal_job.oversubscribed && opal_param.osc_sm_delegate_above) || opal_param.osc_lenient ||
        opal_param.osc_sm_delegate_above >= NEVER)
        return osc_offer(peer, 0, rma);
    uint64_t fence = OPAL_OBSERVE(peer->module->control->fences);
    if (rma->dense)
        return get_or_delegate(peer, rma, fence);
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
