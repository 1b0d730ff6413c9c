/* A distributed hash table with open addressing. Every rank inserts keys, some of which other ranks
 * insert too, and then checks the counts. No rank ever serves a request: all access is one-sided. */
#include <inttypes.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define KEYS_PER_RANK 2000
#define SLOTS_PER_RANK (4L * KEYS_PER_RANK)
#define EMPTY 0

struct slot {
    int64_t key, count;
};

struct place {
    int rank;
    MPI_Aint offset;
};

static MPI_Win table;
static int size;

static struct place place_of(int64_t key, int probe)
{
    uint64_t slot = ((uint64_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 24) + probe;
    slot %= (uint64_t)size * SLOTS_PER_RANK;
    return (struct place){(int)(slot / SLOTS_PER_RANK),
                          (MPI_Aint)(slot % SLOTS_PER_RANK * sizeof(struct slot))};
}

static void insert(int64_t key)
{
    static const int64_t empty = EMPTY, one = 1;
    for (int probe = 0;; probe++) {
        struct place place = place_of(key, probe);
        int64_t found;
        MPI_Compare_and_swap(&key, &empty, &found, MPI_INT64_T, place.rank, place.offset, table);
        MPI_Win_flush(place.rank, table);
        if (found == EMPTY || found == key) {
            MPI_Aint count = place.offset + (MPI_Aint)offsetof(struct slot, count);
            MPI_Accumulate(&one, 1, MPI_INT64_T, place.rank, count, 1, MPI_INT64_T, MPI_SUM, table);
            return;
        }
    }
}

static int64_t count_of(int64_t key)
{
    for (int probe = 0;; probe++) {
        struct place place = place_of(key, probe);
        struct slot slot;
        MPI_Get(&slot, 2, MPI_INT64_T, place.rank, place.offset, 2, MPI_INT64_T, table);
        MPI_Win_flush(place.rank, table);
        if (slot.key == EMPTY || slot.key == key)
            return slot.count;
    }
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    struct slot *slots;
    MPI_Win_allocate(SLOTS_PER_RANK * sizeof *slots, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &slots, &table);
    MPI_Win_set_name(table, "table");
    MPI_Win_lock_all(0, table);
    memset(slots, 0, SLOTS_PER_RANK * sizeof *slots);
    MPI_Win_sync(table);
    MPI_Barrier(MPI_COMM_WORLD);

    /* Every tenth key is common to all ranks; the others belong to one. */
    for (int64_t i = 1; i <= KEYS_PER_RANK; i++)
        insert(i % 10 ? i * size + rank : -i);
    MPI_Win_flush_all(table);
    MPI_Barrier(MPI_COMM_WORLD);

    int wrong = 0, neighbour = (rank + 1) % size;
    for (int64_t i = 1; i <= KEYS_PER_RANK; i++)
        wrong +=
            i % 10 ? count_of(i * size + neighbour) != 1 : count_of(-i) != size || count_of(i * size) != 0;
    MPI_Win_unlock_all(table);

    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("hash table: %d ranks made %d insertions, and %d lookups were wrong\n", size,
               size * KEYS_PER_RANK, wrong);
    MPI_Win_free(&table);
    MPI_Finalize();
    return wrong != 0;
}
