/* What the monitor's files share. Only its thread uses any of it, once that has started.
 *
 * Rank 0 asks in numbered rounds. The first request of a round starts a status query on the node, and each
 * request is answered at once with what is known by then. So rank 0 repeats a request until it has a final
 * reply, and a datagram that is lost, doubled or late does no harm. */
#pragma once

#include "opal/monitor/monitor.h"
#include "opal/transport/tcp/addresses.h"
#include "opal/wait/status_query.h"

#define MONITOR_PROTOCOL 0x4f724d01

enum monitor_topic { MONITOR_STANDSTILL, MONITOR_DOINGS };
enum monitor_outcome { MONITOR_PENDING, MONITOR_MOVING, MONITOR_ANSWERED };

struct monitor_request {
    uint32_t protocol;
    uint8_t proof[16];
    uint32_t round;
    uint16_t topic;
    uint16_t address;    /* the index of the one that it was sent to */
    uint32_t node;       /* as rank 0 numbers them */
    uint32_t local_rank; /* the first whose doings are still wanted */
};

/* Of one rank, or of several in a row that say the same. */
struct monitor_doings {
    int32_t first, count;
    struct opal_status status;
};

struct monitor_reply {
    struct monitor_request request; /* with the node's proof in place of rank 0's */
    uint32_t outcome;
    struct opal_standstill standstill;
    struct monitor_doings doings; /* left out unless it is the answer */
};
_Static_assert(sizeof(struct monitor_reply) <= 1452, "a reply fits one Ethernet frame");

struct monitor_node {
    struct opal_ip_contact contact;
    bool has_answered; /* at the address that is in use, in any round */
    uint16_t address;

    /* Of the latest round. */
    bool is_done;
    uint32_t local_rank;
    uint64_t heard_ns;
    struct opal_standstill standstill;
};

/* answer.c */

void monitor_answer(const struct monitor_request *request, struct monitor_reply *reply);

/* sockets.c */

extern OPAL_HIDDEN struct opal_ip_contact monitor_own;

/* Makes the descriptor through which monitor_wake reaches the thread. */
bool monitor_open_waker(void);
/* Safe in a signal handler, even while the sockets are closed. */
void monitor_wake(void);
void monitor_close_sockets(void);
/* Serves requests until one has come, a reply has, the thread is woken or the deadline passes. That may be 0.
 */
void monitor_wait(uint64_t deadline_ns);
void monitor_send(const struct monitor_node *node, const struct monitor_request *request);
/* False if none is waiting. Nothing in it has been checked. */
bool monitor_receive(struct monitor_reply *reply);
bool monitor_proves(const struct monitor_request *request, const uint8_t secret[16]);

/* nodes.c */

/* Looks up at least `wanted` nodes if the job has that many, and returns how many are known. Ours is 0. */
int monitor_find_nodes(int wanted);
struct monitor_node *monitor_node(int index);
void monitor_forget_nodes(void);

/* survey.c */

/* Asks one round if it is time to, and returns whether that and the one before show that the job hangs. */
bool monitor_look_for_hang(void);
/* The table of what all ranks are doing, from malloc. */
char *monitor_gather_table(void);

/* report.c */

/* Sorts the list. Ranks that it lacks have not answered. */
void monitor_print_table(FILE *file, struct monitor_doings *doings, size_t count);

/* monitor.c */

bool monitor_is_stopping(void);
