/* A ring with many writers and one reader. All zeroes is an empty ring.
 *
 * A position is a count of slots and a count of bulk bytes, both wrapping. A writer claims the next
 * slot, and bulk bytes if its message does not fit in the slot, with one compare-and-swap on `tail`.
 * It fills them and then stores the slot's stamp, which is its count plus one, so slots are never
 * cleared. The reader takes slots in order and moves `head` past what it has finished with. */
#pragma once

#include "opal/base/compiler.h"

#define RING_SLOTS 256
#define RING_SLOT_BYTES 512
/* More than a core's own cache: a line that the reader still holds takes over twice as long to overwrite. */
#define RING_BULK_BYTES (2 << 20)
#define RING_MAX_MESSAGE ((32 << 10) + 128)

struct ring_position {
    _Alignas(8) uint32_t slots;
    uint32_t bulk;
};

struct ring_slot {
    _Atomic uint32_t stamp;
    uint32_t bytes;
    int32_t source;
    uint32_t tag;
    char data[RING_SLOT_BYTES - 16];
};

struct ring {
    _Alignas(128) _Atomic struct ring_position tail;
    _Alignas(128) _Atomic struct ring_position head;
    /* Some writer found the ring full. The reader looks at this each quarter turn, and a full ring
     * has at least two of those ahead of it. */
    _Alignas(128) _Atomic uint32_t crowded;
    /* Which of this ring's owner's threads want to hear of room in other rings. */
    _Atomic uint32_t wants_room;
    _Alignas(RING_SLOT_BYTES) struct ring_slot slots[RING_SLOTS];
    char bulk[RING_BULK_BYTES];
};

OPAL_INLINE bool ring_fits_slot(size_t bytes)
{
    return bytes <= sizeof(((struct ring_slot *)0)->data);
}

/* The position after a message at `at`. Bulk bytes are whole cache lines and never wrap. */
OPAL_INLINE struct ring_position ring_after(struct ring_position at, size_t bytes)
{
    at.slots++;
    if (!ring_fits_slot(bytes)) {
        uint32_t taken = opal_align_up(bytes, OPAL_CACHE_LINE);
        uint32_t before_end = RING_BULK_BYTES - at.bulk % RING_BULK_BYTES;
        at.bulk += taken > before_end ? before_end + taken : taken;
    }
    return at;
}

OPAL_INLINE struct ring_slot *ring_slot_before(struct ring *ring, struct ring_position after)
{
    return &ring->slots[(after.slots - 1) % RING_SLOTS];
}

OPAL_INLINE char *ring_message_before(struct ring *ring, struct ring_position after, size_t bytes)
{
    if (ring_fits_slot(bytes))
        return ring_slot_before(ring, after)->data;
    return ring->bulk + (after.bulk - opal_align_up(bytes, OPAL_CACHE_LINE)) % RING_BULK_BYTES;
}

OPAL_INLINE bool ring_has_room(struct ring_position head, struct ring_position after)
{
    return after.slots - head.slots <= RING_SLOTS && after.bulk - head.bulk <= RING_BULK_BYTES;
}
