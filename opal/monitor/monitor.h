/* The monitor: status queries (opal/wait/status_query.h) for jobs that have no mpirun on their nodes.
 *
 * The first rank of each node has a thread that sleeps until it is asked, and then questions the node through
 * its process table. Rank 0's thread asks all nodes: to find a hang, on SIGUSR1, and at mpirun's time limit.
 *
 * The threads talk by datagrams of their own, and take none of the VCIs' locks. So a query is no activity of
 * the job's, works whatever network carries the job, and may fail in any way without harming it. A node that
 * does not answer counts as one that can go on. */
#pragma once

#include "opal/transport/tcp/tcp.h"

#include <stdio.h>

/* The front of what a rank publishes. A monitor listens at the addresses of TCP, with a port of its own. */
struct opal_ip_contact {
    struct opal_tcp_contact tcp;
    struct opal_monitor_contact {
        uint8_t password[16], answer[16]; /* as for TCP */
        int32_t ranks;                    /* that it speaks for; 0 unless it is the first of its node */
        uint16_t port;                    /* in network order */
    } monitor;
};

/* Before the exchange, and after TCP has filled in its part if the job uses it. */
void opal_monitor_listen(struct opal_ip_contact *contact);
/* Between these two, SIGUSR1 asks for the table in place of ending the rank. */
void opal_monitor_start(void);
void opal_monitor_stop(void);

/* For rank 0, each time that its node has seemed idle for a period. It has the monitor look further, and
 * returns whether an earlier look has found that the job hangs. */
bool opal_monitor_suspect_hang(void);
/* Once it has: what each rank waits for. */
void opal_monitor_print_hang(FILE *file);
