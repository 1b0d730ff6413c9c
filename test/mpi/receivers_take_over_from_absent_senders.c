// RUN: ranks=2
// RUN: ranks=2 args=refused
/* A long nonblocking send is received while its sender stays outside MPI, at whatever point the sender left.
 * With `refused`, cross-memory attach stops working once fragments have been asked for, and messages must
 * then arrive once the sender returns. */
#include "../rma/no_attach.h"
#include "check.h"

#include <stdatomic.h>
#include <sys/uio.h>
#include <unistd.h>

#define ROUNDS 120
#define MESSAGES 3
#define MOST (700 * 1024)
#define UNTOUCHED (-1)

static struct board {
    _Atomic int sent, received, tested; /* the latest round */
    int pid;
    void *address;
} * board;
static int data[MESSAGES][MOST + 1];

static void await(_Atomic int *latest, int round)
{
    while (atomic_load(latest) < round)
        usleep(10);
}

static int count_in(int round)
{
    static const int counts[] = {20001, 65537, MOST};
    return counts[round % 10 == 0 ? 2 : round % 2];
}

static void send_round(int round, bool stays_away)
{
    MPI_Request requests[MESSAGES];
    for (int m = 0; m < MESSAGES; m++) {
        for (int i = 0; i < count_in(round); i++)
            data[m][i] = i + m + round;
        MPI_Isend(data[m], count_in(round), MPI_INT, 1, m, MPI_COMM_WORLD, &requests[m]);
    }
    board->sent = round;
    /* The receiver has asked for fragments by now. Each test sends a few, or fills the ring. */
    await(&board->tested, round);
    for (int tests = round / 2 % 4 * (round % 7); tests > 0; tests--)
        MPI_Iprobe(1, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    board->sent = round + ROUNDS;
    if (stays_away)
        await(&board->received, round);
    else
        usleep(round == 1 ? 20000 : 100);
    for (int m = 0; m < MESSAGES; m++) {
        MPI_Wait(&requests[m], MPI_STATUS_IGNORE);
        memset(data[m], 0, count_in(round) * sizeof(int));
    }
}

static void receive_round(int round, bool is_refused)
{
    MPI_Request requests[MESSAGES];
    int room = round % 11 ? count_in(round) : count_in(round) - 77;
    for (int m = 0; m < MESSAGES; m++) {
        memset(data[m], UNTOUCHED, (room + 1) * sizeof(int));
        MPI_Irecv(data[m], room, MPI_INT, 0, m, MPI_COMM_WORLD, &requests[m]);
    }
    await(&board->sent, round);
    MPI_Iprobe(0, MESSAGES, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    if (is_refused && round == 1)
        refuse_cross_memory_attach();
    board->tested = round;
    /* In the other rounds both ends race. */
    if (round % 3)
        await(&board->sent, round + ROUNDS);
    for (int m = 0; m < MESSAGES; m++) {
        CHECK_CLASS(MPI_Wait(&requests[m], MPI_STATUS_IGNORE), round % 11 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
        for (int i = 0; i <= room; i++)
            CHECK_EQ(data[m][i], i < room ? i + m + round : UNTOUCHED);
    }
    board->received = round;
}

static bool can_attach(void)
{
    int word;
    if (rank == 0)
        *board = (struct board){.pid = getpid(), .address = data};
    MPI_Barrier(MPI_COMM_WORLD);
    return process_vm_readv(board->pid, &(struct iovec){&word, sizeof word}, 1,
                            &(struct iovec){board->address, sizeof word}, 1, 0) > 0;
}

int main(int argc, char **argv)
{
    (void)argv;
    test_init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Win win;
    MPI_Win_allocate_shared(rank ? 0 : sizeof *board, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &board, &win);
    MPI_Win_shared_query(win, 0, &(MPI_Aint){0}, &(int){0}, &board);
    if (!can_attach())
        test_skip("the kernel refuses cross-memory attach");
    for (int round = 1; round <= ROUNDS; round++) {
        if (rank == 0)
            board->sent = 0;
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0)
            send_round(round, argc == 1);
        else
            receive_round(round, argc > 1);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_free(&win);
    return test_finish();
}
