/* One table from the nodes' answers. A rank that waits for a lock on another node cannot see who holds it, so
 * its line only cites the lock, and the holders are filled in here from what all ranks have noted. */
#include "opal/base/fatal.h"
#include "opal/monitor/protocol.h"
#include "opal/pm/pm.h"

#include <stdlib.h>
#include <string.h>

struct answers {
    const struct monitor_doings *doings;
    size_t count;
};

static int by_first_rank(const void *a, const void *b)
{
    return ((const struct monitor_doings *)a)->first - ((const struct monitor_doings *)b)->first;
}

/* A writer has the lock's word already while it waits for the flags of MPI_Win_lock_all, but is no holder. */
static void write_holders(FILE *text, struct answers answers, const struct monitor_doings *waiters,
                          uint64_t window, int owner)
{
    bool *holds = opal_calloc(opal_job.size, sizeof *holds);
    for (size_t i = 0; i < answers.count; i++) {
        const struct opal_status *status = &answers.doings[i].status;
        for (uint32_t j = 0; j < OPAL_MIN(status->lock_count, OPAL_COUNT_OF(status->locks)); j++) {
            const struct opal_held_lock *lock = &status->locks[j];
            if (lock->window == window && (lock->owner == owner || lock->owner == OPAL_EVERY_OWNER) &&
                lock->holder >= 0 && lock->holder < opal_job.size)
                holds[lock->holder] = true;
        }
    }
    int *holders = opal_calloc(opal_job.size, sizeof *holders), count = 0;
    for (int rank = 0; rank < opal_job.size; rank++)
        if (holds[rank] && (rank < waiters->first || rank >= waiters->first + waiters->count))
            holders[count++] = rank;
    if (count) {
        fputs(", held by ", text);
        opal_write_ranks(text, holders, count);
    }
    free(holders);
    free(holds);
}

static void write_lines(FILE *text, struct answers answers, const struct monitor_doings *doings)
{
    char lines[sizeof doings->status.text], *rest;
    snprintf(lines, sizeof lines, "%.*s", (int)sizeof lines - 1, doings->status.text);
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *citation = strchrnul(line, OPAL_LOCK_CITATION), *owner;
        fwrite(line, 1, citation - line, text);
        if (*citation) {
            uint64_t window = strtoull(citation + 1, &owner, 16);
            write_holders(text, answers, doings, window, (int)strtol(owner, NULL, 10));
        }
        fputc('\n', text);
    }
}

static void add_ranks(struct opal_status_table *table, struct answers answers,
                      const struct monitor_doings *doings)
{
    char *lines = NULL;
    FILE *text = open_memstream(&lines, &(size_t){0});
    if (!text)
        return;
    write_lines(text, answers, doings);
    fclose(text);
    opal_status_table_add(table, doings->first, doings->first + doings->count - 1, lines);
    free(lines);
}

void monitor_print_table(FILE *file, struct monitor_doings *doings, size_t count)
{
    if (count)
        qsort(doings, count, sizeof *doings, by_first_rank);
    struct opal_status_table table = {.file = file};
    int next = 0;
    for (size_t i = 0; i <= count; i++) {
        int first = i < count ? doings[i].first : opal_job.size;
        if (next < first)
            opal_status_table_add(&table, next, first - 1, "have given no answer\n");
        if (i == count)
            break;
        next = first + doings[i].count;
        add_ranks(&table, (struct answers){doings, count}, &doings[i]);
    }
    opal_status_table_end(&table);
}
