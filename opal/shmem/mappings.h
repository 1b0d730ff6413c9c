/* What the kernel says of this process's address space. */
#pragma once

#include "opal/base/compiler.h"

struct opal_mapping {
    char *start, *end;
    int protection;
    bool shared;
    uint64_t inode, position; /* 0 for anonymous memory */
};

/* The first mapping that ends above `address`. False if /proc cannot be read. Only the first call needs a
 * descriptor. */
bool opal_mapping_find(const void *address, struct opal_mapping *mapping);
/* False unless the line, of /proc/self/maps or smaps, starts a mapping. */
bool opal_mapping_parse(const char *line, struct opal_mapping *mapping);
/* Whether the range has no hole. */
bool opal_is_mapped(uintptr_t start, size_t bytes);
