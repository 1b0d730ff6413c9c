/* Noticing a cut link under a network. Their libraries never give up on unanswered data over TCP, and over
 * RDMA do not look for a silent peer.
 *
 * Ranks with consecutive numbers on different nodes keep a connection of their own, and probe it. Together
 * those join all nodes. Callers hold every lock. */
#pragma once

#include "opal/base/compiler.h"

/* Once the networks have started. `by_tcp` if ranks without a card need one of Oriel's own connections. */
void opal_lifelines_open(bool by_tcp);
/* Waits for the one that is owed to us, whose rank would otherwise find nobody listening. */
void opal_lifelines_await(void);
