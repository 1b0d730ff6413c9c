/* Telling a dead node from a rank that does not read, as when it is stopped under a debugger.
 *
 * A node is alive for as long as its kernel acknowledges our data, window probes or keep-alives.
 * TCP_USER_TIMEOUT cannot judge that, because it also expires on a window that stays closed. */
#pragma once

#include "opal/base/compiler.h"

struct tcp_liveness {
    uint8_t earlier_retransmits; /* those that the node may have answered */
    bool was_silent;
};

/* Reads btl_tcp_timeout. Returns the seconds between calls of tcp_node_is_lost, or 0 for never. */
int tcp_liveness_init(void);
/* What that has read; 0 for ever. */
int tcp_timeout_s(void);
/* Has the kernel probe the connection while it is idle. */
void tcp_keep_alive(int fd);
bool tcp_node_is_lost(int fd, struct tcp_liveness *liveness);
/* Has the kernel alone judge the node, or stop doing so. That suits a handshake, which cannot fill a window.
 */
void tcp_set_user_timeout(int fd, bool on);
