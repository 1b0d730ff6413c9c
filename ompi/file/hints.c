/* A file's hints. As the standard allows, a value that makes no sense is ignored. */
#include "ompi/coll/coll.h"
#include "ompi/file/file.h"
#include "ompi/group/nodes.h"
#include "ompi/info/info.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_BUFFER_BYTES (1 << 20)
/* A parallel file system does best with long requests from few processes of each client. Two a node let one
 * gather its block while the other writes, and use both sockets. */
#define AGGREGATORS_PER_NODE 2
#define BLOCK_BYTES_ACROSS_NODES (16 << 20)
#define SMALLEST_BUFFER_BYTES 512
#define LARGEST_BUFFER_BYTES (1 << 30)

static const char *const aggregation_keys[] = {"romio_cb_read", "romio_cb_write"};
static const char *const aggregation_values[] = {"automatic", "enable", "disable"};

static long long number(MPI_Info info, const char *key, int base, long long least, long long fallback)
{
    const char *text = ompi_info_get(info, key);
    char *end = NULL;
    long long value = text ? strtoll(text, &end, base) : 0;
    return text && end != text && !end[strspn(end, " \t\r\n")] && value >= least ? value : fallback;
}

struct ompi_creation ompi_file_creation(MPI_Info info)
{
    long long stripes = number(info, "striping_factor", 10, OMPI_EVERY_STORAGE_TARGET, 0);
    return (struct ompi_creation){number(info, "file_perm", 8, 0, 0666) & 0777,
                                  {number(info, "striping_unit", 10, 1, 0), (int)OPAL_MIN(stripes, INT_MAX)}};
}

static size_t size_hint(MPI_Info info, const char *key, size_t current)
{
    long long bytes = number(info, key, 10, 1, 0);
    return bytes ? OPAL_MIN(OPAL_MAX((size_t)bytes, SMALLEST_BUFFER_BYTES), LARGEST_BUFFER_BYTES) : current;
}

void ompi_file_set_default_hints(MPI_File file)
{
    const struct ompi_nodes *nodes = ompi_group_several_nodes(file->comm->group);
    file->hints.stripe_bytes = file->hints.layout.stripe_bytes ?: file->descriptor.block_bytes;
    file->hints.aggregators = nodes ? AGGREGATORS_PER_NODE * nodes->count : file->comm->size;
}

void ompi_file_take_hints(MPI_File file, MPI_Info info)
{
    struct ompi_file_hints *hints = &file->hints;
    hints->buffer_bytes = size_hint(info, "cb_buffer_size", hints->buffer_bytes);
    hints->stripe_bytes = hints->layout.stripe_bytes ?: size_hint(info, "striping_unit", hints->stripe_bytes);
    hints->aggregators = (int)OPAL_MIN(number(info, "cb_nodes", 10, 1, hints->aggregators), file->comm->size);
    for (int writing = 0; writing < 2; writing++) {
        if (!ompi_info_get_bool(info, "collective_buffering", true))
            hints->aggregation[writing] = OMPI_AGGREGATE_NEVER;
        else if (ompi_info_get_bool(info, "collective_buffering", false))
            hints->aggregation[writing] = OMPI_AGGREGATE_IF_USEFUL;
        const char *value = ompi_info_get(info, aggregation_keys[writing]);
        for (size_t i = 0; value && i < OPAL_COUNT_OF(aggregation_values); i++)
            if (strcasecmp(value, aggregation_values[i]) == 0)
                hints->aggregation[writing] = i;
    }
    ompi_coll_bcast_bytes(file->comm, hints, sizeof *hints, 0);
}

static size_t buffer_bytes(MPI_File file, size_t by_default)
{
    size_t stripe = OPAL_MIN(OPAL_MAX(file->hints.stripe_bytes, SMALLEST_BUFFER_BYTES), LARGEST_BUFFER_BYTES);
    size_t bytes = file->hints.buffer_bytes ?: OPAL_MAX(stripe, by_default);
    return bytes < stripe ? bytes : bytes - bytes % stripe;
}

size_t ompi_file_block_bytes(MPI_File file)
{
    bool spans_nodes = ompi_group_several_nodes(file->comm->group);
    return buffer_bytes(file, spans_nodes ? BLOCK_BYTES_ACROSS_NODES : DEFAULT_BUFFER_BYTES);
}

size_t ompi_file_sieve_bytes(MPI_File file)
{
    return buffer_bytes(file, DEFAULT_BUFFER_BYTES);
}

static void set_number(MPI_Info info, const char *key, long long value)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", value);
    ompi_info_set(info, key, text);
}

MPI_Info ompi_file_hints_in_use(MPI_File file)
{
    const enum ompi_aggregation *aggregation = file->hints.aggregation;
    MPI_Info info = ompi_info_new();
    if (strlen(file->name) < MPI_MAX_INFO_VAL)
        ompi_info_set(info, "filename", file->name);
    set_number(info, "cb_buffer_size", (long long)ompi_file_block_bytes(file));
    set_number(info, "cb_nodes", file->hints.aggregators);
    if (file->hints.layout.stripe_bytes)
        set_number(info, "striping_unit", (long long)file->hints.layout.stripe_bytes);
    if (file->hints.layout.stripe_count)
        set_number(info, "striping_factor", file->hints.layout.stripe_count);
    bool never = aggregation[0] == OMPI_AGGREGATE_NEVER && aggregation[1] == OMPI_AGGREGATE_NEVER;
    ompi_info_set(info, "collective_buffering", never ? "false" : "true");
    for (int writing = 0; writing < 2; writing++)
        ompi_info_set(info, aggregation_keys[writing], aggregation_values[aggregation[writing]]);
    return info;
}
