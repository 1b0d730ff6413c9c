/* Standard input and output. A line is held until it is whole; in the few cases where a piece goes out
 * early, whoever writes next starts on a new line. */
#include "ompi/tools/mpirun/mpirun.h"
#include "opal/base/fatal.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 65536, LONGEST_LINE = 16 << 20 };

struct stream {
    struct stream *next;
    struct event *readable; /* NULL once the rank's end has closed */
    struct evbuffer *held;
    int fd, rank, sink_fd;
    bool tagged;
    bool eager; /* a prompt must be seen before its line ends */
};

static struct stream *streams;
static struct evbuffer *outgoing;
/* Who has left a line unfinished on stdout, and on stderr. */
static const struct stream *open_line[2];

static const struct stream **open_line_on(int sink_fd)
{
    static int one_file = -1;
    struct stat out, err;
    if (one_file < 0)
        one_file = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
                   out.st_dev == err.st_dev && out.st_ino == err.st_ino;
    return &open_line[sink_fd == STDERR_FILENO && !one_file];
}

/* A closed pipe raises SIGPIPE, which ends the job; any other failure does so here. */
static void write_outgoing(int sink_fd)
{
    while (evbuffer_get_length(outgoing) > 0) {
        if (evbuffer_write(outgoing, sink_fd) >= 0 || errno == EINTR)
            continue;
        if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = sink_fd, .events = POLLOUT}, 1, -1);
            continue;
        }
        int error = errno;
        evbuffer_drain(outgoing, SIZE_MAX);
        if (error != EPIPE)
            refuse("cannot write the job's output: %s", strerror(error));
    }
}

void streams_clear_line(void)
{
    const struct stream **owner = open_line_on(STDERR_FILENO);
    if (*owner && write(STDERR_FILENO, "\n", 1) == 1)
        *owner = NULL;
}

/* Queues what is held and then `piece`, which has no newline but perhaps at its end. */
static void pass_on(struct stream *stream, const char *piece, size_t bytes)
{
    const struct stream **owner = open_line_on(stream->sink_fd);
    if (bytes + evbuffer_get_length(stream->held) == 0)
        return;
    if (*owner && (*owner)->rank != stream->rank)
        evbuffer_add(outgoing, "\n", 1);
    if (stream->tagged && (!*owner || (*owner)->rank != stream->rank))
        evbuffer_add_printf(outgoing, "[1,%d]<%s>:", stream->rank,
                            stream->sink_fd == STDOUT_FILENO ? "stdout" : "stderr");
    evbuffer_add_buffer(outgoing, stream->held);
    evbuffer_add(outgoing, piece, bytes);
    *owner = bytes > 0 && piece[bytes - 1] == '\n' ? NULL : stream;
}

static void close_stream(struct stream *stream)
{
    pass_on(stream, "", 0);
    write_outgoing(stream->sink_fd);
    event_free(stream->readable);
    stream->readable = NULL;
    close(stream->fd);
}

/* Returns whether there may be more to read now. */
static bool forward_chunk(struct stream *stream)
{
    char chunk[CHUNK_BYTES];
    ssize_t bytes = read(stream->fd, chunk, sizeof chunk);
    if (bytes <= 0) {
        if (bytes == 0 || errno != EAGAIN)
            close_stream(stream);
        return false;
    }
    const char *line = chunk, *end = chunk + bytes;
    for (const char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1)
        pass_on(stream, line, newline + 1 - line);
    evbuffer_add(stream->held, line, end - line);
    if (stream->eager || evbuffer_get_length(stream->held) >= LONGEST_LINE)
        pass_on(stream, "", 0);
    write_outgoing(stream->sink_fd);
    return true;
}

static void on_output(evutil_socket_t fd, short what, void *stream)
{
    (void)fd, (void)what;
    forward_chunk(stream);
}

void streams_drain(bool last)
{
    /* More than a pipe holds, yet bounded, since the writer may still be running. */
    enum { MOST_CHUNKS = 32 };
    for (struct stream *stream = streams; stream; stream = stream->next) {
        for (int i = 0; i < MOST_CHUNKS && stream->readable && forward_chunk(stream); i++)
            continue;
        if (last && stream->readable)
            close_stream(stream);
    }
}

/* Toward a terminal a rank writes to a terminal too, so that it buffers as it would on its own. */
static bool open_channel(int sink_fd, int ends[2])
{
    struct termios settings;
    if (sink_fd != STDOUT_FILENO || tcgetattr(sink_fd, &settings) != 0)
        return pipe2(ends, O_CLOEXEC) == 0;
    cfmakeraw(&settings);
    if (openpty(&ends[0], &ends[1], NULL, &settings, NULL) != 0)
        return pipe2(ends, O_CLOEXEC) == 0;
    return evutil_make_socket_closeonexec(ends[0]) == 0 && evutil_make_socket_closeonexec(ends[1]) == 0;
}

int streams_open_output(struct job *job, int rank, int sink_fd)
{
    static struct stream **last = &streams;
    int ends[2];
    if (!open_channel(sink_fd, ends))
        return -1;
    outgoing = outgoing ?: evbuffer_new();
    struct stream *stream = opal_malloc(sizeof *stream);
    *stream =
        (struct stream){.readable = event_new(job->events, ends[0], EV_READ | EV_PERSIST, on_output, stream),
                        .held = evbuffer_new(),
                        .fd = ends[0],
                        .rank = rank,
                        .sink_fd = sink_fd,
                        .tagged = job->options->tag_output,
                        .eager = job->size == 1 || (rank == job->options->stdin_rank &&
                                                    isatty(STDIN_FILENO) && isatty(sink_fd))};
    evutil_make_socket_nonblocking(ends[0]);
    event_add(stream->readable, NULL);
    *last = stream;
    last = &stream->next;
    return ends[1];
}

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
                        &(struct timeval){.tv_usec = 200000});
        return;
    }
    ssize_t bytes = read(fd, line, sizeof line);
    if (bytes > 0 && write(relay.fd, line, bytes) == bytes)
        event_add(relay.room, NULL);
    else
        close(relay.fd);
}

int streams_open_input(struct job *job, int rank)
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
