/* Mailboxes: one request and its answer between two ranks of a node, in the same cache line if they fit.
 * A round trip through two rings moves about half as many lines again.
 *
 * A rank has a few for each VCI, which its senders share. They only serve while the receiver polls: a sender
 * that finds its mailbox in use, or withdraws a request that nobody has taken, sends a message instead.
 *
 * Requests have odd numbers. Invariant: whoever has made `turn` odd owns the contents until it stores that
 * number in `stamp`. Of the receiver and the sender, the one that then moves `decided` past the number owns
 * them until it makes `stamp` even, and after that they are the sender's until it makes `turn` even. Only
 * `stamp`'s line has to move between the two cores. test/models/weak/mailbox.pml checks this.
 * Callers hold the lock of the VCI. */
#pragma once

#include "opal/base/timing.h"
#include "opal/wait/vci.h"

#include <string.h>

#define OPAL_MAILBOX_REQUEST_BYTES 2048
#define OPAL_MAILBOX_ANSWER_BYTES 8192
#define OPAL_MAILBOX_LINE_BYTES 56
#define OPAL_MAILBOX_SIZE_BITS 9
#define OPAL_MAILBOX_WATCHED_BYTES 512

/* The three words lie far apart, so that no prefetcher takes one from its core along with another. Contents
 * that do not fit in `line` use the two rooms in turn, so that the next can be fetched ahead of its use. */
struct opal_mailbox {
    _Alignas(128) _Atomic uint32_t stamp;
    uint32_t note; /* a request's sender and size, or the receiver's own word about its answer */
    char line[OPAL_MAILBOX_LINE_BYTES];
    _Alignas(128) char request[2][OPAL_MAILBOX_REQUEST_BYTES];
    _Alignas(128) _Atomic uint32_t turn;
    _Alignas(128) char answer[2][OPAL_MAILBOX_ANSWER_BYTES];
    _Alignas(128) _Atomic uint32_t decided;
};

/* Our own. `count` is 0 until they are open. */
struct opal_mailboxes {
    _Alignas(128) struct opal_mailbox *boxes;
    _Atomic int count;
    unsigned polls_watching; /* how many more read `watched` too; see opal_mailboxes_watch */
    const char *watched;
    size_t watched_bytes;
};
extern OPAL_HIDDEN struct opal_mailboxes opal_mailboxes[OPAL_VCIS];

/* Returns the segment offset of ours, or 0 if we have none. It may be repeated, and they last to the end. */
uint64_t opal_mailboxes_open(int vci);
/* Which of a process's we use, given that offset. */
uint64_t opal_mailbox_offset(uint64_t offset_of_all, int process);

/* With the doorbell armed: false if a request is on its way. */
bool opal_mailboxes_are_quiet(int vci);

/* A hint that needs no lock. */
OPAL_INLINE bool opal_mailboxes_have_mail(int vci)
{
    const struct opal_mailboxes *own = &opal_mailboxes[vci];
    for (int left = OPAL_OBSERVE(own->count); left--;)
        if (OPAL_OBSERVE(own->boxes[left].stamp) & 1)
            return true;
    return false;
}

/* Where an answer of this size lies. It may overwrite the request. */
OPAL_INLINE char *opal_mailbox_answer(struct opal_mailbox *box, uint32_t number, size_t bytes)
{
    return bytes <= sizeof box->line ? box->line : box->answer[number / 2 % 2];
}

/* What does not fit in the line crosses all at once, and not as it is read. */
OPAL_INLINE void opal_mailbox_prefetch(const char *contents, size_t bytes)
{
    for (size_t at = OPAL_CACHE_LINE; at < bytes; at += OPAL_CACHE_LINE)
        __builtin_prefetch(contents + at);
}

/* For each poll. A request is likely to be like the last. If that took a few lines, polling the next one's
 * too makes them cross along with the stamp, and not after it. */
OPAL_INLINE void opal_mailboxes_watch(struct opal_mailboxes *own)
{
    if (!own->polls_watching)
        return;
    own->polls_watching--;
    __builtin_prefetch(own->watched);
    opal_mailbox_prefetch(own->watched, own->watched_bytes);
}

