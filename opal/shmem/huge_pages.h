/* Huge pages in the node's segment, which spare each peer a fault on every small page.
 *
 * MADV_COLLAPSE (Linux 6.1) makes them even where `shmem_enabled` is `never`. Where it fails, or finds a page
 * pinned, the small pages serve as before. Only huge pages that lie wholly in the range are made. */
#pragma once

#include "opal/base/compiler.h"

/* For memory that is about to be touched throughout. */
void opal_huge_pages_create(char *start, size_t bytes);
/* For memory that is about to get a copy of the touched pages of `source`. */
void opal_huge_pages_create_for_copy(char *start, char *source, size_t bytes);
/* Copies memory into them, up to the first part that is mostly untouched. False if there is one. */
bool opal_huge_pages_collapse_used(char *start, size_t bytes);
