/* Mapping another process's private memory through the XPMEM kernel module, which leaves its pages in place.
 *
 * An owner has one segment, for its whole address space and for its own user alone. A peer attaches the parts
 * that it uses, and keeps them for later windows. The module takes a peer's pages away when the owner unmaps
 * them or forks, and maps each page anew when it is next touched; a page that is gone raises SIGBUS.
 *
 * Attached memory serves only loads and stores: the kernel cannot pin it for a system call or a card, and a
 * child does not inherit it. Any thread may call these functions. */
#pragma once

#include "opal/base/compiler.h"

/* Why this process does without XPMEM, or NULL. The first call decides. */
const char *opal_xpmem_blocker(void);
bool opal_xpmem_would_serve_if_asked(void);

/* If nothing blocks XPMEM: sets the segment by which peers can map that memory of ours, and returns NULL; or
 * says why they must not. */
const char *opal_xpmem_export(const void *base, size_t bytes, int64_t *segment);

/* Sets where we find what `process` has exported at `address`, and returns NULL; or says why we cannot. */
const char *opal_xpmem_import(int process, int64_t segment, uint64_t address, uint64_t bytes, char **mapped);

/* Whether an address of ours is imported, and from where. It takes no lock, for a signal handler's sake. */
bool opal_xpmem_find_owner(const void *mapped, int *process, uint64_t *address);

/* A barrier lies between these two, so that no segment ends while a peer is letting go of it. */
void opal_xpmem_end_imports(void);
void opal_xpmem_end_exports(void);
