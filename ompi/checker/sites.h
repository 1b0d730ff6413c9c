/* Places in the program. A site is a call and its stack, from which any rank can look up its lines. */
#pragma once

#include "opal/base/stack.h"

struct check_site {
    uint32_t id; /* counts from 0 on the rank where it lies */
    struct opal_stack *stack;
    char call[40];
};

/* Where the program made the MPI call that this thread is in. May let go of the locks. */
struct check_site *check_site_of_call(void);
/* Has only that one frame. `call` is a string that lasts. */
struct check_site *check_site_at(const void *return_address, const char *call);
struct check_site *check_site_new(const char *call, struct opal_stack *stack);
