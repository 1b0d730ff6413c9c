/* What the checker has found. Findings of one kind at the same sites in one window are counted as one. */
#pragma once

#include "ompi/mca/osc/check/sites.h"

enum check_kind {
    CHECK_RACE,
    CHECK_ATOMICITY,
    CHECK_BUFFER,
    CHECK_ASSERTION,
    CHECK_LEFT_OPEN,
    CHECK_NOT_PORTABLE, /* a note, and no finding */
};

struct check_party {
    int rank;                /* in MPI_COMM_WORLD */
    struct check_site *site; /* NULL if there is no second party */
    const char *deed;        /* completes "rank 0's MPI_Put at a.c:3 ..." */
};

struct check_finding {
    enum check_kind kind;
    const char *window; /* its name, or "" */
    struct check_party parties[2];
    int owner;       /* the rank whose bytes these are, if `bytes` is not 0 */
    bool is_address; /* `first` is an address, and not an offset into the window */
    uint64_t first, bytes;
    const char *advice;
};

void check_report(const struct check_finding *finding);
/* A finding about this thread's present call, or the one at `site`. */
void check_report_call(enum check_kind kind, const char *window, struct check_site *site, const char *deed,
                       const char *advice);

/* Collective if `everyone`: prints the findings and writes the JSON file. Returns how many rank 0 has. */
size_t check_publish_findings(bool everyone);
