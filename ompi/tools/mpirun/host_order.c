/* Which host each rank runs on, for jobs whose engine does not work that out. */
#include "ompi/tools/mpirun/mpirun.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

/* Gives each rank a host, either filling one host after another or going round them. */
static void deal(const struct hosts *hosts, int *room, int ranks, bool round, int *host_of)
{
    for (int rank = 0, host = 0; rank < ranks; rank++) {
        while (!room[host])
            host = (host + 1) % hosts->count;
        host_of[rank] = host;
        room[host]--;
        host = (host + round) % hosts->count;
    }
}

int *hosts_place_ranks(const struct options *options, const struct hosts *hosts)
{
    int ranks = options_ranks(options), *host_of = opal_calloc(ranks, sizeof(int));
    if (options->pins) {
        for (int rank = 0; rank < ranks; rank++)
            host_of[rank] = (int)(hosts_find(hosts, options->pins[rank].host) - hosts->at);
        return host_of;
    }
    int *room = opal_calloc(hosts->count, sizeof(int));
    for (int host = 0; host < hosts->count; host++)
        room[host] = hosts->at[host].slots;
    bool by_node = starts_with(options->map_by, "node");
    deal(hosts, room, ranks, by_node || strcasestr(options->map_by ?: "", ":span"), host_of);
    /* That has settled how many ranks each host has, and their numbers may follow another order. */
    for (int host = 0; host < hosts->count; host++)
        room[host] = hosts->at[host].slots - room[host];
    deal(hosts, room, ranks, options->rank_by ? starts_with(options->rank_by, "node") : by_node, host_of);
    free(room);
    return host_of;
}
