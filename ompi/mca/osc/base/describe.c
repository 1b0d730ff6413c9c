/* The info keys that count each route's bytes. */
#include "ompi/info/info.h"
#include "ompi/mca/osc/base/channel.h"

#include <inttypes.h>
#include <stdlib.h>

void osc_base_describe_route(MPI_Info info, const char *route, uint64_t bytes)
{
    char key[MPI_MAX_INFO_KEY], value[24];
    snprintf(key, sizeof key, "oriel_bytes_%s", route);
    const char *so_far = ompi_info_get(info, key);
    snprintf(value, sizeof value, "%" PRIu64, bytes + (so_far ? (uint64_t)strtoull(so_far, NULL, 10) : 0));
    ompi_info_set(info, key, value);
}

void osc_base_describe(struct ompi_osc_window *window, MPI_Info info)
{
    const struct osc_module *module = window->module;
    osc_base_describe_route(info, "cross_memory", module->bytes_by_cross_memory);
    for (int rank = 0; rank < window->size; rank++) {
        const struct osc_channel *channel = module->peers[rank].channel;
        if (channel)
            osc_base_describe_route(info, channel->endpoint->transport->name, channel->bytes_carried);
    }
}
