/* One-sided operations as messages. Both ends have the same byte order.
 *
 * A request is a header and any number of entries. The target takes the lock if asked, applies the
 * entries in order, does what the other flags say, and replies if asked. A reply is a header and what
 * each entry fetched. Every part is padded to 8 bytes. */
#pragma once

#include "ompi/mca/osc/stripes.h"

#define OSC_LAYOUT_SLOTS 32

enum osc_request_flag {
    OSC_LOCK_SHARED = 1,
    OSC_LOCK_EXCLUSIVE = 2,
    OSC_LOCK_AT_ONCE = 4, /* if the lock is busy, the reply is OSC_LOCK_REFUSED */
    OSC_UNLOCK = 8,
    OSC_COMPLETE = 16,
    OSC_POST = 32, /* travels alone, and may overtake a request that waits for the lock */
    OSC_REPLY = 64,
    OSC_AFTER_FENCE = 128, /* waits for the fence whose number the flags' upper half holds */
    OSC_LOCK_FIRST = 256,  /* the origin holds no other lock on the window, so it waits for reservations */
    OSC_RESERVE = 512,     /* these two travel as a post does */
    OSC_END_RESERVATION = 1024,
};
#define OSC_LOCK_ANY (OSC_LOCK_SHARED | OSC_LOCK_EXCLUSIVE)
#define OSC_MAY_WAIT (OSC_LOCK_ANY | OSC_AFTER_FENCE)
#define OSC_FENCE_SHIFT 16

struct osc_request {
    uint64_t window;
    uint32_t flags;
    uint32_t fetched_bytes; /* the size of the reply after its header */
};

/* Beyond enum ompi_rma_action: `bytes` of a layout of `count` bytes, for a slot of the target's cache. */
#define OSC_DEFINE_LAYOUT 4
/* No bytes: adds to the counter whose index is `offset`; with `kind` set, only if the entry before was in
 * range. */
#define OSC_NOTIFY 5

/* Followed by an osc_fragment if `is_fragment`, then by the origin's data, then by any compare value. */
struct osc_entry {
    uint64_t offset;
    uint32_t bytes;
    union {
        struct {
            uint8_t action : 4;
            uint8_t fetches : 1;
            uint8_t is_fragment : 1;
            uint8_t unused : 2;
            uint8_t op, kind;
            uint8_t layout; /* a slot plus one, or 0 for plain bytes */
        };
        uint32_t form;
    };
};

/* The entry is the packed bytes from `position` of `count` elements (with no layout, bytes) at `offset`. */
struct osc_fragment {
    uint64_t count, position;
};

/* OSC_OUT_OF_RANGE says that an entry which fetches nothing has been out of range since the last reply. */
enum osc_reply_flag { OSC_LOCK_REFUSED = 1, OSC_OUT_OF_RANGE = 2, OSC_BY_HELPER = 4 };

/* In a dynamic window, a word before each fetch says whether it was in range. */
struct osc_reply {
    uint64_t window;
    uint64_t flags;
};

OPAL_INLINE size_t osc_padded(size_t bytes)
{
    return opal_align_up(bytes, 8);
}

OPAL_INLINE size_t osc_payload_bytes(const struct osc_entry *entry)
{
    if (entry->action == OMPI_RMA_GET || entry->op == OMPI_OP_NO_OP)
        return 0;
    return osc_padded(entry->bytes) << (entry->action == OMPI_RMA_COMPARE_AND_SWAP);
}

OPAL_INLINE size_t osc_head_bytes(const struct osc_entry *entry)
{
    return sizeof *entry + (entry->is_fragment ? sizeof(struct osc_fragment) : 0);
}

/* Its op is NULL if that is unknown. For a fragment, `origin` only says whether there is one. */
OPAL_INLINE struct ompi_osc_run osc_run_of(const struct osc_entry *entry, const char *payload, void *result)
{
    return (struct ompi_osc_run){.action = entry->action,
                                 .kind = entry->kind,
                                 .op = entry->action == OMPI_RMA_ACCUMULATE ? ompi_op_predefined(entry->op)
                                                                            : NULL,
                                 .offset = entry->offset,
                                 .bytes = entry->bytes,
                                 .origin = osc_payload_bytes(entry) ? payload : NULL,
                                 .compare = payload + osc_padded(entry->bytes),
                                 .result = entry->fetches ? result : NULL};
}
