#include "opal/shmem/mailbox.h"

#include "opal/shmem/heap.h"
#include "opal/transport/transport.h"

/* Every poll reads them all. */
#define MOST_MAILBOXES 8

struct opal_mailboxes opal_mailboxes[OPAL_VCIS];
static uint64_t offsets[OPAL_VCIS];

static int mailboxes_per_rank(void)
{
    return OPAL_MIN(opal_job.local_size - 1, MOST_MAILBOXES);
}

uint64_t opal_mailboxes_open(int vci)
{
    int count = mailboxes_per_rank();
    /* Ranks that share cores are seldom there to answer. */
    if (offsets[vci] || !count || opal_job.oversubscribed || !opal_transport_shares_memory() ||
        (uint32_t)opal_job.size > UINT32_MAX >> OPAL_MAILBOX_SIZE_BITS)
        return offsets[vci];
    struct opal_mailbox *boxes =
        opal_heap_alloc(count * sizeof *boxes, _Alignof(struct opal_mailbox), OPAL_HEAP_LIBRARY);
    if (!boxes)
        return 0;
    for (int i = 0; i < count; i++) {
        atomic_init(&boxes[i].stamp, 0);
        atomic_init(&boxes[i].turn, 0);
        atomic_init(&boxes[i].decided, 0);
    }
    opal_mailboxes[vci].boxes = boxes;
    OPAL_PUBLISH(opal_mailboxes[vci].count, count);
    return offsets[vci] = opal_heap_offset(boxes, 0);
}

/* The receiver's nearest neighbours on both sides get different ones. */
uint64_t opal_mailbox_offset(uint64_t offset_of_all, int process)
{
    int place = opal_job.local_rank - (opal_job.local_rank > opal_job.local_rank_of[process]);
    return offset_of_all + place % mailboxes_per_rank() * sizeof(struct opal_mailbox);
}

bool opal_mailboxes_are_quiet(int vci)
{
    for (int left = OPAL_OBSERVE(opal_mailboxes[vci].count); left--;) {
        const struct opal_mailbox *box = &opal_mailboxes[vci].boxes[left];
        uint32_t turn = atomic_load(&box->turn);
        if (turn & 1 && atomic_load(&box->decided) != turn + 1)
            return false;
    }
    return true;
}
