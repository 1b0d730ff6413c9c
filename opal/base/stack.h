/* Call stacks: where the program made an MPI call. Any lock will do for callers.
 *
 * A stack is text with a line for each frame, innermost first, so that any rank can look up its source lines:
 * "OFFSET\tOBJECT FILE" for compiled code, and "LINE\tSCRIPT\tFUNCTION" for Python. Frames of the library and
 * of its language bindings are left out. Equal stacks are one object, which lasts as long as the process. */
#pragma once

#include "opal/base/compiler.h"

#include <stdio.h>

#define OPAL_STACK_DEPTH 12

/* A frame, or a function that was inlined into one. */
struct opal_place {
    const char *location; /* "file.c:12", or else "function+0x1c", or else "library+0x1c" */
    const char *function; /* may be empty */
    const char *object;   /* the name of the program, library or script, without its folder */
    bool has_line;
};

struct opal_stack {
    struct opal_stack *next;
    uint32_t id; /* counts from 0 */
    int place_count;
    struct opal_place *places; /* NULL until opal_stack_resolve */
    char frames[];
};

/* This thread's stack from `return_address` outward. A repeat costs a few loads. When Python is the caller
 * this lets go of the locks, as a wait does. */
struct opal_stack *opal_stack_here(const void *return_address);
/* Only that one frame. */
struct opal_stack *opal_stack_at(const void *return_address);
struct opal_stack *opal_stack_of(const char *frames);

/* places.c: these read debug information, once for each frame. */
const struct opal_stack *opal_stack_resolve(struct opal_stack *stack);
/* The user's line: the innermost place that has one, or else the innermost. NULL if the stack is empty. */
const struct opal_place *opal_stack_user_place(struct opal_stack *stack);
const char *opal_stack_location(struct opal_stack *stack);
/* "a.c:12 in main", or "send+0x1c in libsome.so". */
void opal_place_print(FILE *file, const struct opal_place *place);
/* A line for each place, each after `lead`. */
void opal_stack_print(FILE *file, struct opal_stack *stack, const char *lead);
