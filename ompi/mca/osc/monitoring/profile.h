/* A profile's figures. Ranks are those of MPI_COMM_WORLD.
 *
 * A record is what one rank saw of one window, or of several that are reported together. Records with
 * the same key on different ranks are of the same windows. Callers hold the guard. */
#pragma once

#include "ompi/mca/osc/osc.h"

enum profile_operation {
    PROFILE_PUT,
    PROFILE_GET,
    PROFILE_ACCUMULATE,
    PROFILE_FETCH_AND_ACCUMULATE,
    PROFILE_COMPARE_AND_SWAP,
    PROFILE_OPERATIONS
};

enum profile_call {
    PROFILE_FENCE,
    PROFILE_POST,
    PROFILE_START,
    PROFILE_COMPLETE,
    PROFILE_WAIT,
    PROFILE_TEST,
    PROFILE_LOCK,
    PROFILE_UNLOCK,
    PROFILE_LOCK_ALL,
    PROFILE_UNLOCK_ALL,
    PROFILE_FLUSH,
    PROFILE_FLUSH_ALL,
    PROFILE_FLUSH_LOCAL,
    PROFILE_FLUSH_LOCAL_ALL,
    PROFILE_SYNC,
    PROFILE_FREE,
    PROFILE_CALLS
};

enum profile_route {
    PROFILE_MAPPED,
    PROFILE_CROSS_MEMORY,
    PROFILE_SHM,
    PROFILE_TCP,
    PROFILE_UCX,
    PROFILE_UCX_RMA,
    PROFILE_UCX_ATOMICS,
    PROFILE_ROUTES
};
/* As in the info keys oriel_bytes_ROUTE, which the first lacks. */
extern const char *const profile_route_names[PROFILE_ROUTES];

/* Class i holds sizes up to 8 * 4^i bytes, and the last one all the rest. */
#define PROFILE_SIZE_CLASSES 12

struct profile_traffic {
    uint64_t operations, bytes;
};

/* Nothing but counters, so that two can be added word by word. */
struct profile_counts {
    struct profile_traffic by_operation[PROFILE_OPERATIONS];
    uint64_t by_size[PROFILE_SIZE_CLASSES];
    uint64_t bytes_by_route[PROFILE_ROUTES];
    struct {
        uint64_t calls, ns;
    } by_call[PROFILE_CALLS];
    struct profile_traffic unmapped; /* to ranks whose locks we reach but not their memory */
    uint64_t windows;
};

struct profile_cell {
    int64_t target;
    struct profile_traffic traffic;
};

/* The key of the one record that takes whatever there is no room for. */
#define PROFILE_THE_REST 0

struct profile_record {
    uint64_t key;
    char name[MPI_MAX_OBJECT_NAME], component[16];
    int flavor;
    struct profile_counts counts;
    int rank, cell_count;
    struct profile_cell *cells; /* sorted by target; only those with traffic */
};

/* All ranks' records with one key. */
struct profile_window {
    struct profile_record total; /* whose cells are by target, from all origins */
    struct profile_record *by_rank;
    int ranks;
    uint64_t windows; /* the most that any rank made */
};

struct profile {
    struct profile_window *windows;
    int window_count;
    uint64_t run_ns; /* rank 0's, from MPI_Init to MPI_Finalize */
};

/* layer.c: files every window that was never freed. */
void profile_file_open_windows(void);

/* records.c. A new window gets a key, which is the same on its ranks; filing it adds it to our records. */
uint64_t profile_key_for(const struct ompi_osc_window *window, bool *on_its_own);
void profile_file(struct profile_record *record, bool on_its_own);
/* Collective: moves all records into rank 0's `profile`. */
void profile_gather(struct profile *profile);
void profile_free(struct profile *profile);
struct profile_traffic profile_traffic_of(const struct profile_counts *counts);

/* advice.c: calls `give` with each piece of advice that the window's figures bear out. */
struct profile_listener {
    void (*give)(struct profile_listener *listener, const char *topic, const char *text);
};
void profile_advise(const struct profile *profile, const struct profile_window *window,
                    struct profile_listener *listener);

/* report.c: false, with errno set, on failure. */
bool profile_write(const struct profile *profile, const char *path, bool as_page);
