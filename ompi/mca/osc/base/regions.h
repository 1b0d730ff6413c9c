/* The memory attached to a dynamic window. Each rank keeps its regions in a search tree in the node's
 * segment, so that near origins can look an address up while the target computes. */
#pragma once

#include "ompi/datatype/cursor.h"
#include "opal/shmem/moved_pages.h"
#include "opal/wait/spinlock.h"

/* In the control block. All zeroes is empty. `lock` covers the tree and the fields before `detaches`. */
struct osc_region_table {
    opal_spinlock lock;
    uint32_t root;
    uint64_t nodes_offset, nodes_bytes;
    _Atomic uint64_t detaches; /* a move of pages counts too, since origins must then look again */
};

/* The regions of one near peer that we have looked up since its `detaches` last changed, by address. */
struct osc_known_regions {
    struct osc_known_region {
        uint64_t start, end;
        char *base; /* NULL if it is private */
    } * regions;
    uint32_t count, capacity;
    uint64_t detaches;
};

struct osc_module;
struct osc_peer;

void osc_regions_create(struct osc_module *module);
void osc_regions_destroy(struct osc_module *module);

enum osc_placement { OSC_NOT_IN_ONE_REGION, OSC_IN_PRIVATE_REGION, OSC_IN_MAPPED_REGION };

/* Where a near peer has the addresses from `low` up to `high`. For a mapped region, `*shift` turns
 * its addresses into ours, and the region becomes the peer's direct view. */
enum osc_placement osc_regions_place(struct osc_peer *owner, uint64_t low, uint64_t high, uintptr_t *shift);

/* The bounds of our own region that holds `address`, if there is one. */
bool osc_regions_bounds(struct osc_module *module, uint64_t address, uint64_t *low, uint64_t *high);

/* The same, but false if peers can map that region. */
bool osc_regions_find_private(struct osc_module *module, uint64_t address, uint64_t *low, uint64_t *high);
/* The region from `start` now holds these pages, until it is detached. */
void osc_regions_note_move(struct osc_module *module, uint64_t start, struct opal_page_range pages,
                           uint64_t offset);
uint64_t osc_regions_moved_bytes(const struct osc_module *module);

/* Whether one of our regions holds `address`. It takes no lock, for the sake of a signal handler. */
bool osc_regions_hold_unlocked(const struct osc_module *module, uint64_t address);

/* Whether the next `bytes` of a cursor over a near peer's addresses all lie in attached regions. */
bool osc_regions_cover(const struct osc_peer *owner, struct ompi_cursor cursor, size_t bytes);
/* Whether we let `origin` reach those of our own. Under osc_lenient, any memory that is mapped will do. */
bool osc_regions_serve(const struct osc_peer *origin, struct ompi_cursor cursor, size_t bytes, bool writes);
