/* Which MPI libraries the loader would give a file. The loader is asked to list them, as ldd does, so none of
 * the file's code runs. */
#pragma once

#include "ompi/tools/mpirun/text.h"

struct linked_library {
    char *name;      /* that it was asked for by */
    char *needed_by; /* the file that asked first */
    char *path;      /* NULL if it was not found */
    /* With `is_thorough`: the loader's words for the folder that it tried last, such as "RPATH from file X",
     * or NULL; and whether it got as far as the system's list of libraries. */
    char *place;
    bool reached_the_cache;
};

struct linkage {
    struct linked_library *at;
    int count;
    struct words undefined; /* with `is_thorough`: the symbols of MPI's that no library has */
    char *failure;          /* the loader's last words, if it failed */
};

struct linkage_question {
    const char *path;
    struct words settings; /* NAME=VALUE, on top of our environment */
    const char *folder;    /* in which it would start, or NULL */
    bool is_thorough;
};

struct linkage linkage_of(struct linkage_question question);
void linkage_free(struct linkage *linkage);
/* Whether the name or path is that of a library of some MPI's. */
bool linkage_is_mpi(const char *name);

/* Runs a command with no input, and passes each line of its output and errors to `take`, without the newline.
 * Returns whether it succeeded. */
bool read_command(char *const *command, const struct words *settings, const char *folder,
                  void (*take)(void *state, char *line), void *state);
