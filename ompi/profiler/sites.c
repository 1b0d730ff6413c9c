/* Bringing each rank's times to rank 0, and grouping its stacks by the line that made the call. */
#include "ompi/p2p/p2p.h"
#include "ompi/profiler/profile.h"
#include "opal/base/fatal.h"
#include "opal/pm/pm.h"

#include <stdlib.h>
#include <string.h>

/* A rank's cheaper stacks show only in its totals. */
#define MOST_STACKS_SENT 2048
#define MAX_SITES 1024

struct summary {
    struct profile_rank totals;
    uint64_t text_bytes;
};

void profile_stacks_add(struct profile_stacks *stacks, struct profile_stack *stack)
{
    if ((stacks->count & (stacks->count - 1)) == 0)
        stacks->at =
            opal_realloc(stacks->at, OPAL_MAX(2 * stacks->count, 1) * sizeof(struct profile_stack *));
    stacks->at[stacks->count++] = stack;
}

static int costliest_stack_first(const void *left, const void *right)
{
    const struct profile_stack *const *a = left, *const *b = right;
    return ((*a)->ns < (*b)->ns) - ((*a)->ns > (*b)->ns);
}

static int costliest_site_first(const void *left, const void *right)
{
    const struct profile_site *a = left, *b = right;
    return (a->ns < b->ns) - (a->ns > b->ns);
}

static void sort_stacks(struct profile_stacks *stacks)
{
    if (stacks->count)
        qsort(stacks->at, stacks->count, sizeof(struct profile_stack *), costliest_stack_first);
}

/* Each stack is its three numbers, and then two strings: the call and the frames. */
static char *summarize(struct summary *summary)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *file = open_memstream(&text, &bytes);
    sort_stacks(&profile_own_stacks);
    for (size_t i = 0; i < profile_own_stacks.count; i++) {
        const struct profile_stack *stack = profile_own_stacks.at[i];
        summary->totals.ns_by_kind[stack->kind] += stack->ns;
        if (!file || i >= MOST_STACKS_SENT)
            continue;
        fwrite((uint64_t[]){stack->kind, stack->calls, stack->ns}, sizeof(uint64_t), 3, file);
        fprintf(file, "%s%c%s%c", stack->call, 0, stack->stack->frames, 0);
    }
    summary->text_bytes = file && fclose(file) == 0 ? bytes : 0;
    return text;
}

static struct profile_site *site_for(struct profile *profile, const struct profile_stack *stack)
{
    const char *location = opal_stack_location(stack->stack);
    struct profile_site *site = profile->sites, *end = site + profile->site_count;
    while (site < end && (strcmp(site->location, location) != 0 || strcmp(site->call, stack->call) != 0))
        site++;
    if (site < end)
        return site;
    if (profile->site_count == MAX_SITES)
        return NULL;
    profile->site_count++;
    *site = (struct profile_site){.location = location, .kind = stack->kind, .latest_rank = -1};
    snprintf(site->call, sizeof site->call, "%s", stack->call);
    return site;
}

static void add_stack(struct profile_site *site, const struct profile_stack *stack, int rank)
{
    if (site->latest_rank != rank) {
        site->ranks++;
        site->latest_rank = rank;
        site->latest_ns = 0;
    }
    site->calls += stack->calls;
    site->ns += stack->ns;
    if ((site->latest_ns += stack->ns) >= site->most_ns) {
        site->most_ns = site->latest_ns;
        site->most_rank = rank;
    }
    size_t i = 0;
    while (i < site->stacks.count && site->stacks.at[i]->stack != stack->stack)
        i++;
    if (i == site->stacks.count)
        profile_stacks_add(&site->stacks, opal_calloc(1, sizeof *stack));
    site->stacks.at[i]->stack = stack->stack;
    site->stacks.at[i]->calls += stack->calls;
    site->stacks.at[i]->ns += stack->ns;
}

static void take(struct profile *profile, int rank, const struct summary *summary, const char *text)
{
    profile->ranks[rank] = summary->totals;
    for (size_t at = 0; at < summary->text_bytes;) {
        uint64_t numbers[3];
        memcpy(numbers, text + at, sizeof numbers);
        const char *call = text + at + sizeof numbers, *frames = call + strlen(call) + 1;
        at = frames + strlen(frames) + 1 - text;
        struct profile_stack stack = {opal_stack_of(frames), call, numbers[0], numbers[1], numbers[2], NULL};
        struct profile_site *site = site_for(profile, &stack);
        if (site)
            add_stack(site, &stack, rank);
    }
}

void profile_gather_times(struct profile *profile)
{
    struct ompi_party party = {.comm = MPI_COMM_WORLD, .channel = OMPI_CHANNEL_PROFILE};
    struct summary summary = {.totals.ns = profile->run_ns};
    char *text = summarize(&summary);
    if (opal_job.rank != 0) {
        /* Synchronous, so that rank 0 holds one rank's messages at a time. */
        ompi_p2p_send(ompi_buffer_of_bytes(&summary, sizeof summary), party, OMPI_SEND_SYNCHRONOUS);
        ompi_p2p_send(ompi_buffer_of_bytes(text, summary.text_bytes), party, OMPI_SEND_STANDARD);
        free(text);
        return;
    }
    profile->ranks = opal_calloc(opal_job.size, sizeof *profile->ranks);
    profile->sites = opal_malloc(MAX_SITES * sizeof *profile->sites);
    take(profile, 0, &summary, text);
    for (party.rank = 1; party.rank < opal_job.size; party.rank++) {
        ompi_p2p_receive(ompi_buffer_of_bytes(&summary, sizeof summary), party, MPI_STATUS_IGNORE);
        text = opal_realloc(text, summary.text_bytes + 1);
        ompi_p2p_receive(ompi_buffer_of_bytes(text, summary.text_bytes), party, MPI_STATUS_IGNORE);
        take(profile, party.rank, &summary, text);
    }
    free(text);
    qsort(profile->sites, profile->site_count, sizeof *profile->sites, costliest_site_first);
    for (int i = 0; i < profile->site_count; i++)
        sort_stacks(&profile->sites[i].stacks);
}

void profile_free_times(struct profile *profile)
{
    for (struct profile_site *site = profile->sites; profile->site_count--; site++) {
        for (size_t i = 0; i < site->stacks.count; i++)
            free(site->stacks.at[i]);
        free(site->stacks.at);
    }
    free(profile->sites);
    free(profile->ranks);
}

/* Threads that are in MPI together each count, so their sum can exceed the run. */
uint64_t profile_computing_ns(const struct profile_rank *rank)
{
    uint64_t left = rank->ns;
    for (int kind = 0; kind < PROFILE_KINDS; kind++)
        left -= OPAL_MIN(left, rank->ns_by_kind[kind]);
    return left;
}
