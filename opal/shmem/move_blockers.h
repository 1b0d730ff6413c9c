/* What could make it unsafe to replace pages that the program has not offered. Whatever cannot be read counts
 * as a blocker. A text that a function returns names one, and NULL says that there is none. */
#pragma once

#include "opal/base/compiler.h"

struct opal_page_range {
    char *start, *end;
    bool is_block; /* is known to lie in a malloc block that has a mapping of its own */
};

/* The pages that lie wholly in some memory. May be empty. */
struct opal_page_range opal_whole_pages(const void *base, size_t bytes);
/* The same, and each partial page that it shares only with the header or padding of its malloc block. */
struct opal_page_range opal_own_pages(const void *base, size_t bytes);

bool opal_pages_on_this_stack(struct opal_page_range range);
/* Of the process's allocator, and of the range's mappings. Says whether they ask for huge pages. */
const char *opal_blocker_of_memory(struct opal_page_range range, bool *wants_huge_pages);
const char *opal_blocker_of_pins(struct opal_page_range range);
/* Once there is none, no other thread runs until this one wakes it. */
const char *opal_blocker_of_threads(void);

/* What those looks cost beyond a fixed price, as they walk every page table. */
uint64_t opal_blockers_cost_ns(void);
