#include "opal/transport/lifeline.h"

#include "opal/pm/pm.h"
#include "opal/transport/network.h"
#include "opal/transport/tcp/tcp.h"
#include "opal/wait/wait.h"

static bool is_owed;

static bool is_far(int rank)
{
    return rank >= 0 && rank < opal_job.size && !opal_proc_of(rank);
}

static bool needs_one_to(int rank)
{
    return is_far(rank) && !opal_has_card_to(rank);
}

static bool on_lifeline(struct opal_endpoint *from, const void *message, size_t bytes)
{
    (void)message;
    is_owed = false;
    return from->process == opal_job.rank - 1 && bytes == 0;
}

void opal_lifelines_open(bool by_tcp)
{
    /* Nodes with cards need not reach each other by TCP. */
    for (int rank = opal_job.rank - 1; rank <= opal_job.rank + 1; rank += 2)
        if (is_far(rank) && opal_network)
            opal_network->watch(rank);
    if (!by_tcp)
        return;
    is_owed = needs_one_to(opal_job.rank - 1);
    opal_am_register(OPAL_AM_LIFELINE, on_lifeline, 0);
    if (needs_one_to(opal_job.rank + 1))
        opal_am_send(opal_tcp_open(0, opal_job.rank + 1), OPAL_AM_LIFELINE, NULL, 0, NULL, 0);
}

static bool none_is_owed(const void *unused)
{
    (void)unused;
    return !is_owed;
}

void opal_lifelines_await(void)
{
    opal_wait_until(none_is_owed, NULL, NULL);
}
