#include "opal/transport/tcp/liveness.h"

#include "opal/base/fatal.h"
#include "opal/param/param.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#define LONGEST_TIMEOUT_S 3600
/* The kernel takes no more than 127. */
#define MOST_KEEPALIVES 120
/* One may have been lost, or be on its way. */
#define UNANSWERED_IF_SILENT 2

static int timeout_s, period_s;

int tcp_liveness_init(void)
{
    char *end;
    long seconds = strtol(opal_param.btl_tcp_timeout, &end, 10);
    if (*end || seconds < 0 || seconds > LONGEST_TIMEOUT_S)
        opal_fatal("btl_tcp_timeout is \"%s\", but must be 0 to %d seconds", opal_param.btl_tcp_timeout,
                   LONGEST_TIMEOUT_S);
    timeout_s = (int)seconds;
    period_s = (timeout_s + 9) / 10;
    return period_s;
}

int tcp_timeout_s(void)
{
    return timeout_s;
}

static void set_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

void tcp_keep_alive(int fd)
{
    if (!timeout_s)
        return;
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, (timeout_s + 1) / 2);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1 + timeout_s / MOST_KEEPALIVES);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, MOST_KEEPALIVES);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void tcp_set_user_timeout(int fd, bool on)
{
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, on ? timeout_s * 1000 : 0);
}

/* Behind a closed window the kernel asks ever more rarely, so time without an answer proves nothing alone. */
bool tcp_node_is_lost(int fd, struct tcp_liveness *liveness)
{
    struct tcp_info info;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0)
        return false;
    if (info.tcpi_last_ack_recv <= period_s * 1000u || info.tcpi_retransmits < liveness->earlier_retransmits)
        liveness->earlier_retransmits = info.tcpi_retransmits;
    int unanswered = info.tcpi_probes + info.tcpi_retransmits - liveness->earlier_retransmits;
    /* It takes two looks, so that the latest probe has had time to be answered. */
    bool was_silent = liveness->was_silent;
    liveness->was_silent = unanswered >= UNANSWERED_IF_SILENT;
    return was_silent && liveness->was_silent && info.tcpi_last_ack_recv >= timeout_s * 1000u;
}
