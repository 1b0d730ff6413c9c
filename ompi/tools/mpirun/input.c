/* Standard input, which one rank gets. */
#include "ompi/tools/mpirun/mpirun.h"
#include "opal/base/timing.h"

#include <fcntl.h>
#include <unistd.h>

/* Only the foreground process group may read a terminal, so mpirun relays what is typed. */
static struct {
    struct event *typed, *room;
    int fd;
} relay;

static void on_room(evutil_socket_t fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
    event_add(relay.typed, NULL);
}

static void on_typed(evutil_socket_t fd, short what, void *unused)
{
    (void)what, (void)unused;
    char line[4096];
    pid_t foreground = tcgetpgrp(fd);
    if (foreground > 0 && foreground != getpgrp()) {
        event_base_once(event_get_base(relay.typed), -1, EV_TIMEOUT, on_room, NULL,
                        &(struct timeval)OPAL_TIMEVAL_OF_MS(OPAL_RECHECK_PERIOD_MS));
        return;
    }
    ssize_t bytes = read(fd, line, sizeof line);
    if (bytes > 0 && write(relay.fd, line, bytes) == bytes)
        event_add(relay.room, NULL);
    else
        close(relay.fd);
}

int input_open(struct job *job, int rank)
{
    int ends[2];
    if (rank != job->options->stdin_rank)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (!isatty(STDIN_FILENO))
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    relay.fd = ends[1];
    relay.typed = event_new(job->events, STDIN_FILENO, EV_READ, on_typed, NULL);
    relay.room = event_new(job->events, relay.fd, EV_WRITE, on_room, NULL);
    event_add(relay.typed, NULL);
    /* We keep a reading end too, so that typing after the rank has gone raises no SIGPIPE. */
    return fcntl(ends[0], F_DUPFD_CLOEXEC, 3);
}
