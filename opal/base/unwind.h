/* Walking this thread's stack. Nothing here allocates memory, so a signal handler may call it. */
#pragma once

#include "opal/base/compiler.h"

struct opal_unwound {
    uintptr_t address;     /* a return address; in an interrupted frame, one past the instruction's start */
    const uintptr_t *slot; /* where on the stack it is kept, or NULL if that is unknown */
    bool interrupted;      /* by a signal */
};

/* Innermost first. Returns how many there are. */
int opal_unwind(struct opal_unwound *frames, int capacity);

struct opal_object {
    const char *path; /* empty for the program itself, and NULL if the address is in no file */
    uintptr_t bias;
};
struct opal_object opal_object_at(uintptr_t address);
