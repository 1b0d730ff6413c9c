/* Whether the ranks get the right results, by each kind of communication. */
#include "ompi/tools/selftest/selftest.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LONG_WORDS (MIB / sizeof(uint64_t) + 3)
/* Beyond this, connecting every pair would take long and prove little more. */
#define MOST_RANKS_IN_ALL_PAIRS 256
#define UPDATES 20
#define PASSIVE_PATIENCE_MS 10000

const char *const memory_names[] = {[ALLOCATED] = "MPI_Win_allocate", [FROM_MALLOC] = "malloc"};
/* These travel in different ways. */
static const int lengths[] = {1, 700, 9000, LONG_WORDS};

struct window make_window(MPI_Comm comm, enum memory memory, size_t words)
{
    struct window window = {.memory = memory};
    MPI_Aint bytes = (MPI_Aint)(words * sizeof(uint64_t));
    if (memory == ALLOCATED) {
        MPI_Win_allocate(bytes, sizeof(uint64_t), MPI_INFO_NULL, comm, &window.words, &window.handle);
    } else {
        window.words = allocate(bytes);
        MPI_Win_create(window.words, bytes, sizeof(uint64_t), MPI_INFO_NULL, comm, &window.handle);
    }
    return window;
}

void free_window(struct window *window)
{
    MPI_Win_free(&window->handle);
    if (window->memory == FROM_MALLOC)
        free(window->words);
}

/* The next distance at which ranks talk: 1, 2, 4 and so on, which crosses nodes however they are numbered. */
static int doubled(int distance)
{
    return distance < size - distance ? 2 * distance : size;
}

static void exchange_messages(uint64_t *out, uint64_t *in, int distance, int count)
{
    int to = (rank + distance) % size, from = (rank - distance + size) % size;
    fill(out, count, (uint64_t)rank * size + to + count);
    MPI_Sendrecv(out, count, MPI_UINT64_T, to, 0, in, count, MPI_UINT64_T, from, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    expect(in, count, (uint64_t)from * size + rank + count, "a message from", from);
}

static void check_messages(uint64_t *out, uint64_t *in)
{
    for (int distance = 1; distance < size && size <= MOST_RANKS_IN_ALL_PAIRS; distance++)
        exchange_messages(out, in, distance, 2);
    for (int distance = 1; distance < size; distance = doubled(distance))
        for (size_t i = 0; i < COUNT_OF(lengths); i++)
            exchange_messages(out, in, distance, lengths[i]);
    report(size <= MOST_RANKS_IN_ALL_PAIRS ? "messages between every pair of ranks" : "messages");
}

static void check_collectives(uint64_t *out, uint64_t *in)
{
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        fill(out, lengths[i], rank + i);
        MPI_Bcast(out, lengths[i], MPI_UINT64_T, size - 1, MPI_COMM_WORLD);
        expect(out, lengths[i], size - 1 + i, "a broadcast from", size - 1);
        /* The ranks' terms add up to the words that were broadcast. */
        for (int word = 0; word < lengths[i]; word++)
            out[word] = rank ? (uint64_t)rank : out[word] - (uint64_t)size * (size - 1) / 2;
        MPI_Allreduce(out, in, lengths[i], MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
        expect(in, lengths[i], size - 1 + i, "a sum on", rank);
    }
    report("broadcasts and reductions");
}

static void put_and_get(struct window window, uint64_t *out, uint64_t *in, int distance, int count)
{
    int to = (rank + distance) % size, from = (rank - distance + size) % size;
    fill(out, count, (uint64_t)rank * size + to + count);
    MPI_Win_fence(0, window.handle);
    MPI_Put(out, count, MPI_UINT64_T, to, 0, count, MPI_UINT64_T, window.handle);
    MPI_Win_fence(0, window.handle);
    MPI_Get(in, count, MPI_UINT64_T, to, 0, count, MPI_UINT64_T, window.handle);
    expect(window.words, count, (uint64_t)from * size + rank + count, "a put from", from);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window.handle);
    expect(in, count, (uint64_t)rank * size + to + count, "a get from", to);
}

/* All ranks count on the last one: atomically in word 0, and by a get and a put under a lock in word 1. */
static void count_together(struct window window)
{
    uint64_t one = 1, seen, target = size - 1;
    for (int i = 0; i < UPDATES; i++) {
        MPI_Win_lock(MPI_LOCK_SHARED, (int)target, 0, window.handle);
        MPI_Fetch_and_op(&one, &seen, MPI_UINT64_T, (int)target, 0, MPI_SUM, window.handle);
        MPI_Win_unlock((int)target, window.handle);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, (int)target, 0, window.handle);
        MPI_Get(&seen, 1, MPI_UINT64_T, (int)target, 1, 1, MPI_UINT64_T, window.handle);
        MPI_Win_flush((int)target, window.handle);
        seen++;
        MPI_Put(&seen, 1, MPI_UINT64_T, (int)target, 1, 1, MPI_UINT64_T, window.handle);
        MPI_Win_unlock((int)target, window.handle);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int word = 0; word < 2 && rank == (int)target; word++)
        if (window.words[word] != (uint64_t)UPDATES * size)
            complain("%s counted %llu of %d updates", word ? "an exclusive lock" : "MPI_Fetch_and_op",
                     (unsigned long long)window.words[word], UPDATES * size);
}

/* The last rank and those at doubling distances stay out of MPI until rank 0 has added to their word 2, and
 * then to their word 3. The second comes only after the first is complete, so a library that waits for its
 * targets lets the time run out. */
static void update_targets_outside_mpi(struct window window)
{
    const _Atomic uint64_t *second = (_Atomic uint64_t *)&window.words[3];
    int distance = 1;
    while (distance < rank)
        distance = doubled(distance);
    bool is_target = rank == distance || rank == size - 1;
    MPI_Barrier(MPI_COMM_WORLD);
    for (int ms = 0; rank && is_target && !atomic_load(second); ms++) {
        if (ms == PASSIVE_PATIENCE_MS) {
            complain("no update came in %d s outside MPI", PASSIVE_PATIENCE_MS / 1000);
            break;
        }
        usleep(1000);
    }
    for (distance = 1; rank == 0; distance = doubled(distance)) {
        int target = distance < size ? distance : size - 1;
        for (int word = 2; word < 4; word++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window.handle);
            MPI_Accumulate(&(uint64_t){1}, 1, MPI_UINT64_T, target, word, 1, MPI_UINT64_T, MPI_SUM,
                           window.handle);
            MPI_Win_unlock(target, window.handle);
        }
        if (target == size - 1)
            break;
    }
}

static void report_on(const char *check, enum memory memory)
{
    char text[128];
    snprintf(text, sizeof text, "%s, on memory from %s", check, memory_names[memory]);
    report(text);
}

void check_communication(void)
{
    uint64_t *out = allocate(LONG_WORDS * sizeof *out), *in = allocate(LONG_WORDS * sizeof *in);
    check_messages(out, in);
    check_collectives(out, in);
    for (enum memory memory = ALLOCATED; memory <= FROM_MALLOC; memory++) {
        struct window window = make_window(MPI_COMM_WORLD, memory, LONG_WORDS);
        count_together(window);
        report_on("atomic updates and locks", memory);
        update_targets_outside_mpi(window);
        report_on("updates of targets that are outside MPI", memory);
        for (int distance = 1; distance < size; distance = doubled(distance))
            for (size_t i = 0; i < COUNT_OF(lengths); i++)
                put_and_get(window, out, in, distance, lengths[i]);
        report_on("puts and gets", memory);
        free_window(&window);
    }
    free(in);
    free(out);
}
