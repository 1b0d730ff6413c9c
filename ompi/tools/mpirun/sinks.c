/* Our own stdout and stderr. Writing never blocks, so a reader that has stopped cannot keep mpirun from
 * ending the job. They cannot be made non-blocking, because other processes share those open files. */
#include "ompi/tools/mpirun/sinks.h"

#include "ompi/tools/mpirun/mpirun.h"
#include "opal/base/fatal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static struct sink sinks[2];
static bool one_file;

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct sink *sink = context;
    sink_flush(sink);
    if (!sink_backlog(sink))
        sink->on_emptied(sink);
}

void sinks_open(struct event_base *events, void (*on_emptied)(struct sink *))
{
    struct stat files[2] = {0};
    for (int i = 0; i < 2; i++) {
        int fd = STDOUT_FILENO + i;
        fstat(fd, &files[i]);
        sinks[i] = (struct sink){.fd = fd,
                                 .is_regular = S_ISREG(files[i].st_mode),
                                 .queued = evbuffer_new(),
                                 .writable = event_new(events, fd, EV_WRITE, on_writable, &sinks[i]),
                                 .on_emptied = on_emptied};
    }
    one_file = files[0].st_dev == files[1].st_dev && files[0].st_ino == files[1].st_ino;
}

struct sink *sink_for(int fd)
{
    return &sinks[fd == STDERR_FILENO && !one_file];
}

struct sink *sink_create(const char *path)
{
    struct sink *sink = opal_malloc(sizeof *sink);
    *sink = (struct sink){.fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666),
                          .is_regular = true,
                          .queued = evbuffer_new()};
    if (sink->fd < 0)
        refuse("cannot write %.200s: %s", path, strerror(errno));
    return sink;
}

static bool has_room(const struct sink *sink)
{
    return sink->is_regular || poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, 0) > 0;
}

/* The most that a file with room takes without blocking; -1 for any amount. */
static ssize_t safe_bytes(const struct sink *sink)
{
    if (sink->is_regular)
        return -1;
    int capacity = fcntl(sink->fd, F_GETPIPE_SZ), unread;
    return capacity > 0 && ioctl(sink->fd, FIONREAD, &unread) == 0 && !unread ? capacity : PIPE_BUF;
}

/* A closed pipe raises SIGPIPE, which ends the job; any other failure does so here. */
void sink_flush(struct sink *sink)
{
    while (sink_backlog(sink) && has_room(sink)) {
        if (evbuffer_write_atmost(sink->queued, sink->fd, safe_bytes(sink)) >= 0 || errno == EINTR ||
            errno == EAGAIN)
            continue;
        if (errno != EPIPE)
            refuse("cannot write the job's output: %s", strerror(errno));
        evbuffer_drain(sink->queued, SIZE_MAX);
    }
    if (sink_backlog(sink))
        event_add(sink->writable, NULL);
}
