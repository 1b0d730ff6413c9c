/* The module "source_line", which reads debug information with elfutils' libdw. */
#pragma once

#include "opal/base/compiler.h"

/* Its strings last as long as the process. */
struct opal_source_line {
    const char *source; /* NULL if there is only a symbol, and an `offset` from it */
    const char *function;
    int line;
    uint64_t offset;
};

/* Describes an address as `file` was linked: first the innermost function that was inlined there, and last
 * the one that holds them all. Returns how many it wrote, which is 0 if nothing is known. */
typedef int opal_source_line_finder(const char *file, uint64_t address, struct opal_source_line *lines,
                                    int capacity);

OPAL_EXPORT opal_source_line_finder opal_find_source_lines;
