/* A worker's buffers, for messages and for copies of short transfers. The latest that came back goes out
 * first, since it is still in the cache. */
#include "opal/transport/ofi/library.h"

#include <sys/mman.h>

_Static_assert(OFI_LARGEST_BUFFER >= OFI_MAX_PACKET && OFI_LARGEST_BUFFER % OPAL_CACHE_LINE == 0, "");

static const struct {
    size_t bytes, count;
} sizes[OFI_BUFFER_SIZES] = {{512, 256}, {(16 << 10) + OPAL_CACHE_LINE, 32}, {OFI_LARGEST_BUFFER, 16}};

static void push(char **list, char *buffer)
{
    *(char **)buffer = *list;
    *list = buffer;
}

char *ofi_buffers_open(struct ofi_buffers *buffers, size_t receives)
{
    size_t bytes = receives * OFI_LARGEST_BUFFER;
    for (int size = 0; size < OFI_BUFFER_SIZES; size++)
        bytes += sizes[size].bytes * sizes[size].count;
    char *next = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (next == MAP_FAILED)
        return NULL;
    *buffers = (struct ofi_buffers){.start = next, .bytes = bytes};
    for (int size = 0; size < OFI_BUFFER_SIZES; size++) {
        for (size_t i = 0; i < sizes[size].count; i++, next += sizes[size].bytes)
            push(&buffers->free[size], next);
        buffers->ends[size] = next;
    }
    return next;
}

void ofi_buffers_close(struct ofi_buffers *buffers)
{
    if (buffers->start)
        munmap(buffers->start, buffers->bytes);
}

char *ofi_buffer_take(struct ofi_buffers *buffers, size_t bytes)
{
    OPAL_ASSERT(bytes <= OFI_LARGEST_BUFFER);
    int size = 0;
    while (size < OFI_BUFFER_SIZES - 1 && bytes > sizes[size].bytes)
        size++;
    char *buffer = buffers->free[size];
    if (buffer)
        buffers->free[size] = *(char **)buffer;
    return buffer;
}

void ofi_buffer_return(struct ofi_buffers *buffers, char *buffer)
{
    int size = 0;
    while (size < OFI_BUFFER_SIZES - 1 && buffer >= buffers->ends[size])
        size++;
    push(&buffers->free[size], buffer);
}
