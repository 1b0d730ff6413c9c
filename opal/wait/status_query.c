/* A rank's side of a status query: its answer, and rank 0's verdict. */
#include "opal/wait/status_query.h"

#include "opal/base/syscalls.h"
#include "opal/base/timing.h"
#include "opal/pm/pm.h"
#include "opal/wait/standby.h"
#include "opal/wait/threads.h"

#include <string.h>
#include <unistd.h>

#define MAX_WAITING_THREADS 1024
#define LINE_BYTES sizeof(((struct opal_answer *)0)->text)

static const struct opal_witness *witness;
static _Atomic uint64_t activity, activity_when_stuck = UINT64_MAX;
/* Covers the draft, and the answer that is made from it. */
static struct opal_mutex draft_mutex;

/* The answer so far: each waiting thread adds its line. */
static struct {
    uint32_t question;
    int threads;
    bool stuck;
    pid_t thread_ids[MAX_WAITING_THREADS];
} draft;

void opal_status_query_start(const struct opal_witness *new_witness)
{
    witness = new_witness;
    atomic_store(&opal_job.proc->answer.phase, OPAL_PHASE_ANSWERING);
}

void opal_status_query_stop(void)
{
    witness = NULL;
    atomic_store(&opal_job.proc->answer.phase, OPAL_PHASE_FINALIZING);
}

void opal_status_query_note_activity(void)
{
    activity++;
}

struct opal_traffic opal_network_traffic(void)
{
    struct opal_traffic traffic = {0};
    OPAL_FOR_EACH_VCI (vci, OPAL_OBSERVE(opal_open_vcis)) {
        traffic.sent += OPAL_OBSERVE(opal_vcis[vci].network_sent);
        traffic.received += OPAL_OBSERVE(opal_vcis[vci].network_received);
    }
    return traffic;
}

static uint64_t activity_so_far(void)
{
    struct opal_traffic traffic = opal_network_traffic();
    return activity + traffic.sent + traffic.received;
}

static void describe(char line[LINE_BYTES], const struct opal_waiter *waiter, const char *location)
{
    FILE *text = fmemopen(line, LINE_BYTES - 1, "w");
    if (!text)
        return;
    fprintf(text, "%s in %s", waiter ? "wait" : "poll", witness->current_call());
    if (location)
        fprintf(text, " at %s", location);
    long bare = ftell(text);
    if (waiter && waiter->explain)
        waiter->explain(text, waiter->subject);
    if (ftell(text) == bare)
        witness->explain_otherwise(text);
    fclose(text);
    /* Names are the user's, and must not break a line or drive the terminal. */
    for (char *at = line; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\177')
            *at = '?';
}

static void add_line(struct opal_answer *answer, const char *line)
{
    size_t used = strlen(answer->text);
    if (!used || used + strlen(line) + 1 < sizeof answer->text)
        snprintf(answer->text + used, sizeof answer->text - used, "%.*s\n", (int)LINE_BYTES - 2, line);
}

static void add_to_draft(uint32_t question, const char *line, bool stuck)
{
    struct opal_answer *answer = &opal_job.proc->answer;
    if (draft.question != question) {
        draft.question = question;
        draft.threads = 0;
        draft.stuck = true;
        answer->text[0] = '\0';
    }
    if (draft.threads == MAX_WAITING_THREADS)
        return;
    if (*line)
        add_line(answer, line);
    draft.thread_ids[draft.threads++] = opal_gettid();
    draft.stuck &= stuck;
    atomic_store(&answer->described, question);
    if (!draft.stuck || draft.threads != opal_proc_attending(opal_job.proc))
        return;
    uint64_t thread_activity = 0;
    if (witness->threaded &&
        !opal_other_threads_are_parked(draft.thread_ids, draft.threads, &thread_activity))
        return;
    activity_when_stuck = activity_so_far();
    answer->activity = activity_when_stuck + thread_activity;
    answer->threads = draft.threads;
    struct opal_traffic traffic = opal_network_traffic();
    answer->unreceived = (int64_t)(traffic.sent - traffic.received);
    atomic_store(&answer->stuck, question);
}

static bool is_open(uint32_t question)
{
    return witness && question == atomic_load(&opal_job.proc_table->question);
}

void opal_status_query_answer(uint32_t question, const struct opal_waiter *waiter, bool about_to_sleep)
{
    static OPAL_THREAD_LOCAL uint32_t answered;
    if (question == answered || !is_open(question))
        return;
    answered = question;
    struct opal_answer *answer = &opal_job.proc->answer;
    /* Words need debug information, so only an answer that may be printed has them: a hang takes two
     * stuck ones, with nothing done between them. */
    bool in_words = question & OPAL_QUESTION_LIVE || activity_so_far() == activity_when_stuck;
    char line[LINE_BYTES] = "";
    atomic_fetch_add(&answer->locating, in_words);
    if (in_words)
        describe(line, waiter, witness->current_location());
    opal_mutex_lock(&draft_mutex);
    if (is_open(question))
        add_to_draft(question, line, about_to_sleep && !waiter->deadline_ns);
    opal_mutex_unlock(&draft_mutex);
    atomic_fetch_sub(&answer->locating, in_words);
}

/* Only a hint, which spares a job that is at work the status query. */
static bool all_seem_asleep(const struct opal_proc_table *proc_table)
{
    for (const struct opal_proc *proc = proc_table->procs; proc < proc_table->procs + proc_table->ranks;
         proc++)
        if (!opal_proc_attending(proc) || atomic_load(&proc->doorbell.armed) != OPAL_BELL_ANY_REASON)
            return false;
    return true;
}

/* A digest of the answers, or 0 unless they say that nothing moves. */
static uint64_t digest_if_stuck(const struct opal_proc_table *proc_table, uint32_t question)
{
    uint64_t digest = 0;
    int64_t unreceived = 0;
    for (const struct opal_proc *proc = proc_table->procs; proc < proc_table->procs + proc_table->ranks;
         proc++) {
        if (atomic_load(&proc->answer.stuck) != question)
            return 0;
        digest = (digest + proc->answer.activity * MAX_WAITING_THREADS + proc->answer.threads) *
                 UINT64_C(0x9e3779b97f4a7c15);
        unreceived += proc->answer.unreceived;
    }
    return unreceived || atomic_load(&proc_table->question) != question ? 0 : digest ?: 1;
}

/* Returns 0 if the job hangs. */
static uint64_t look_for_hang(void)
{
    static uint64_t due_ns, last_digest;
    static uint32_t asked;
    uint64_t now = opal_now_ns();
    if (now < due_ns)
        return due_ns;
    uint64_t digest = asked ? digest_if_stuck(opal_job.proc_table, asked) : 0;
    if (digest && digest == last_digest)
        return 0;
    last_digest = digest;
    asked = due_ns && all_seem_asleep(opal_job.proc_table) ? opal_status_query_ask(opal_job.proc_table, false)
                                                           : 0;
    return due_ns = now + OPAL_HANG_WATCH_PERIOD_NS;
}

uint64_t opal_status_query_watch(void)
{
    static struct opal_mutex mutex;
    if (!witness || !witness->on_hang || opal_job.rank != 0 || opal_job.local_size != opal_job.size)
        return 0;
    opal_mutex_lock(&mutex);
    uint64_t due_ns = look_for_hang();
    opal_mutex_unlock(&mutex);
    if (!due_ns)
        witness->on_hang();
    return due_ns;
}