/* Takes the next contents' lines from their reader now, while nobody waits for that. */
OPAL_INLINE void opal_mailbox_prepare(const char *room, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += OPAL_CACHE_LINE)
        opal_prefetch_for_write(room + at);
}

/* Returns the request's number, or 0 if the mailbox is in use. `bytes` is a multiple of 8, and a whole line's
 * worth can be read at `request`. */
OPAL_INLINE uint32_t opal_mailbox_send(struct opal_mailbox *box, struct opal_proc *receiver, int vci,
                                       const void *request, size_t bytes)
{
    /* This is also the fence before we look at the doorbell: a receiver that arms it later sees the turn. */
    uint32_t turn = OPAL_OBSERVE(box->turn) & ~1U, number = turn + 1;
    if (!atomic_compare_exchange_strong(&box->turn, &turn, number))
        return 0;
    if (bytes <= sizeof box->line)
        memcpy(box->line, request, sizeof box->line);
    else
        memcpy(box->request[number / 2 % 2], request, bytes);
    box->note = (uint32_t)opal_job.rank << OPAL_MAILBOX_SIZE_BITS | (uint32_t)bytes / 8;
    OPAL_PUBLISH(box->stamp, number);
    opal_bell_ring_for(&receiver->doorbell, opal_vci_lock(vci));
    if (bytes > OPAL_MAILBOX_WATCHED_BYTES)
        opal_mailbox_prepare(box->request[~number / 2 % 2], bytes);
    return number;
}

OPAL_INLINE bool opal_mailbox_is_answered(const struct opal_mailbox *box, uint32_t number)
{
    return OPAL_OBSERVE(box->stamp) != number;
}

OPAL_INLINE bool opal_mailbox_decide(struct opal_mailbox *box, uint32_t number)
{
    return atomic_compare_exchange_strong(&box->decided, &(uint32_t){number - 1}, number + 1);
}

/* False if the receiver has taken the request, and so is about to answer. */
OPAL_INLINE bool opal_mailbox_withdraw(struct opal_mailbox *box, uint32_t number)
{
    if (!opal_mailbox_decide(box, number))
        return false;
    OPAL_PUBLISH(box->stamp, number + 1);
    return true;
}

/* Once the answer has been read, or the request withdrawn. */
OPAL_INLINE void opal_mailbox_release(struct opal_mailbox *box, uint32_t number)
{
    OPAL_PUBLISH(box->turn, number + 1);
}

/* A request that the receiver has taken. */
struct opal_mail {
    uint32_t number;
    int sender;
    size_t bytes;
    const char *request;
    _Alignas(8) char line[OPAL_MAILBOX_LINE_BYTES];
};

/* False if the sender has withdrawn the request that `stamp` showed. Otherwise it must be answered at once.
 */
OPAL_INLINE bool opal_mailbox_take(struct opal_mailbox *box, uint32_t stamp, struct opal_mail *mail)
{
    if (!opal_mailbox_decide(box, stamp))
        return false;
    mail->number = stamp;
    mail->sender = (int)(box->note >> OPAL_MAILBOX_SIZE_BITS);
    mail->bytes = (size_t)(box->note % (1U << OPAL_MAILBOX_SIZE_BITS)) * 8;
    mail->request = box->request[stamp / 2 % 2];
    if (mail->bytes <= sizeof box->line)
        mail->request = memcpy(mail->line, box->line, sizeof box->line);
    else
        opal_mailbox_prefetch(mail->request, mail->bytes);
    return true;
}

/* The answer has `bytes`, and is in its place. */
OPAL_INLINE void opal_mailbox_finish(struct opal_mailbox *box, int vci, const struct opal_mail *mail,
                                     uint32_t note, size_t bytes)
{
    box->note = note;
    OPAL_PUBLISH(box->stamp, mail->number + 1);
    if (mail->bytes > sizeof box->line && mail->bytes <= OPAL_MAILBOX_WATCHED_BYTES) {
        opal_mailboxes[vci].watched = box->request[~mail->number / 2 % 2];
        opal_mailboxes[vci].watched_bytes = mail->bytes;
        opal_mailboxes[vci].polls_watching = OPAL_POLLS_OF_MAILBOX;
    }
    if (bytes > sizeof box->line)
        opal_mailbox_prepare(box->answer[~mail->number / 2 % 2], bytes);
}
