/* Offering the core to whoever else wants it, for as long as that proves cheap.
 *
 * A process that only computes keeps an offered core for its whole time slice, while a sleeper gets it back
 * as soon as it is woken. So after slow yields, this thread's waits go without them for a time. */
#pragma once

#include "opal/base/compiler.h"

bool opal_yields_are_quick(uint64_t now_ns);
/* Lets go of the thread's locks meanwhile. */
void opal_yield(uint64_t now_ns);
