/* Rank 0's list of the nodes' monitors, which it reads from the launcher only as far as it needs to. */
#include "opal/base/fatal.h"
#include "opal/monitor/protocol.h"
#include "opal/pm/pm.h"

#include <stdlib.h>
#include <string.h>

static struct monitor_node *nodes;
static int node_count;
static int *ranks_by_node, ranks_passed;

static int by_node(const void *a, const void *b)
{
    int one = *(const int *)a, other = *(const int *)b;
    if (opal_job.node_of[one] == opal_job.node_of[other])
        return one - other;
    return opal_job.node_of[one] < opal_job.node_of[other] ? -1 : 1;
}

static void add_node(const struct opal_ip_contact *contact)
{
    if (!(node_count & (node_count - 1)))
        nodes = opal_realloc(nodes, OPAL_MAX(2 * (size_t)node_count, 1) * sizeof *nodes);
    nodes[node_count++] = (struct monitor_node){.contact = *contact};
}

/* Returns how many ranks it speaks for. */
static int add_monitor_of(int rank)
{
    struct opal_ip_contact contact;
    char modex[OPAL_MODEX_BYTES];
    if (rank == 0)
        return opal_job.local_size;
    if (opal_pm_modex(rank, modex) < sizeof contact)
        return 0;
    memcpy(&contact, modex, sizeof contact);
    tcp_order_addresses(&contact.tcp, &monitor_own.tcp, false);
    if (contact.monitor.ranks > 0)
        add_node(&contact);
    return OPAL_MAX(contact.monitor.ranks, 0);
}

/* What the launcher calls one node has several monitors if some of its ranks cannot share memory. */
static void read_next_node(void)
{
    int first = ranks_passed, node = opal_job.node_of[ranks_by_node[first]];
    while (ranks_passed < opal_job.size && opal_job.node_of[ranks_by_node[ranks_passed]] == node)
        ranks_passed++;
    for (int i = first, unheard = ranks_passed - first; i < ranks_passed && unheard > 0; i++)
        unheard -= add_monitor_of(ranks_by_node[i]);
}

int monitor_find_nodes(int wanted)
{
    if (!node_count) {
        monitor_own.monitor.ranks = opal_job.local_size;
        add_node(&monitor_own);
    }
    if (!opal_job_spans_nodes())
        return node_count;
    if (!ranks_by_node) {
        ranks_by_node = opal_calloc(opal_job.size, sizeof(int));
        for (int rank = 0; rank < opal_job.size; rank++)
            ranks_by_node[rank] = rank;
        qsort(ranks_by_node, opal_job.size, sizeof(int), by_node);
    }
    while (node_count < wanted && ranks_passed < opal_job.size && !monitor_is_stopping())
        read_next_node();
    return node_count;
}

struct monitor_node *monitor_node(int index)
{
    return &nodes[index];
}

void monitor_forget_nodes(void)
{
    free(nodes);
    free(ranks_by_node);
}
