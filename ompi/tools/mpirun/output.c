/* Ranks' output. A line is held until it is whole; in the few cases where a piece goes out early, whoever
 * writes next starts on a new line. While a sink lags, its streams are not read, and the ranks wait. */
#include "ompi/tools/mpirun/mpirun.h"
#include "ompi/tools/mpirun/sinks.h"
#include "opal/base/fatal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pty.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CHUNK_BYTES = 65536, LONGEST_LINE = 16 << 20, LONGEST_BACKLOG = 16 << 20 };

struct stream {
    struct stream *next;
    struct event *readable; /* NULL once the rank's end has closed */
    struct evbuffer *held;
    struct sink *sink; /* ours, or if the stream goes only to a file, that */
    struct sink *copy; /* a file, or NULL */
    int fd, rank;
    const char *name;
    bool eager; /* a prompt must be seen before its line ends */
};

static struct stream *streams;
static const struct job *the_job;

static void end_open_line(struct sink *sink)
{
    if (sink->open_line)
        evbuffer_add(sink->queued, "\n", 1);
    sink->open_line = 0;
}

static void begin_line(const struct stream *stream, struct evbuffer *queued)
{
    const struct output_options *output = &the_job->options->output;
    char text[HOST_NAME_MAX + 1] = "";
    if (output->timestamp) {
        strftime(text, sizeof text, "%a %b %e %T %Y", localtime(&(time_t){time(NULL)}));
        evbuffer_add_printf(queued, "%s", text);
    }
    if (output->tag == TAG_RANK) {
        evbuffer_add_printf(queued, "[%d] ", stream->rank);
        return;
    }
    if (output->tag)
        evbuffer_add_printf(queued, "[1,%d]", stream->rank);
    if (output->tag == TAG_DETAILED && gethostname(text, sizeof text) == 0)
        evbuffer_add_printf(queued, "[%s:%d]", text, the_job->ranks[stream->rank].pid);
    if (output->tag || output->timestamp)
        evbuffer_add_printf(queued, "<%s>:", stream->name);
}

/* Queues what is held and then `piece`, which has no newline but perhaps at its end. */
static void pass_on(struct stream *stream, const char *piece, size_t bytes)
{
    size_t held = evbuffer_get_length(stream->held);
    if (bytes + held == 0)
        return;
    for (struct sink *const *each = (struct sink *[]){stream->sink, stream->copy, NULL}; *each; each++) {
        struct sink *sink = *each;
        if (sink->open_line != 1 + stream->rank) {
            end_open_line(sink);
            begin_line(stream, sink->queued);
        }
        if (held)
            evbuffer_add(sink->queued, evbuffer_pullup(stream->held, -1), held);
        evbuffer_add(sink->queued, piece, bytes);
        sink->open_line = bytes > 0 && piece[bytes - 1] == '\n' ? 0 : 1 + stream->rank;
    }
    evbuffer_drain(stream->held, held);
}

static void flush(struct stream *stream)
{
    sink_flush(stream->sink);
    if (stream->copy)
        sink_flush(stream->copy);
}

static void close_stream(struct stream *stream)
{
    pass_on(stream, "", 0);
    flush(stream);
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
    flush(stream);
    return true;
}

/* A stream is put aside only after its turn, so that a rank that floods cannot keep the others unread. */
static void on_output(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct stream *stream = context;
    if (forward_chunk(stream) && sink_backlog(stream->sink))
        event_del(stream->readable);
}

static void read_again(struct sink *sink)
{
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->sink == sink && stream->readable)
            event_add(stream->readable, NULL);
}

void output_init(struct job *job)
{
    the_job = job;
    sinks_open(job->events, read_again);
}

/* Forwards what ranks have written so far. */
static void drain(bool ranks_are_gone)
{
    /* More than a pipe holds, yet bounded, since the writer may still be running. */
    enum { MOST_CHUNKS = 32 };
    for (struct stream *stream = streams; stream; stream = stream->next) {
        bool more = stream->readable && (ranks_are_gone || sink_backlog(stream->sink) < LONGEST_BACKLOG);
        for (int i = 0; i < MOST_CHUNKS && more; i++)
            more = forward_chunk(stream);
    }
}

void output_catch_up(void)
{
    drain(false);
}

static struct sink *begin_own_line(void)
{
    struct sink *sink = sink_for(STDERR_FILENO);
    drain(false);
    end_open_line(sink);
    return sink;
}

void output_print_line(const char *line)
{
    struct sink *sink = begin_own_line();
    evbuffer_add_printf(sink->queued, "%s\n", line);
    sink_flush(sink);
}

void output_say(const char *format, ...)
{
    struct sink *sink = begin_own_line();
    evbuffer_add_printf(sink->queued, "%s: ", program_invocation_short_name);
    va_list arguments;
    va_start(arguments, format);
    evbuffer_add_vprintf(sink->queued, format, arguments);
    va_end(arguments);
    evbuffer_add(sink->queued, "\n", 1);
    sink_flush(sink);
}

void output_close(void)
{
    drain(true);
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->readable)
            close_stream(stream);
}

bool output_is_delivered(void)
{
    return !sink_backlog(sink_for(STDOUT_FILENO)) && !sink_backlog(sink_for(STDERR_FILENO));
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

static struct sink *open_file(const struct job *job, int rank, int sink_fd)
{
    /* Open MPI pads the numbers, so that they sort. */
    char number[16];
    snprintf(number, sizeof number, "%0*d", snprintf(NULL, 0, "%d", job->size), rank);
    char *path = output_options_path(&job->options->output, number, sink_fd);
    struct sink *sink = path ? sink_create(path) : NULL;
    free(path);
    return sink;
}

int output_open(struct job *job, int rank, int sink_fd)
{
    static struct stream **last = &streams;
    int ends[2];
    if (!open_channel(sink_fd, ends))
        return -1;
    const char *name = sink_fd == STDOUT_FILENO ? "stdout" : "stderr";
    const struct output_options *output = &job->options->output;
    struct sink *file = open_file(job, rank, sink_fd);
    bool only_to_file = file && output->only_to_files;
    struct stream *stream = opal_malloc(sizeof *stream);
    *stream = (struct stream){
        .readable = event_new(job->events, ends[0], EV_READ | EV_PERSIST, on_output, stream),
        .held = evbuffer_new(),
        .fd = ends[0],
        .rank = rank,
        .sink = only_to_file ? file : sink_for(sink_fd),
        .copy = only_to_file ? NULL : file,
        .name = name,
        .eager = output->raw || job->size == 1 ||
                 (rank == job->options->stdin_rank && isatty(STDIN_FILENO) && isatty(sink_fd))};
    evutil_make_socket_nonblocking(ends[0]);
    event_add(stream->readable, NULL);
    *last = stream;
    last = &stream->next;
    return ends[1];
}
