/* Noticing a cut link when UCX carries everything over its own TCP, which never gives up on unanswered data.
 *
 * Ranks with consecutive numbers on different nodes keep an idle connection of Oriel's, which has the
 * timeout. Together those join all nodes. Callers hold the guard. */
#pragma once

/* Once both TCP and UCX have started. */
void opal_lifelines_open(void);
/* Waits for the one that is owed to us, whose rank would otherwise find nobody listening. */
void opal_lifelines_await(void);
