/* Checking data, and bringing the ranks' complaints to rank 0. */
#include "ompi/tools/selftest/selftest.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static char complaint[1024];
static int failure_count;

void complain(const char *format, ...)
{
    char host[MPI_MAX_PROCESSOR_NAME];
    if (*complaint)
        return;
    MPI_Get_processor_name(host, &(int){0});
    int used = snprintf(complaint, sizeof complaint, "rank %d on %s: ", rank, host);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint + used, sizeof complaint - used, format, arguments);
    va_end(arguments);
}

bool agree(const char *check)
{
    int lowest = *complaint ? rank : size;
    MPI_Allreduce(MPI_IN_PLACE, &lowest, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (lowest == size && !*complaint)
        return true;
    if (lowest != size)
        MPI_Bcast(complaint, sizeof complaint, MPI_CHAR, lowest, MPI_COMM_WORLD);
    /* If the reduction itself has lost the complaint, its rank has to speak. */
    if (rank == 0 || lowest == size)
        printf("  FAILED  %s\n          %s\n", check, complaint);
    *complaint = '\0';
    failure_count++;
    return false;
}

void report(const char *check)
{
    if (agree(check) && rank == 0)
        printf("  ok      %s\n", check);
}

int failures(void)
{
    return failure_count;
}

static uint64_t word_at(size_t index, uint64_t seed)
{
    return (index + 1) * UINT64_C(0x9e3779b97f4a7c15) ^ (seed + 1) * UINT64_C(0xc2b2ae3d27d4eb4f);
}

void fill(uint64_t *words, size_t count, uint64_t seed)
{
    for (size_t i = 0; i < count; i++)
        words[i] = word_at(i, seed);
}

void expect(const uint64_t *words, size_t count, uint64_t seed, const char *what, int peer)
{
    for (size_t i = 0; i < count; i++) {
        if (words[i] != word_at(i, seed)) {
            complain("%s rank %d has %#" PRIx64 " in place of %#" PRIx64 " at byte %zu of %zu", what, peer,
                     words[i], word_at(i, seed), i * sizeof *words, count * sizeof *words);
            return;
        }
    }
}

void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory) {
        fprintf(stderr, "oriel-selftest: rank %d has no memory for %zu bytes\n", rank, bytes);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
    return memory;
}
