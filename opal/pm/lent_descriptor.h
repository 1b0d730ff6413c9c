/* How a rank gets back a socket that a wrapper has closed: the proxy above it, which holds the same one,
 * lends it over an abstract socket to processes of its own user. pidfd_getfd would need Linux 5.6. */
#pragma once

#include <sys/types.h>

/* Returns a listener, or -1, and names it in the environment for the processes that we start. */
int opal_descriptor_offer(void);
/* Sends `fd` to one caller that waits on the listener. */
void opal_descriptor_lend(int listener, int fd);
/* Returns -1 unless that process lends one. */
int opal_descriptor_borrow(pid_t lender);
