/* Each node keeps a bit for each topic, and the bits of rank 0's node stand for the job. */
#include "ompi/errhandler/once.h"

#include "ompi/base/message_tags.h"
#include "opal/base/timing.h"
#include "opal/pm/pm.h"
#include "opal/transport/transport.h"
#include "opal/wait/wait.h"

#include <stdlib.h>
#include <string.h>

enum verb { ASK, GRANT, DENY };

struct message {
    uint32_t verb, topic;
};

static enum verb answers[OMPI_ONCE_TOPICS];
static char *lines_awaiting_answer[OMPI_ONCE_TOPICS];

static bool first_on_node(unsigned topic)
{
    uint64_t bit = UINT64_C(1) << topic;
    return !(atomic_fetch_or(&opal_job.proc_table->notices, bit) & bit);
}

static void tell(struct opal_endpoint *to, enum verb verb, unsigned topic)
{
    *(struct message *)opal_am_reserve(to, sizeof(struct message)) = (struct message){verb, topic};
    opal_am_commit(to, OMPI_AM_NOTICE, sizeof(struct message));
}

static void take_answer(unsigned topic, enum verb answer)
{
    answers[topic] = answer;
    if (answer == GRANT && lines_awaiting_answer[topic])
        fputs(lines_awaiting_answer[topic], stderr);
    free(lines_awaiting_answer[topic]);
    lines_awaiting_answer[topic] = NULL;
}

static bool on_message(struct opal_endpoint *from, const void *data, size_t bytes)
{
    const struct message *message = data;
    if (bytes != sizeof *message || message->verb > DENY || message->topic >= OMPI_ONCE_TOPICS)
        return false;
    if (message->verb == ASK)
        tell(from, first_on_node(message->topic) ? GRANT : DENY, message->topic);
    else
        take_answer(message->topic, message->verb);
    return true;
}

void ompi_once_init(void)
{
    opal_am_register(OMPI_AM_NOTICE, on_message, 0);
}

static bool is_answered(const void *answer)
{
    return *(const enum verb *)answer != ASK;
}

bool ompi_first_in_job(unsigned topic)
{
    if (!first_on_node(topic))
        return false;
    if (opal_proc_of(0))
        return true;
    opal_locks before = opal_enter_more(OPAL_ALL_LOCKS);
    tell(opal_endpoint_of(0, 0), ASK, topic);
    opal_wait_before(opal_now_ns() + OPAL_WARNING_PATIENCE_NS, is_answered, NULL, &answers[topic]);
    bool is_first = answers[topic] != DENY;
    opal_leave_more(before);
    return is_first;
}

/* Only VCI 0 is sure to be open at rank 0. A handler cannot wait for its lock, and would rather print twice.
 */
void ompi_print_once_in_job(unsigned topic, const char *line)
{
    if (!first_on_node(topic))
        return;
    bool had_lock = opal_holds(opal_vci_lock(0));
    if (opal_proc_of(0) || !(had_lock || opal_vci_try(0))) {
        fputs(line, stderr);
        return;
    }
    lines_awaiting_answer[topic] = strdup(line);
    tell(opal_endpoint_of(0, 0), ASK, topic);
    if (!had_lock)
        opal_vci_release(0);
}
