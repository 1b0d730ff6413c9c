/* Making rank 0's private window memory busy, and asking what became of it. */
#pragma once

#include "windows.h"

#include <sys/prctl.h>
#include <unistd.h>

#define BLOCK_BYTES (3L << 20)
#define NOT_BUSY "its traffic has not paid for a move"

/* The guards must work without privilege. */
static inline void become_ordinary_user(void)
{
    enum { NOBODY = 65534 };
    if (geteuid() == 0 && setresuid(NOBODY, NOBODY, NOBODY) == 0)
        prctl(PR_SET_DUMPABLE, 1);
}

static inline long moved_bytes(MPI_Win win)
{
    return strtol(hint_of(win, "oriel_moved_bytes"), NULL, 10);
}

static inline MPI_Win window_over(void *base, MPI_Aint bytes)
{
    MPI_Win win;
    MPI_Win_create(base, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    return win;
}

/* Collective: the others add 1 to rank 0's word at `place`, until more of its pages have moved or it has a
 * new reason against that. Returns the sum. */
static inline long make_busy(MPI_Win win, MPI_Aint place)
{
    enum { ADDS = 200, MOST_ROUNDS = 20000 };
    char reason[MPI_MAX_INFO_VAL];
    snprintf(reason, sizeof reason, "%s", hint_of(win, "oriel_unmoved_because"));
    long one = 1, before = moved_bytes(win), rounds = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, win);
    for (int decided = 0; !decided; rounds++) {
        CHECK(rounds < MOST_ROUNDS);
        for (int i = 0; rank && i < ADDS; i++) {
            MPI_Accumulate(&one, 1, MPI_LONG, 0, place, 1, MPI_LONG, MPI_SUM, win);
            MPI_Win_flush(0, win);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        /* On a loaded machine a peer can lose its core in the middle of a copy; the next try then moves. */
        bool postponed = strstr(hint_of(win, "oriel_unmoved_because"), "has stopped while copying");
        decided = moved_bytes(win) > before ||
                  (!postponed && strcmp(hint_of(win, "oriel_unmoved_because"), reason) != 0);
        MPI_Bcast(&decided, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    MPI_Win_unlock_all(win);
    return rounds * ADDS * (size - 1);
}

/* Collective. */
static inline void check_moves(MPI_Win win, const long *word, MPI_Aint place)
{
    long before = *word;
    long added = make_busy(win, place);
    if (rank == 0 && !moved_bytes(win))
        FAIL("the pages stay, because %s", hint_of(win, "oriel_unmoved_because"));
    if (rank == 0)
        CHECK_EQ(*word, before + added);
}

/* Collective. */
static inline void check_stays(MPI_Win win, const char *reason)
{
    make_busy(win, 0);
    if (rank == 0 && (moved_bytes(win) || !strstr(hint_of(win, "oriel_unmoved_because"), reason)))
        FAIL("%ld bytes moved, and the rest stay because \"%s\", not \"%s\"", moved_bytes(win),
             hint_of(win, "oriel_unmoved_because"), reason);
}

static inline void fill_pattern(long *words, long bytes)
{
    for (long i = 0; i < bytes / 8; i++)
        words[i] = i * 7;
}

static inline void check_pattern(const long *words, long first, long bytes)
{
    for (long i = first; i < bytes / 8; i++)
        CHECK_EQ(words[i], i * 7);
}

static inline bool is_in_shared_pages(const void *address)
{
    char line[512], permissions[8] = "";
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        char *next;
        uintptr_t low = strtoul(line, &next, 16), high = strtoul(next + 1, &next, 16);
        if (low <= (uintptr_t)address && (uintptr_t)address < high)
            memcpy(permissions, next + 1, 4);
    }
    fclose(maps);
    return permissions[3] == 's';
}
