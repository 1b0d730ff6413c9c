#include "opal/pm/lent_descriptor.h"
#include "opal/pm/unix_socket.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NAME_VARIABLE "ORIEL_LENDER"

int opal_descriptor_offer(void)
{
    /* Bound to no name, a socket gets an abstract one of five hexadecimal digits. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) || listen(listener, 8) ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address})) {
        close(listener);
        return -1;
    }
    setenv(NAME_VARIABLE, address.sun_path + 1, 1);
    return listener;
}

void opal_descriptor_lend(int listener, int fd)
{
    int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (caller < 0)
        return;
    if (opal_socket_peer(caller).uid == geteuid())
        opal_socket_send_descriptor(caller, fd, &(struct iovec){"", 1}, 1);
    close(caller);
}

int opal_descriptor_borrow(pid_t lender)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length =
        snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%.5s", getenv(NAME_VARIABLE) ?: "");
    socklen_t address_bytes = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    char byte;
    int fd = -1, connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connect(connection, (struct sockaddr *)&address, address_bytes) == 0 &&
        opal_socket_peer(connection).pid == lender)
        fd = opal_socket_receive_descriptor(connection, &(struct iovec){&byte, 1}, 1);
    close(connection);
    return fd;
}
