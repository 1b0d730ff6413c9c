#include "opal/pm/lent_descriptor.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NAME_VARIABLE "ORIEL_LENDER"

union one_descriptor {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

static struct ucred peer_of(int socket)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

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
    union one_descriptor control = {.space = {0}};
    control.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (peer_of(caller).uid == geteuid())
        sendmsg(caller, &message, MSG_NOSIGNAL);
    close(caller);
}

int opal_descriptor_borrow(pid_t lender)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length =
        snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%.5s", getenv(NAME_VARIABLE) ?: "");
    socklen_t address_bytes = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    union one_descriptor control;
    char byte;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int fd = -1, connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connect(connection, (struct sockaddr *)&address, address_bytes) == 0 &&
        peer_of(connection).pid == lender &&
        TEMP_FAILURE_RETRY(recvmsg(connection, &message, MSG_CMSG_CLOEXEC)) > 0 && CMSG_FIRSTHDR(&message))
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    close(connection);
    return fd;
}
