/* A file's hints. As the standard allows, a value that makes no sense is ignored. */
#include "ompi/coll/coll.h"
#include "ompi/file/file.h"
#include "ompi/info/info.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_BUFFER_BYTES (1 << 20)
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

mode_t ompi_file_permissions(MPI_Info info)
{
    return number(info, "file_perm", 8, 0, 0666) & 0777;
}

static size_t size_hint(MPI_Info info, const char *key, size_t current)
{
    long long bytes = number(info, key, 10, 1, 0);
    return bytes ? OPAL_MIN(OPAL_MAX((size_t)bytes, SMALLEST_BUFFER_BYTES), LARGEST_BUFFER_BYTES) : current;
}

void ompi_file_take_hints(MPI_File file, MPI_Info info)
{
    struct ompi_file_hints *hints = &file->hints;
    hints->buffer_bytes = size_hint(info, "cb_buffer_size", hints->buffer_bytes);
    hints->stripe_bytes = size_hint(info, "striping_unit", hints->stripe_bytes);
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

size_t ompi_file_buffer_bytes(MPI_File file)
{
    size_t stripe = OPAL_MIN(OPAL_MAX(file->hints.stripe_bytes, SMALLEST_BUFFER_BYTES), LARGEST_BUFFER_BYTES);
    size_t bytes = file->hints.buffer_bytes ?: OPAL_MAX(stripe, DEFAULT_BUFFER_BYTES);
    return bytes < stripe ? bytes : bytes - bytes % stripe;
}

static void set_number(MPI_Info info, const char *key, size_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%zu", value);
    ompi_info_set(info, key, text);
}

MPI_Info ompi_file_hints_in_use(MPI_File file)
{
    const enum ompi_aggregation *aggregation = file->hints.aggregation;
    MPI_Info info = ompi_info_new();
    if (strlen(file->name) < MPI_MAX_INFO_VAL)
        ompi_info_set(info, "filename", file->name);
    set_number(info, "cb_buffer_size", ompi_file_buffer_bytes(file));
    set_number(info, "cb_nodes", file->hints.aggregators);
    set_number(info, "striping_unit", file->hints.stripe_bytes);
    bool never = aggregation[0] == OMPI_AGGREGATE_NEVER && aggregation[1] == OMPI_AGGREGATE_NEVER;
    ompi_info_set(info, "collective_buffering", never ? "false" : "true");
    for (int writing = 0; writing < 2; writing++)
        ompi_info_set(info, aggregation_keys[writing], aggregation_values[aggregation[writing]]);
    return info;
}
