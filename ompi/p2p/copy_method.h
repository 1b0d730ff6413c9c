/* Choosing how a long message crosses a node when its sender is there to help.
 *
 * Two cores usually copy through the ring two or three times as fast as one reads by cross-memory attach. But
 * that depends on the kernel's copy, and on how many receivers the sender serves at once. So messages are
 * timed, for each sender and size. */
#pragma once

#include "opal/base/compiler.h"

enum ompi_copy_method { OMPI_COPY_BY_RING, OMPI_COPY_BY_ATTACH };

/* `sender` is a process on this node, and `bytes` is not 0. */
enum ompi_copy_method ompi_copy_method_choose(int sender, size_t bytes);
void ompi_copy_method_record(int sender, size_t bytes, enum ompi_copy_method method, uint64_t nanoseconds);
void ompi_copy_methods_finalize(void);
