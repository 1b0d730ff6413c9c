/* Cross-memory attach: copying to and from another rank's private memory, where the kernel allows it. */
#pragma once

#include "opal/base/compiler.h"

/* Lets this node's other ranks attach to us. */
void opal_cross_memory_init(void);
void opal_cross_memory_finalize(void);

/* Probed once for each peer, which must have finished its own init. */
bool opal_cross_memory_reaches(int rank);

/* Any size. False for an address that is not mapped, and after a refusal, which opal_cross_memory_reaches
 * remembers. */
bool opal_cross_memory_read(int rank, void *local, uint64_t remote, size_t bytes);
bool opal_cross_memory_write(int rank, uint64_t remote, const void *local, size_t bytes);

/* Holds up other ranks' copies to and from this one, and waits for those in flight; unless `patient`, only
 * briefly, and then admits them again and returns false. */
bool opal_cross_memory_bar(bool patient);
void opal_cross_memory_admit(void);
