/* The asker's side of a roll call: the question, and the table of answers. */
#include "opal/wait/roll_call.h"
#include "opal/wait/threads.h"

#include <string.h>

#define MAX_RUNS_WRITTEN 8

/* Returns 0, having asked nothing, if a live question must be left standing. */
uint32_t opal_roll_call_ask(struct opal_board *board, bool live)
{
    uint32_t before = atomic_load(&board->question), question;
    do {
        if (!live && (before & OPAL_QUESTION_LIVE))
            return 0;
        question = (before | OPAL_QUESTION_LIVE) + 1 + (live ? OPAL_QUESTION_LIVE : 0);
    } while (!atomic_compare_exchange_weak(&board->question, &before, question));
    for (int rank = 0; rank < board->ranks; rank++)
        opal_bell_ring(&board->seats[rank].doorbell);
    return question;
}

void opal_roll_call_end_live(struct opal_board *board)
{
    if (atomic_load(&board->question) & OPAL_QUESTION_LIVE)
        atomic_fetch_add(&board->question, 1);
}

/* Lines that start with a verb in the plural. */
static const char *doings_of(const struct opal_board *board, int rank)
{
    const struct opal_seat *seat = &board->seats[rank];
    int state = atomic_load(&seat->state), phase = atomic_load(&seat->answer.phase);
    if (state == OPAL_RANK_UNSTARTED)
        return "have not called MPI_Init\n";
    if (state != OPAL_RANK_RUNNING)
        return state == OPAL_RANK_FINALIZED ? "have finalized\n" : "have aborted\n";
    if (atomic_load(&seat->answer.described) == atomic_load(&board->question))
        return seat->answer.text;
    if (opal_process_is_stopped(seat->pid))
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

void opal_roll_call_print(FILE *file, const struct opal_board *board)
{
    for (int first = 0, last; first < board->ranks; first = last + 1) {
        char doings[sizeof board->seats->answer.text];
        snprintf(doings, sizeof doings, "%.*s", (int)sizeof doings - 1, doings_of(board, first));
        for (last = first; last + 1 < board->ranks; last++)
            if (strncmp(doings, doings_of(board, last + 1), sizeof doings) != 0)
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
