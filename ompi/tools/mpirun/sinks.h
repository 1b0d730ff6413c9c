/* Output on its way to mpirun's stdout and stderr. When those are one file they share a sink, so that
 * lines stay whole and in order. */
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdbool.h>

struct sink {
    struct evbuffer *queued;
    int open_line; /* 1 + the rank that has left a line unfinished, or 0 */
    int fd;
    bool is_regular;
    struct event *writable;
    void (*on_emptied)(struct sink *sink);
};

/* `on_emptied` is called when a sink that had to wait has caught up. */
void sinks_open(struct event_base *events, void (*on_emptied)(struct sink *));
struct sink *sink_for(int fd);
/* One that writes a new file, and never has a backlog. */
struct sink *sink_create(const char *path);
/* Writes what the file takes now, and leaves the rest to the event loop. */
void sink_flush(struct sink *sink);

static inline size_t sink_backlog(const struct sink *sink)
{
    return evbuffer_get_length(sink->queued);
}
