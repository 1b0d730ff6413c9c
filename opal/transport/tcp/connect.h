/* Making authenticated connections: listening, calling, and settling two calls that cross. */
#pragma once

#include "opal/transport/tcp/tcp.h"

/* Takes over a socket whose other end has proved to be `rank`. Called at most once for each rank. */
typedef void tcp_connected_handler(int rank, int fd);

void tcp_listen(struct opal_tcp_contact *contact, tcp_connected_handler *connected);
/* Does nothing if a connection exists or is on its way. Ends the job if the rank cannot be reached. */
void tcp_call(int rank);
void tcp_stop_listening(void);
