/* Huge pages in the node's segment, which spare each peer a fault on every small page.
 *
 * MADV_COLLAPSE (Linux 6.1) makes them even where `shmem_enabled` is `never`. Where it fails, or finds a page
 * pinned, the small pages serve as before. Only huge pages that lie wholly in the range are made. Any lock
 * will do for callers. */
#pragma once

#include "opal/base/compiler.h"

#include <sys/queue.h>

/* Whether seven eighths of the pages from `start`, which begins one, are resident. */
bool opal_pages_are_mostly_touched(char *start, size_t bytes);

/* For memory that is about to be touched throughout. */
void opal_huge_pages_create(char *start, size_t bytes);
/* For memory that is about to get a copy of the touched pages of `source`. */
void opal_huge_pages_create_for_copy(char *start, char *source, size_t bytes);
/* Copies memory into them, up to the first part that is not ready for that. False if there is one. */
bool opal_huge_pages_collapse_used(char *start, size_t bytes);

/* Memory that gets each of its huge pages some time after the program has mostly touched it. */
struct opal_huge_page_watch {
    char *start;
    size_t count, next, unsettled; /* of huge pages */
    bool *settled;                 /* NULL unless it is being watched */
    LIST_ENTRY(opal_huge_page_watch) link;
};
void opal_huge_pages_watch(struct opal_huge_page_watch *watch, char *start, size_t bytes);
/* All zeroes will do too. */
void opal_huge_pages_unwatch(struct opal_huge_page_watch *watch);
