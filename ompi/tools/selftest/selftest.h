/* oriel-selftest: checks an installation on the job's nodes, and prints the routes and their speed.
 *
 * It uses only the public interface. Every function here is collective over MPI_COMM_WORLD unless it says
 * otherwise, and rank 0 does all the printing. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MIB (1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

extern int rank, size;

struct node {
    char name[MPI_MAX_PROCESSOR_NAME];
    int first_rank, second_rank; /* the second is -1 on a node of one rank */
    int ranks;
    int cards;                           /* RDMA devices that the kernel shows */
    long long locked_bytes, descriptors; /* the ranks' own limits; -1 for none */
};

struct nodes {
    int count;
    struct node *at; /* by their first ranks */
};

/* nodes.c */

struct nodes find_nodes(void);
void print_nodes(struct nodes nodes);

/* verdict.c */

/* Not collective. Keeps this rank's first complaint since the last verdict. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Whether no rank has complained. If one has, it prints what the lowest of them said. */
bool agree(const char *check);
/* The same, and prints a line for a check that has passed too. */
void report(const char *check);
int failures(void);

/* These are not collective either. Words that differ with the seed and with their place: */
void fill(uint64_t *words, size_t count, uint64_t seed);
void expect(const uint64_t *words, size_t count, uint64_t seed, const char *what, int peer);
/* Ends the job if there is no memory. */
void *allocate(size_t bytes);

/* checks.c */

enum memory { ALLOCATED, FROM_MALLOC };
extern const char *const memory_names[];

struct window {
    MPI_Win handle;
    enum memory memory;
    uint64_t *words;
};

/* Collective over `comm`. It holds zeroes, and its unit is a word. */
struct window make_window(MPI_Comm comm, enum memory memory, size_t words);
void free_window(struct window *window);
void check_communication(void);

/* file_check.c */

void check_file(const char *folder);

/* speed.c */

/* Between rank 0 and `peer`, while the other ranks sleep. Returns on rank 0 whether TCP carried anything. */
bool print_speed(int peer, const char *where);
