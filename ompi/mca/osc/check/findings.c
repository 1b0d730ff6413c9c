#include "ompi/mca/osc/check/findings.h"

#include "ompi/coll/coll.h"
#include "opal/base/fatal.h"
#include "opal/base/json.h"
#include "opal/param/param.h"
#include "opal/pm/pm.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FINDINGS 500

static const struct {
    const char *name, *title;
} kinds[] = {
    [CHECK_RACE] = {"race", "unordered conflicting accesses"},
    [CHECK_ATOMICITY] = {"atomicity", "accumulates that are not atomic together"},
    [CHECK_BUFFER] = {"buffer", "a buffer used before its operation completed"},
    [CHECK_ASSERTION] = {"assertion", "a false assertion"},
    [CHECK_LEFT_OPEN] = {"left-open", "something left open at MPI_Finalize"},
    [CHECK_NOT_PORTABLE] = {"not-portable", "a note on something that is not portable"},
};

/* Has no pointers, so that it can travel to rank 0. */
struct written {
    enum check_kind kind;
    int owner;
    bool is_address;
    uint64_t first, bytes, count;
    char window[MPI_MAX_OBJECT_NAME], advice[240];
    struct written_party {
        int rank;
        char call[32], location[128], deed[160];
    } parties[2];
};

static struct written findings[MAX_FINDINGS];
static const struct check_site *sites_of[MAX_FINDINGS][2];
static size_t count, left_out;

#define SET(field, text) snprintf(field, sizeof(field), "%s", text)

static bool same_place(const struct written_party *a, const struct written_party *b)
{
    return strcmp(a->call, b->call) == 0 && strcmp(a->location, b->location) == 0;
}

static bool same_finding(const struct written *a, const struct written *b)
{
    if (a->kind != b->kind || strcmp(a->window, b->window) != 0)
        return false;
    if (a->kind == CHECK_NOT_PORTABLE)
        return strcmp(a->parties[0].deed, b->parties[0].deed) == 0;
    if (!*a->parties[1].call && strcmp(a->advice, b->advice) != 0)
        return false;
    return (same_place(&a->parties[0], &b->parties[0]) && same_place(&a->parties[1], &b->parties[1])) ||
           (same_place(&a->parties[0], &b->parties[1]) && same_place(&a->parties[1], &b->parties[0]));
}

/* Returns where it is counted, or MAX_FINDINGS. */
static size_t merge(const struct written *finding)
{
    size_t at = 0;
    while (at < count && !same_finding(&findings[at], finding))
        at++;
    if (at < count)
        findings[at].count += finding->count;
    else if (count < MAX_FINDINGS)
        findings[count++] = *finding;
    else
        left_out++;
    return at;
}

void check_report(const struct check_finding *finding)
{
    const struct check_party *parties = finding->parties;
    for (size_t at = 0; parties[1].site && at < count; at++)
        if (sites_of[at][0] == parties[0].site && sites_of[at][1] == parties[1].site &&
            findings[at].kind == finding->kind && strcmp(findings[at].window, finding->window) == 0) {
            findings[at].count++;
            return;
        }
    struct written written = {finding->kind,  finding->owner, finding->is_address,
                              finding->first, finding->bytes, .count = 1};
    SET(written.window, finding->window);
    SET(written.advice, finding->advice);
    for (int i = 0; i < 2 && parties[i].site; i++) {
        written.parties[i].rank = parties[i].rank;
        SET(written.parties[i].call, parties[i].site->call);
        SET(written.parties[i].location, check_site_location(parties[i].site));
        SET(written.parties[i].deed, parties[i].deed);
    }
    size_t at = merge(&written);
    for (int i = 0; i < 2 && at < MAX_FINDINGS; i++)
        sites_of[at][i] = parties[i].site;
}

void check_report_call(enum check_kind kind, const char *window, struct check_site *site, const char *deed,
                       const char *advice)
{
    check_report(
        &(struct check_finding){.kind = kind,
                                .window = window,
                                .advice = advice,
                                .parties = {{opal_job.rank, site ? site : check_site_of_call(), deed}}});
}

