/* A node's side of a round: a status query through its process table, which never blocks. */
#include "opal/base/timing.h"
#include "opal/monitor/protocol.h"
#include "opal/pm/pm.h"

#include <string.h>

static struct {
    uint32_t round, question;
    uint64_t began_ns;
    bool is_closed; /* the ranks have had their time to say what they are doing */
} query;

static bool all_ranks_wait(void)
{
    for (int rank = 0; rank < opal_job.local_size; rank++)
        if (!opal_proc_attending(&opal_job.proc_table->procs[rank]))
            return false;
    return true;
}

/* A node at work is not asked whether it is stuck. */
static void begin_query(const struct monitor_request *request)
{
    bool live = request->topic == MONITOR_DOINGS;
    opal_status_query_end_live(opal_job.proc_table);
    query.round = request->round;
    query.question = live || all_ranks_wait() ? opal_status_query_ask(opal_job.proc_table, live) : 0;
    query.began_ns = opal_now_ns();
    query.is_closed = false;
}

static bool has_lasted(int ms)
{
    return opal_now_ns() - query.began_ns >= ms * UINT64_C(1000000);
}

static enum monitor_outcome tell_standstill(struct opal_standstill *standstill)
{
    if (query.question && opal_status_query_is_stuck(opal_job.proc_table, query.question, standstill))
        return MONITOR_ANSWERED;
    return query.question && !has_lasted(OPAL_TIME_TO_ANSWER_MS) ? MONITOR_PENDING : MONITOR_MOVING;
}

static int rank_at(int local_rank)
{
    int rank = opal_job.rank;
    while (opal_job.local_rank_of[rank] != local_rank)
        rank++;
    return rank;
}

static enum monitor_outcome tell_doings(int local_rank, struct monitor_doings *doings)
{
    if (!query.is_closed) {
        if (!has_lasted(opal_status_query_is_pending(opal_job.proc_table) ? OPAL_TIME_TO_LOCATE_MS
                                                                          : OPAL_TIME_TO_ANSWER_MS))
            return MONITOR_PENDING;
        opal_status_query_end_live(opal_job.proc_table);
        query.is_closed = true;
    }
    doings->first = rank_at(local_rank);
    opal_status_query_read(opal_job.proc_table, local_rank, query.question, &doings->status);
    for (doings->count = 1; local_rank + doings->count < opal_job.local_size; doings->count++) {
        struct opal_status next;
        opal_status_query_read(opal_job.proc_table, local_rank + doings->count, query.question, &next);
        if (opal_job.local_rank_of[doings->first + doings->count] < 0 ||
            memcmp(&next, &doings->status, sizeof next) != 0)
            break;
    }
    return MONITOR_ANSWERED;
}

void monitor_answer(const struct monitor_request *request, struct monitor_reply *reply)
{
    memset(reply, 0, sizeof *reply);
    reply->request = *request;
    memcpy(reply->request.proof, monitor_own.monitor.answer, sizeof reply->request.proof);
    if (request->round > query.round)
        begin_query(request);
    if (request->round != query.round || request->local_rank >= (uint32_t)opal_job.local_size)
        reply->outcome = MONITOR_PENDING;
    else if (request->topic == MONITOR_DOINGS)
        reply->outcome = tell_doings((int)request->local_rank, &reply->doings);
    else
        reply->outcome = tell_standstill(&reply->standstill);
}
