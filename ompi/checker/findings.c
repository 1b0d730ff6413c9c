#include "ompi/checker/window.h"
#include "opal/base/fatal.h"
#include "opal/pm/pm.h"

#include <string.h>

#define MAX_FINDINGS 500
#define MOST_PLACES 8
#define RECENT 1021

const struct check_kind_words check_kinds[CHECK_KINDS] = {
    [CHECK_RACE] = {"race", "unordered conflicting accesses"},
    [CHECK_ATOMICITY] = {"atomicity", "accumulates that are not atomic together"},
    [CHECK_BUFFER] = {"buffer", "a buffer used before its operation completed"},
    [CHECK_ASSERTION] = {"assertion", "a false assertion"},
    [CHECK_LEFT_OPEN] = {"left-open", "something left open at MPI_Finalize"},
    [CHECK_COLLECTIVE] = {"collective", "collective calls that do not match"},
    [CHECK_DATATYPE] = {"datatype", "datatypes that do not match"},
    [CHECK_NOT_PORTABLE] = {"not-portable", "a note on something that is not portable"},
};

/* Putting a finding into words is slow, so a repeat is known by where it came from. */
struct recent {
    const struct check_site *sites[2];
    const struct opal_stack *made_at;
    const char *advice;
    struct check_record *record; /* NULL if it is suppressed or left out */
};

static struct check_record records[MAX_FINDINGS];
static size_t count, left_out;

#define SET(field, text) snprintf(field, sizeof(field), "%s", text)

static bool same_place(const struct check_record_party *a, const struct check_record_party *b)
{
    return strcmp(a->call, b->call) == 0 && strcmp(a->location, b->location) == 0;
}

static bool same_finding(const struct check_record *a, const struct check_record *b)
{
    if (a->kind != b->kind)
        return false;
    if (a->kind == CHECK_NOT_PORTABLE)
        return strcmp(a->advice, b->advice) == 0;
    if (strcmp(a->window, b->window) != 0 || (!*a->window && strcmp(a->made_at, b->made_at) != 0) ||
        (!*a->parties[1].call && strcmp(a->advice, b->advice) != 0))
        return false;
    return (same_place(&a->parties[0], &b->parties[0]) && same_place(&a->parties[1], &b->parties[1])) ||
           (same_place(&a->parties[0], &b->parties[1]) && same_place(&a->parties[1], &b->parties[0]));
}

/* Returns where it is counted, or NULL. */
static struct check_record *merge(const struct check_record *record)
{
    for (struct check_record *known = records; known < records + count; known++)
        if (same_finding(known, record)) {
            known->count += record->count;
            return known;
        }
    if (count == MAX_FINDINGS) {
        left_out++;
        return NULL;
    }
    records[count] = *record;
    return &records[count++];
}

/* After mismatched collectives a job may never get to MPI_Finalize. */
static bool is_printed_at_once(const struct check_record *record)
{
    return record->kind == CHECK_COLLECTIVE && opal_job.rank == 0;
}

void check_hear_record(const struct check_record *record)
{
    size_t before = count;
    merge(record);
    if (count > before && is_printed_at_once(record))
        check_print_record(record);
}

static void word_party(struct check_record_party *words, const struct check_party *party)
{
    words->rank = party->rank;
    SET(words->call, party->site->call);
    SET(words->location, opal_stack_location(party->site->stack));
    SET(words->deed, party->deed);
    SET(words->type, party->type ? party->type->name : "");
    const struct opal_stack *stack = party->site->stack;
    FILE *text = fmemopen(words->stack, sizeof words->stack - 1, "w");
    for (int i = 0; text && i < OPAL_MIN(stack->place_count, MOST_PLACES); i++) {
        opal_place_print(text, &stack->places[i]);
        fputc('\n', text);
    }
    if (text)
        fclose(text);
}

static const char *name_of(const struct check_window_name *window)
{
    return window ? window->live_name ?: window->name : "";
}

static struct check_record *record_of(const struct check_finding *finding)
{
    struct check_record words = {.kind = finding->kind,
                                 .owner = finding->owner,
                                 .is_address = finding->is_address,
                                 .first = finding->first,
                                 .bytes = finding->bytes};
    SET(words.window, name_of(finding->window));
    SET(words.made_at, finding->window ? opal_stack_location(finding->window->made_at) : "");
    SET(words.advice, finding->advice);
    for (int i = 0; i < 2 && finding->parties[i].site; i++)
        word_party(&words.parties[i], &finding->parties[i]);
    check_word_suppression(finding, words.suppression, sizeof words.suppression);
    return merge(&words);
}

void check_report(const struct check_finding *finding)
{
    static struct recent recents[RECENT];
    struct recent key = {{finding->parties[0].site, finding->parties[1].site},
                         finding->window ? finding->window->made_at : NULL,
                         finding->advice,
                         NULL};
    struct recent *recent = &recents[((uintptr_t)key.sites[0] * 31 + (uintptr_t)key.sites[1]) % RECENT];
    if (memcmp(recent, &key, offsetof(struct recent, record)) != 0 ||
        (recent->record && strcmp(recent->record->window, name_of(finding->window)) != 0)) {
        *recent = key;
        recent->record = check_is_suppressed(finding) ? NULL : record_of(finding);
    }
    struct check_record *record = recent->record;
    if (!record || record->count++)
        return;
    if (is_printed_at_once(record))
        check_print_record(record);
    if (opal_job.rank != 0)
        check_send_record(record);
}

void check_report_call(enum check_kind kind, const struct check_window_name *window, struct check_site *site,
                       const char *deed, const char *advice)
{
    check_report(
        &(struct check_finding){.kind = kind,
                                .window = window,
                                .advice = advice,
                                .parties = {{opal_job.rank, site ?: check_site_of_call(), deed, NULL}}});
}

static void send_repeats(void)
{
    for (struct check_record *record = records; opal_job.rank != 0 && record < records + count; record++)
        if (--record->count)
            check_send_record(record);
    check_hear_all(MPI_COMM_WORLD);
}

size_t check_publish_findings(const struct check_totals *totals)
{
    if (totals)
        send_repeats();
    if (totals && opal_job.rank != 0)
        return count = 0;
    size_t total = 0;
    for (const struct check_record *record = records; record < records + count; record++) {
        if (!is_printed_at_once(record))
            check_print_record(record);
        total += record->kind != CHECK_NOT_PORTABLE;
    }
    bool written = (!totals && !count) || check_write_files(records, count);
    check_print_summary(total, left_out, totals);
    count = 0;
    return total + !written;
}
