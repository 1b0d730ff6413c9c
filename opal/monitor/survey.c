/* Rank 0's side of the rounds, and its verdict.
 *
 * The job hangs if, in two rounds in a row, every rank of every node is stuck with the same activity and the
 * nodes together have received as many network messages as they have sent. The second round begins after the
 * first has ended, so there was a moment at which all of that held at once. */
#include "opal/base/fatal.h"
#include "opal/base/timing.h"
#include "opal/monitor/protocol.h"
#include "opal/pm/pm.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct round {
    enum monitor_topic topic;
    int first, end; /* the nodes that are asked */
    uint32_t number;
    int nodes_left;
    int obstacle; /* a node that is moving or silent, or -1 */
    bool has_changed;
    struct monitor_doings *doings;
    size_t doings_count;
};

static void finish(struct round *round, struct monitor_node *node)
{
    node->is_done = true;
    round->nodes_left--;
}

static void take_doings(struct round *round, struct monitor_node *node, const struct monitor_doings *doings)
{
    if (doings->first < 0 || doings->count <= 0 || doings->count > opal_job.size - doings->first)
        return;
    size_t count = round->doings_count++;
    if (!(count & (count - 1)))
        round->doings = opal_realloc(round->doings, OPAL_MAX(2 * count, 1) * sizeof *doings);
    round->doings[count] = *doings;
    node->local_rank += doings->count;
    if (node->local_rank >= (uint32_t)node->contact.monitor.ranks)
        finish(round, node);
}

/* Returns whether the node has more to tell now. */
static bool take_reply(struct round *round, const struct monitor_reply *reply)
{
    const struct monitor_request *request = &reply->request;
    if (request->node < (uint32_t)round->first || request->node >= (uint32_t)round->end)
        return false;
    struct monitor_node *node = monitor_node((int)request->node);
    if (!monitor_proves(request, node->contact.monitor.answer) || request->round != round->number ||
        request->local_rank != node->local_rank || node->is_done)
        return false;
    node->has_answered = true;
    node->address = request->address;
    node->heard_ns = opal_now_ns();
    if (reply->outcome == MONITOR_MOVING) {
        round->obstacle = (int)request->node;
    } else if (reply->outcome == MONITOR_ANSWERED && round->topic == MONITOR_STANDSTILL) {
        round->has_changed |= reply->standstill.digest != node->standstill.digest;
        node->standstill = reply->standstill;
        finish(round, node);
    } else if (reply->outcome == MONITOR_ANSWERED) {
        take_doings(round, node, &reply->doings);
    }
    return !node->is_done && node->local_rank != request->local_rank;
}

static void ask(struct round *round, int index)
{
    struct monitor_node *node = monitor_node(index);
    struct monitor_reply reply;
    do {
        struct monitor_request request = {.protocol = MONITOR_PROTOCOL,
                                          .round = round->number,
                                          .topic = round->topic,
                                          .address = node->address,
                                          .node = index,
                                          .local_rank = node->local_rank};
        memcpy(request.proof, node->contact.monitor.password, sizeof request.proof);
        if (index != 0) {
            monitor_send(node, &request);
            return;
        }
        monitor_answer(&request, &reply);
    } while (take_reply(round, &reply));
}

static void take_replies(struct round *round)
{
    for (struct monitor_reply reply; !monitor_is_stopping() && monitor_receive(&reply);)
        if (take_reply(round, &reply))
            ask(round, (int)reply.request.node);
}

static bool is_over(const struct round *round)
{
    return !round->nodes_left || (round->topic == MONITOR_STANDSTILL && round->obstacle >= 0) ||
           monitor_is_stopping();
}

static void ask_the_rest(struct round *round, bool tries_other_addresses)
{
    for (int index = round->first; index < round->end && !is_over(round); index++) {
        struct monitor_node *node = monitor_node(index);
        if (node->is_done)
            continue;
        node->heard_ns = node->heard_ns ?: opal_now_ns();
        if (index != 0 && opal_now_ns() - node->heard_ns > OPAL_MONITOR_SILENCE_NS) {
            node->has_answered = false;
            round->obstacle = index;
            finish(round, node);
            continue;
        }
        node->address += tries_other_addresses && !node->has_answered;
        ask(round, index);
        take_replies(round);
    }
}

/* Returns whether every node has answered. */
static bool run_round(struct round *round)
{
    static uint32_t rounds;
    round->number = ++rounds;
    round->nodes_left = round->end - round->first;
    round->obstacle = -1;
    for (int index = round->first; index < round->end; index++) {
        struct monitor_node *node = monitor_node(index);
        node->is_done = false;
        node->local_rank = 0;
        node->heard_ns = 0;
    }
    for (uint64_t pause_ns = OPAL_MONITOR_FIRST_REPEAT_NS; !is_over(round);
         pause_ns = OPAL_MIN(2 * pause_ns, OPAL_MONITOR_LONGEST_REPEAT_NS)) {
        ask_the_rest(round, pause_ns == OPAL_MONITOR_LONGEST_REPEAT_NS);
        for (uint64_t due_ns = opal_now_ns() + pause_ns; !is_over(round) && opal_now_ns() < due_ns;) {
            monitor_wait(due_ns);
            take_replies(round);
        }
    }
    return !round->nodes_left && round->obstacle < 0;
}

static bool is_at_a_standstill(int node_count)
{
    int64_t unreceived = 0, ranks = 0;
    for (int index = 0; index < node_count; index++) {
        unreceived += monitor_node(index)->standstill.unreceived;
        ranks += monitor_node(index)->contact.monitor.ranks;
    }
    return ranks == opal_job.size && !unreceived;
}

/* While our node waits for others that work, only the latest that was found at work is asked, and ever more
 * rarely. The rest of the job hears nothing. */
bool monitor_look_for_hang(void)
{
    static int obstacle = 1;
    static uint64_t rest_ns, rest_ends_ns;
    static bool was_at_a_standstill;
    if (opal_now_ns() < rest_ends_ns || monitor_find_nodes(obstacle + 1) <= obstacle)
        return false;
    struct round round = {MONITOR_STANDSTILL, .first = obstacle, .end = obstacle + 1};
    bool is_stuck = was_at_a_standstill || run_round(&round);
    if (is_stuck) {
        round = (struct round){MONITOR_STANDSTILL, .end = monitor_find_nodes(INT_MAX)};
        is_stuck = run_round(&round) && is_at_a_standstill(round.end);
    }
    bool hangs = is_stuck && was_at_a_standstill && !round.has_changed;
    was_at_a_standstill = is_stuck;
    obstacle = round.obstacle >= 0 ? round.obstacle : obstacle;

    /* If we come long after the rest has ended, our own node has been at work, and this is a new wait. */
    bool is_new_wait = opal_now_ns() > rest_ends_ns + OPAL_MONITOR_LONGEST_REST_NS;
    rest_ns = is_stuck || is_new_wait ? 0 : 2 * rest_ns + OPAL_HANG_WATCH_PERIOD_NS;
    rest_ns = OPAL_MIN(rest_ns, OPAL_MONITOR_LONGEST_REST_NS);
    rest_ends_ns = opal_now_ns() + rest_ns;
    return hangs;
}

char *monitor_gather_table(void)
{
    struct round round = {MONITOR_DOINGS, .end = monitor_find_nodes(INT_MAX)};
    run_round(&round);
    char *table = NULL;
    FILE *text = open_memstream(&table, &(size_t){0});
    if (text) {
        monitor_print_table(text, round.doings, round.doings_count);
        fclose(text);
    }
    free(round.doings);
    return table;
}
