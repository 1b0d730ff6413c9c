/* Puts to the next rank and gets the bytes back. Each rank then says what carried them, and what MPI_Init has
 * done to its process. */
#include "rma/windows.h"

#include <dlfcn.h>
#include <signal.h>

enum { BYTES = 3 << 20 };

int main(void)
{
    static char sent[BYTES], fetched[BYTES];
    test_init();
    struct window w = window_on(HEAP, BYTES);
    for (int i = 0; i < BYTES; i++)
        sent[i] = (char)(i % 251 + rank);
    MPI_Win_lock_all(0, w.win);
    MPI_Put(sent, BYTES, MPI_BYTE, next_rank(), 0, BYTES, MPI_BYTE, w.win);
    MPI_Win_flush_all(w.win);
    MPI_Get(fetched, BYTES, MPI_BYTE, next_rank(), 0, BYTES, MPI_BYTE, w.win);
    MPI_Win_unlock_all(w.win);
    CHECK(memcmp(sent, fetched, BYTES) == 0);

    MPI_Info info;
    char transports[64] = "";
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    MPI_Info_get(info, "oriel_transports", sizeof transports - 1, transports, &(int){0});
    MPI_Info_free(&info);
    struct sigaction on_term;
    sigaction(SIGTERM, NULL, &on_term);
    printf("rank=%d component=%s ", rank, hint_of(w.win, "oriel_component"));
    printf("rdma=%d transports=%s loaded=%d handler=%d uuid=%s fork_safe=%s\n",
           carried(w.win, "ofi_rma") == 2L * BYTES, transports,
           dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD) != NULL, on_term.sa_handler != SIG_DFL,
           getenv("FI_OPX_UUID") ?: "none", getenv("CXI_FORK_SAFE") ?: "none");
    window_free(&w);
    return test_finish();
}
