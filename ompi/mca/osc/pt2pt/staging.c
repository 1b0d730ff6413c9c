/* Short rows on their way into a near peer's ring. Stores of a few bytes each fetch their line from the
 * peer's core first. If that is far off, it is twice as quick to gather the rows in our own cache and copy
 * them in one run; if it is near, that only adds a copy. So both ways are timed. */
#include "ompi/mca/osc/pt2pt/channel.h"
#include "opal/base/fatal.h"
#include "opal/base/timing.h"

#define STAGE_BYTES (33 << 10)

enum { STAGED, IN_PLACE };

char *osc_staging_begin(struct osc_staging *staging, struct osc_channel *channel, char *room, size_t bytes)
{
    *staging = (struct osc_staging){.room = room, .place = room, .bytes = bytes};
    if (bytes > STAGE_BYTES)
        return room;
    struct osc_vci_channels *shared = &osc_vci_channels[channel->endpoint->vci];
    /* Trials begin at multiples of this period. */
    bool is_timed = channel->staging.uses < OPAL_EARLY_TRIAL_PERIOD ||
                    channel->staging.uses % (OPAL_EARLY_TRIAL_PERIOD / 2) < OPAL_TRIAL_USES;
    if (opal_timed_choice_next(&channel->staging, 1, OPAL_TRANSFERS_PER_TRIAL) == STAGED) {
        shared->stage = shared->stage ?: opal_malloc(STAGE_BYTES + OPAL_CACHE_LINE);
        staging->place = shared->stage + -(uintptr_t)shared->stage % OPAL_CACHE_LINE;
    }
    staging->began_ns = is_timed ? opal_now_ns() : 0;
    return staging->place;
}

void osc_staging_end(const struct osc_staging *staging, struct osc_channel *channel)
{
    bool is_staged = staging->place != staging->room;
    if (is_staged)
        opal_copy(staging->room, staging->place, staging->bytes);
    if (!staging->began_ns)
        return;
    opal_full_fence(); /* the stores count until they have left our core's buffer */
    opal_timed_choice_record(&channel->staging, is_staged ? STAGED : IN_PLACE, staging->bytes,
                             opal_now_ns() - staging->began_ns);
}
