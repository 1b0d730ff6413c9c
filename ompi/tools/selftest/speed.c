/* The routes between two ranks, and how fast they are. The routes are what the library has counted, and the
 * data is checked here too. */
#include "ompi/tools/selftest/selftest.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONG_WORDS (MIB / (int)sizeof(uint64_t))
/* The best of several short rounds leaves out whatever else the node was doing. */
#define ROUNDS 5
#define SHORT_REPEATS 400
#define LONG_REPEATS 8

enum operation { PUT, GET, FETCH_AND_ADD, MESSAGE };

static const struct row {
    const char *name;
    enum operation operation;
    int words;
} rows[] = {{"put", PUT, 1},
            {"get", GET, 1},
            {"fetch-and-add", FETCH_AND_ADD, 1},
            {"put", PUT, LONG_WORDS},
            {"get", GET, LONG_WORDS}},
  message_rows[] = {{"message", MESSAGE, 1}, {"message", MESSAGE, LONG_WORDS}};

/* A window counts its bytes under "oriel_bytes_" and the key. A communicator lists its transports by them. */
static const struct route {
    const char *key, *name;
} routes[] = {{"shm", "shared memory"},
              {"cross_memory", "cross-memory attach"},
              {"tcp", "TCP"},
              {"ucx", "UCX messages"},
              {"ucx_rma", "UCX RDMA"},
              {"ucx_atomics", "UCX atomics"},
              {"ofi", "libfabric messages"},
              {"ofi_rma", "libfabric RDMA"}};

struct pair {
    MPI_Comm comm; /* rank 0 is the origin */
    int peer;      /* in MPI_COMM_WORLD */
    uint64_t *words;
    bool used_tcp;
};

static void count_bytes(MPI_Win win, long long bytes[], int sign)
{
    MPI_Info info;
    MPI_Win_get_info(win, &info);
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        char key[64], value[32] = "0";
        snprintf(key, sizeof key, "oriel_bytes_%s", routes[i].key);
        MPI_Info_get(info, key, sizeof value - 1, value, &(int){0});
        bytes[i] += sign * strtoll(value, NULL, 10);
    }
    MPI_Info_free(&info);
}

static void operate(const struct pair *pair, const struct row *row, MPI_Win win)
{
    if (row->operation == MESSAGE) {
        if (rank == 0)
            MPI_Send(pair->words, row->words, MPI_UINT64_T, 1, 0, pair->comm);
        MPI_Recv(pair->words, row->words, MPI_UINT64_T, rank == 0, 0, pair->comm, MPI_STATUS_IGNORE);
        if (rank != 0)
            MPI_Send(pair->words, row->words, MPI_UINT64_T, 0, 0, pair->comm);
        return;
    }
    if (row->operation == PUT)
        MPI_Put(pair->words, row->words, MPI_UINT64_T, 1, 0, row->words, MPI_UINT64_T, win);
    else if (row->operation == GET)
        MPI_Get(pair->words, row->words, MPI_UINT64_T, 1, 0, row->words, MPI_UINT64_T, win);
    else
        MPI_Fetch_and_op(&(uint64_t){1}, pair->words, MPI_UINT64_T, 1, LONG_WORDS, MPI_SUM, win);
    MPI_Win_flush(1, win);
}

static double seconds_for_one(const struct pair *pair, const struct row *row, MPI_Win win)
{
    int repeats = row->words == 1 ? SHORT_REPEATS : LONG_REPEATS;
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double began = MPI_Wtime();
        for (int i = 0; i < repeats; i++)
            operate(pair, row, win);
        double taken = (MPI_Wtime() - began) / repeats;
        best = round == 0 || taken < best ? taken : best;
    }
    return row->operation == MESSAGE ? best / 2 : best;
}

static void print_row(struct pair *pair, const struct row *row, const char *memory, double seconds,
                      const struct route *route)
{
    printf("  %-14s %-6s %-17s", row->name, row->words == 1 ? "8 B" : "1 MiB", memory);
    if (row->words == 1)
        printf(" %9.3f us  ", seconds * 1e6);
    else
        printf(" %9.2f GB/s", MIB / seconds / 1e9);
    printf("  %s\n", route ? route->name : "loads and stores");
    pair->used_tcp |= route && strcmp(route->key, "tcp") == 0;
}

/* Each get fetches what the put before it has left. */
static void time_one_sided(struct pair *pair, const struct row *row, struct window window)
{
    long long bytes[COUNT_OF(routes)] = {0};
    fill(pair->words, row->words, row->words + (row->operation != PUT));
    count_bytes(window.handle, bytes, -1);
    double seconds = seconds_for_one(pair, row, window.handle);
    count_bytes(window.handle, bytes, 1);
    size_t busiest = 0;
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        busiest = bytes[i] > bytes[busiest] ? i : busiest;
    print_row(pair, row, memory_names[window.memory], seconds, bytes[busiest] ? &routes[busiest] : NULL);
    if (row->operation == GET)
        expect(pair->words, row->words, row->words, "a timed put or get on", pair->peer);
    if (row->operation == FETCH_AND_ADD && pair->words[0] != ROUNDS * SHORT_REPEATS - 1)
        complain("the last of %d timed additions on rank %d found %llu", ROUNDS * SHORT_REPEATS, pair->peer,
                 (unsigned long long)pair->words[0]);
}

static void time_window(struct pair *pair, enum memory memory)
{
    struct window window = make_window(pair->comm, memory, LONG_WORDS + 1);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window.handle);
        for (size_t i = 0; i < COUNT_OF(rows); i++)
            time_one_sided(pair, &rows[i], window);
        MPI_Win_unlock(1, window.handle);
    }
    MPI_Barrier(pair->comm);
    free_window(&window);
}

static void time_messages(struct pair *pair, const struct row *row)
{
    fill(pair->words, row->words, rank);
    double seconds = seconds_for_one(pair, row, MPI_WIN_NULL);
    expect(pair->words, row->words, 0, "a timed message from", rank ? 0 : pair->peer);
    if (rank != 0)
        return;
    MPI_Info info;
    char transport[64] = "";
    MPI_Comm_get_info(pair->comm, &info);
    MPI_Info_get(info, "oriel_transports", sizeof transport - 1, transport, &(int){0});
    MPI_Info_free(&info);
    struct route route = {transport, transport};
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        route = strcmp(routes[i].key, transport) == 0 ? routes[i] : route;
    print_row(pair, row, "", seconds, &route);
}

bool print_speed(int peer, const char *where)
{
    struct pair pair = {.peer = peer};
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 || rank == peer ? 0 : MPI_UNDEFINED, 0, &pair.comm);
    if (rank == 0)
        printf("\nFrom rank 0 to rank %d, %s\n", peer, where);
    if (pair.comm != MPI_COMM_NULL) {
        pair.words = allocate(MIB);
        for (enum memory memory = ALLOCATED; memory <= FROM_MALLOC; memory++)
            time_window(&pair, memory);
        for (size_t i = 0; i < COUNT_OF(message_rows); i++)
            time_messages(&pair, &message_rows[i]);
        free(pair.words);
        MPI_Comm_free(&pair.comm);
    }
    agree("the data that was timed");
    return pair.used_tcp;
}
