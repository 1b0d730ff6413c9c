/* Keeping records in bounded memory, and bringing them to rank 0.
 *
 * A group's first windows each get a record. Its later ones share one for each name and flavour, and
 * past the limits all share one. Ranks work out the same keys with no messages, since the members of a
 * group make its windows in the same order. */
#include "ompi/mca/osc/monitoring/profile.h"
#include "ompi/p2p/p2p.h"
#include "opal/base/fatal.h"
#include "opal/pm/pm.h"

#include <stdlib.h>
#include <string.h>

#define OWN_RECORDS_PER_GROUP 24
#define MAX_GROUPS 64
#define MAX_RECORDS 64
#define MAX_WINDOWS_REPORTED 256

static struct profile_record records[MAX_RECORDS + 1];
static int record_count;

/* FNV-1a, kept off the one key that has a meaning. */
static uint64_t hash(uint64_t so_far, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        so_far = (so_far ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return so_far == PROFILE_THE_REST ? so_far + 1 : so_far;
}

uint64_t profile_key_for(const struct ompi_osc_window *window, bool *on_its_own)
{
    static struct {
        uint64_t key;
        int windows;
    } groups[MAX_GROUPS];
    uint64_t key = UINT64_C(0xcbf29ce484222325);
    for (int rank = 0; rank < window->size; rank++)
        key = hash(key, &(int){ompi_group_world_rank(window->comm->group, rank)}, sizeof(int));
    int i = 0;
    while (i < MAX_GROUPS && groups[i].windows && groups[i].key != key)
        i++;
    *on_its_own = i < MAX_GROUPS && groups[i].windows < OWN_RECORDS_PER_GROUP;
    if (!*on_its_own)
        return hash(key, &window->flavor, sizeof window->flavor);
    groups[i].key = key;
    groups[i].windows++;
    return hash(~key, &groups[i].windows, sizeof groups[i].windows);
}

static int by_target(const void *a, const void *b)
{
    return (int)(((const struct profile_cell *)a)->target - ((const struct profile_cell *)b)->target);
}

static void add_cells(struct profile_record *sum, const struct profile_record *part)
{
    if (!part->cell_count)
        return;
    int all = sum->cell_count + part->cell_count, kept = 1;
    struct profile_cell *cells = sum->cells = opal_realloc(sum->cells, all * sizeof *cells);
    memcpy(cells + sum->cell_count, part->cells, part->cell_count * sizeof *cells);
    qsort(cells, all, sizeof *cells, by_target);
    for (int i = 1; i < all; i++) {
        if (cells[i].target != cells[kept - 1].target) {
            cells[kept++] = cells[i];
            continue;
        }
        cells[kept - 1].traffic.operations += cells[i].traffic.operations;
        cells[kept - 1].traffic.bytes += cells[i].traffic.bytes;
    }
    sum->cell_count = kept;
}

/* `sum` may be all zeroes. */
static void add(struct profile_record *sum, const struct profile_record *part)
{
    if (!sum->counts.windows) {
        *sum = *part;
        sum->counts = (struct profile_counts){0};
        sum->cells = NULL;
        sum->cell_count = 0;
    }
    if (!*sum->name)
        memcpy(sum->name, part->name, sizeof sum->name);
    if (strcmp(sum->component, part->component) != 0)
        strcpy(sum->component, "several");
    if (sum->flavor != part->flavor)
        sum->flavor = 0;
    for (size_t i = 0; i < sizeof sum->counts / sizeof(uint64_t); i++)
        ((uint64_t *)&sum->counts)[i] += ((const uint64_t *)&part->counts)[i];
    add_cells(sum, part);
}

static void join_the_rest(struct profile_record *record)
{
    record->key = PROFILE_THE_REST;
    record->name[0] = '\0';
}

static int find_record(uint64_t key)
{
    int i = 0;
    while (i < record_count && records[i].key != key)
        i++;
    return i;
}

void profile_file(struct profile_record *record, bool on_its_own)
{
    if (!on_its_own)
        record->key = hash(record->key, record->name, strlen(record->name));
    /* Long-lived windows are filed last, and half the room is kept for them. */
    static int shared_records;
    bool is_new = find_record(record->key) == record_count;
    if (is_new && (record_count >= MAX_RECORDS || (!on_its_own && shared_records == MAX_RECORDS / 2)))
        join_the_rest(record);
    else
        shared_records += is_new && !on_its_own;
    int i = find_record(record->key);
    record_count += i == record_count;
    add(&records[i], record);
    free(record->cells);
}

static struct profile_window *find_window(struct profile *profile, uint64_t key)
{
    for (int i = 0; i < profile->window_count; i++)
        if (profile->windows[i].total.key == key)
            return &profile->windows[i];
    return NULL;
}

/* Records come in the order of their ranks. */
static void take(struct profile *profile, struct profile_record *record, int rank)
{
    if (profile->window_count >= MAX_WINDOWS_REPORTED && !find_window(profile, record->key))
        join_the_rest(record);
    struct profile_window *window =
        find_window(profile, record->key) ?: &profile->windows[profile->window_count++];
    if (!window->ranks || window->by_rank[window->ranks - 1].rank != rank) {
        window->by_rank = opal_realloc(window->by_rank, ++window->ranks * sizeof *record);
        window->by_rank[window->ranks - 1] = (struct profile_record){0};
    }
    struct profile_record *row = &window->by_rank[window->ranks - 1];
    record->rank = rank;
    add(row, record);
    add(&window->total, record);
    window->windows = OPAL_MAX(window->windows, row->counts.windows);
    free(record->cells);
}

static void send_records(struct ompi_party to)
{
    /* Synchronous, so that rank 0 holds one rank's messages at a time. */
    ompi_p2p_send(ompi_buffer_of_bytes(&record_count, sizeof record_count), to, OMPI_SEND_SYNCHRONOUS);
    for (struct profile_record *record = records; record < records + record_count; record++) {
        ompi_p2p_send(ompi_buffer_of_bytes(record, sizeof *record), to, OMPI_SEND_STANDARD);
        ompi_p2p_send(ompi_buffer_of_bytes(record->cells, record->cell_count * sizeof *record->cells), to,
                      OMPI_SEND_STANDARD);
        free(record->cells);
    }
}

static void receive_records(struct profile *profile, struct ompi_party from)
{
    int count = 0;
    ompi_p2p_receive(ompi_buffer_of_bytes(&count, sizeof count), from, MPI_STATUS_IGNORE);
    while (count--) {
        struct profile_record record = {0};
        ompi_p2p_receive(ompi_buffer_of_bytes(&record, sizeof record), from, MPI_STATUS_IGNORE);
        size_t bytes = record.cell_count * sizeof *record.cells;
        record.cells = opal_malloc(bytes);
        ompi_p2p_receive(ompi_buffer_of_bytes(record.cells, bytes), from, MPI_STATUS_IGNORE);
        take(profile, &record, from.rank);
    }
}

void profile_gather(struct profile *profile)
{
    struct ompi_party party = {.comm = MPI_COMM_WORLD, .channel = OMPI_CHANNEL_PROFILE};
    if (opal_job.rank != 0) {
        send_records(party);
        return;
    }
    profile->windows = opal_calloc(MAX_WINDOWS_REPORTED + 1, sizeof *profile->windows);
    for (int i = 0; i < record_count; i++)
        take(profile, &records[i], 0);
    for (party.rank = 1; party.rank < opal_job.size; party.rank++)
        receive_records(profile, party);
}

void profile_free(struct profile *profile)
{
    for (int i = 0; i < profile->window_count; i++) {
        struct profile_window *window = &profile->windows[i];
        for (int row = 0; row < window->ranks; row++)
            free(window->by_rank[row].cells);
        free(window->by_rank);
        free(window->total.cells);
    }
    free(profile->windows);
}

struct profile_traffic profile_traffic_of(const struct profile_counts *counts)
{
    struct profile_traffic sum = {0};
    for (int operation = 0; operation < PROFILE_OPERATIONS; operation++) {
        sum.operations += counts->by_operation[operation].operations;
        sum.bytes += counts->by_operation[operation].bytes;
    }
    return sum;
}
