/* Wrappers, for the linker's --wrap, around calls whose arguments are all integers or pointers. Passing
 * more of those than a function takes is harmless on the architectures that Oriel runs on. */
#pragma once

#include "ompi/checker/hooks.h"

#define MORE_PARAMETERS long c, long d, long e, long f, long g, long h, long i, long j, long k, long l
#define MORE_ARGUMENTS c, d, e, f, g, h, i, j, k, l

#define WRAPPER(name, first_type)                                                                            \
    long __real_##name(first_type a, void *b, MORE_PARAMETERS);                                              \
    long __wrap_##name(first_type a, void *b, MORE_PARAMETERS);                                              \
    long __wrap_##name(first_type a, void *b, MORE_PARAMETERS)

/* The call may order this thread with any other. */
#define SYNCHRONIZES(name)                                                                                   \
    WRAPPER(name, void *)                                                                                    \
    {                                                                                                        \
        oriel_check_release();                                                                               \
        long outcome = __real_##name(a, b, MORE_ARGUMENTS);                                                  \
        oriel_check_acquire();                                                                               \
        return outcome;                                                                                      \
    }
