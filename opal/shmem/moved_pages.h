/* Moving a process's own pages into the node's segment, at the same address, and back again.
 *
 * Ranges may overlap, and then agree on the pages' offsets. A forked child gets a private copy. Callers hold
 * the lock of every VCI. */
#pragma once

#include "opal/shmem/move_blockers.h"

/* Sets `*offset` and returns NULL; or says why the pages stay, with nothing changed. The range is not empty.
 * If they are `offered`, the program has promised that nothing pins them, and that its threads keep off now.
 */
const char *opal_pages_share(struct opal_page_range range, bool offered, uint64_t *offset);
/* Undoes one success. Pages become private once no other range holds them, unless a thread or a device could
 * be using them. Those stay shared until a safe moment, or until the program unmaps them. */
void opal_pages_unshare(struct opal_page_range range);

/* For moved_pages_fork.c: visits the moved pages that the program has not unmapped.
 * False if it is not known where they all are. */
struct opal_moved_piece {
    char *start;
    size_t bytes;
    uint64_t offset;
    int protection;
};
bool opal_pages_visit(void (*visit)(const struct opal_moved_piece *piece));
/* In a forked child. */
void opal_pages_forget(void);
bool opal_pages_have_moved(void);
