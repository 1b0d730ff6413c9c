/* What a Unix socket carries besides bytes: who its peer is, and descriptors. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* The uid is -1 if there is no peer. */
struct ucred opal_socket_peer(int socket);
/* False, with errno set, if the message was not sent. */
bool opal_socket_send_descriptor(int socket, int fd, struct iovec *parts, size_t count);
/* Fills `parts` and returns the descriptor that came with them, or -1. */
int opal_socket_receive_descriptor(int socket, struct iovec *parts, size_t count);