static void print(const struct written *finding)
{
    fprintf(stderr, "oriel check: %s", kinds[finding->kind].title);
    if (*finding->window)
        fprintf(stderr, " in window \"%s\"", finding->window);
    if (finding->bytes)
        fprintf(stderr,
                finding->is_address ? ", addresses %#" PRIx64 "..%#" PRIx64 " of rank %d"
                                    : ", bytes %" PRIu64 "..%" PRIu64 " of rank %d",
                finding->first, finding->first + finding->bytes - 1, finding->owner);
    fprintf(stderr, " (%" PRIu64 " time%s)\n", finding->count, finding->count == 1 ? "" : "s");
    for (const struct written_party *party = finding->parties; party < finding->parties + 2 && *party->call;
         party++)
        fprintf(stderr, "  rank %d's %s at %s %s\n", party->rank, party->call, party->location, party->deed);
    fprintf(stderr, "  to mend it: %s\n", finding->advice);
}

static void write_field(FILE *file, const char *before, const char *text)
{
    fputs(before, file);
    opal_json_string(file, text);
}

static void write_finding(FILE *file, const struct written *finding)
{
    fprintf(file, "{\"kind\": \"%s\", \"count\": %" PRIu64, kinds[finding->kind].name, finding->count);
    write_field(file, ", \"window\": ", finding->window);
    if (finding->bytes)
        fprintf(file, ", \"owner\": %d, \"%s\": %" PRIu64 ", \"bytes\": %" PRIu64, finding->owner,
                finding->is_address ? "address" : "offset", finding->first, finding->bytes);
    write_field(file, ", \"advice\": ", finding->advice);
    fputs(", \"calls\": [", file);
    for (int i = 0; i < 2 && *finding->parties[i].call; i++) {
        fprintf(file, "%s{\"rank\": %d", i ? ", " : "", finding->parties[i].rank);
        write_field(file, ", \"call\": ", finding->parties[i].call);
        write_field(file, ", \"location\": ", finding->parties[i].location);
        write_field(file, ", \"deed\": ", finding->parties[i].deed);
        fputc('}', file);
    }
    fputs("]}", file);
}

static void write_list(FILE *file, bool notes)
{
    const char *separator = "\n  ";
    for (size_t i = 0; i < count; i++) {
        if ((findings[i].kind == CHECK_NOT_PORTABLE) != notes)
            continue;
        fputs(separator, file);
        write_finding(file, &findings[i]);
        separator = ",\n  ";
    }
}

static bool write_json(const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    fputs("{\"findings\": [", file);
    write_list(file, false);
    fputs("], \"notes\": [", file);
    write_list(file, true);
    fputs("]}\n", file);
    bool written = !ferror(file);
    return fclose(file) == 0 && written;
}

static void gather(void)
{
    uint64_t mine = opal_job.rank ? count : 0, *counts = opal_malloc(opal_job.size * sizeof mine);
    ompi_coll_allgather_bytes(MPI_COMM_WORLD, &mine, counts, sizeof mine);
    for (int rank = 1; rank < opal_job.size; rank++) {
        if (!counts[rank])
            continue;
        struct written *theirs =
            rank == opal_job.rank ? findings : opal_malloc(counts[rank] * sizeof *theirs);
        ompi_coll_bcast_bytes(MPI_COMM_WORLD, theirs, counts[rank] * sizeof *theirs, rank);
        for (size_t i = 0; opal_job.rank == 0 && i < counts[rank]; i++)
            merge(&theirs[i]);
        if (theirs != findings)
            free(theirs);
    }
    free(counts);
}

size_t check_publish_findings(bool everyone)
{
    if (everyone)
        gather();
    if (everyone ? opal_job.rank != 0 : !count)
        return count = 0;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        print(&findings[i]);
        total += findings[i].kind != CHECK_NOT_PORTABLE;
    }
    if (total)
        fprintf(stderr, "oriel check: %zu finding%s%s\n", total, total == 1 ? "" : "s",
                left_out ? ", and more left out" : "");
    if (*opal_param.osc_check_json && !write_json(opal_param.osc_check_json)) {
        fprintf(stderr, "oriel check: cannot write %s: %s\n", opal_param.osc_check_json, strerror(errno));
        total++;
    }
    count = 0;
    return total;
}
