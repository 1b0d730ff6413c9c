/* The asker's side of a status query: the question, and the table of answers. */
#include "opal/wait/status_query.h"
#include "opal/wait/threads.h"

#include <string.h>

#define MAX_RUNS_WRITTEN 8

/* Returns 0, having asked nothing, if a live question must be left standing. */
uint32_t opal_status_query_ask(struct opal_proc_table *proc_table, bool live)
{
    uint32_t before = atomic_load(&proc_table->question), question;
    do {
        if (!live && (before & OPAL_QUESTION_LIVE))
            return 0;
        question = (before | OPAL_QUESTION_LIVE) + 1 + (live ? OPAL_QUESTION_LIVE : 0);
    } while (!atomic_compare_exchange_weak(&proc_table->question, &before, question));
    for (int rank = 0; rank < proc_table->ranks; rank++)
        opal_bell_ring(&proc_table->procs[rank].doorbell);
    return question;
}

void opal_status_query_end_live(struct opal_proc_table *proc_table)
{
    if (atomic_load(&proc_table->question) & OPAL_QUESTION_LIVE)
        atomic_fetch_add(&proc_table->question, 1);
}

bool opal_status_query_is_pending(const struct opal_proc_table *proc_table)
{
    for (int rank = 0; rank < proc_table->ranks; rank++)
        if (atomic_load(&proc_table->procs[rank].answer.locating))
            return true;
    return false;
}

/* Lines that start with a verb in the plural. */
static const char *doings_of(const struct opal_proc_table *proc_table, int rank)
{
    const struct opal_proc *proc = &proc_table->procs[rank];
    int state = atomic_load(&proc->state), phase = atomic_load(&proc->answer.phase);
    if (state == OPAL_RANK_UNSTARTED)
        return "have not called MPI_Init\n";
    if (state != OPAL_RANK_RUNNING)
        return state == OPAL_RANK_FINALIZED ? "have finalized\n" : "have aborted\n";
    if (atomic_load(&proc->answer.described) == atomic_load(&proc_table->question))
        return proc->answer.text;
    if (opal_process_is_stopped(proc->pid))
        return "have been stopped\n";
    if (phase != OPAL_PHASE_ANSWERING)
        return phase == OPAL_PHASE_INITIALIZING ? "wait in MPI_Init\n" : "wait in MPI_Finalize\n";
    return "run outside MPI, or in calls that do not wait\n";
}

static void print_run(FILE *file, int first, int last, const char *doings)
{
    for (const char *line = doings, *end; (end = strchr(line, '\n')); line = end + 1) {
        int length = (int)(end - line), verb = (int)strcspn(line, " \n");
        if (first != last)
            fprintf(file, "  ranks %d-%d %.*s\n", first, last, length, line);
        else
            fprintf(file, "  rank %d %.*ss%.*s\n", first, strncmp(line, "have ", 5) ? verb : 2, line,
                    length - verb, line + verb);
    }
}

void opal_status_query_print(FILE *file, const struct opal_proc_table *proc_table)
{
    for (int first = 0, last; first < proc_table->ranks; first = last + 1) {
        char doings[sizeof proc_table->procs->answer.text];
        snprintf(doings, sizeof doings, "%.*s", (int)sizeof doings - 1, doings_of(proc_table, first));
        for (last = first; last + 1 < proc_table->ranks; last++)
            if (strncmp(doings, doings_of(proc_table, last + 1), sizeof doings) != 0)
                break;
        print_run(file, first, last, doings);
    }
}

void opal_write_ranks(FILE *text, const int *ranks, int count)
{
    fputs(count == 1 ? "rank " : "ranks ", text);
    for (int first = 0, last, runs = 0; first < count; first = last + 1) {
        if (runs++ == MAX_RUNS_WRITTEN) {
            fprintf(text, " and %d more", count - first);
            return;
        }
        for (last = first; last + 1 < count && ranks[last + 1] == ranks[last] + 1;)
            last++;
        fprintf(text, "%s%d", first ? ", " : "", ranks[first]);
        if (last > first)
            fprintf(text, "-%d", ranks[last]);
    }
}
