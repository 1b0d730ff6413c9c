/* Places in the program. A site is a file and an offset in it, so that any rank can look up its line. */
#pragma once

#include "opal/base/compiler.h"

struct check_site {
    uint32_t id; /* counts from 0 on the rank where it lies */
    uint64_t offset;
    char *location; /* looked up on first use */
    char *file;
    char call[32];
};

/* Where the program made the MPI call that this thread is in. */
struct check_site *check_site_of_call(void);
/* `call` is a string that lasts. */
struct check_site *check_site_at(const void *return_address, const char *call);
struct check_site *check_site_new(const char *call, const char *file, uint64_t offset);

/* "file.c:12", or without debug information "function+0x1c". */
const char *check_site_location(struct check_site *site);
