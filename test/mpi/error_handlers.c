// RUN: ranks=1
/* Errors reach the handler of their own object, and programs can add classes, codes and strings. */
#include "check.h"

static int last_code;
static void *last_object;

static void on_comm_error(MPI_Comm *comm, int *code, ...)
{
    last_object = *comm;
    last_code = *code;
}

static void on_win_error(MPI_Win *win, int *code, ...)
{
    last_object = *win;
    last_code = *code;
}

static void check_routing(void)
{
    MPI_Errhandler for_comm, for_win;
    MPI_Comm comm;
    MPI_Win win;
    MPI_Comm_create_errhandler(on_comm_error, &for_comm);
    MPI_Win_create_errhandler(on_win_error, &for_win);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, for_comm);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
    MPI_Win_set_errhandler(win, for_win);
    CHECK_CLASS(MPI_Win_set_errhandler(win, for_comm), MPI_ERR_ARG);
    MPI_Errhandler_free(&for_comm);
    MPI_Errhandler_free(&for_win);
    CHECK(for_win == MPI_ERRHANDLER_NULL);

    MPI_Comm_size(comm, NULL);
    CHECK(last_object == comm && last_code == MPI_ERR_ARG);
    MPI_Win_unlock(0, win);
    CHECK(last_object == win && last_code == MPI_ERR_RMA_SYNC);
    MPI_Win_unlock(0, MPI_WIN_NULL);
    CHECK(last_object == MPI_COMM_WORLD && last_code == MPI_ERR_WIN);
    CHECK_EQ(MPI_Win_call_errhandler(win, MPI_ERR_OTHER), MPI_SUCCESS);
    CHECK(last_object == win && last_code == MPI_ERR_OTHER);
    MPI_Win_free(&win);
    MPI_Comm_free(&comm);
}

/* The last request takes the communicator with it, before the first one's error is raised. */
static void errors_outlive_a_freed_communicator(void)
{
    MPI_Errhandler handler;
    MPI_Comm comm;
    MPI_Request requests[2];
    int values[2];
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_create_errhandler(on_comm_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    for (int i = 0; i < 2; i++) {
        MPI_Irecv(&values[i], 1, MPI_INT, 0, i, comm, &requests[i]);
        MPI_Send((int[]){1, 2}, 2 - i, MPI_INT, 0, i, comm);
    }
    MPI_Comm_free(&comm);
    MPI_Waitall(2, requests, (MPI_Status[2]){{0}});
    CHECK(last_object == MPI_COMM_NULL && last_code == MPI_ERR_IN_STATUS);
}

static void check_added_codes(void)
{
    char text[MPI_MAX_ERROR_STRING];
    int added_class, code, length, found, *last_used;
    MPI_Add_error_class(&added_class);
    MPI_Add_error_code(added_class, &code);
    MPI_Add_error_string(code, "out of cheese");
    CHECK_CLASS(code, added_class);
    MPI_Error_string(code, text, &length);
    CHECK_STR(text, "out of cheese");
    CHECK_EQ(length, 13);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last_used, &found);
    CHECK(added_class > MPI_ERR_LASTCODE && *last_used >= added_class);

    CHECK_CLASS(MPI_Add_error_string(MPI_ERR_WIN, "mine"), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_class(added_class), MPI_ERR_ARG);
    CHECK_EQ(MPI_Remove_error_string(code), MPI_SUCCESS);
    CHECK_EQ(MPI_Remove_error_code(code), MPI_SUCCESS);
    CHECK_EQ(MPI_Remove_error_class(added_class), MPI_SUCCESS);
    CHECK_CLASS(MPI_Error_string(code, text, &length), MPI_ERR_ARG);
    MPI_Error_string(MPI_ERR_RMA_RANGE, text, &length);
    CHECK(strstr(text, "MPI_ERR_RMA_RANGE"));
}

int main(void)
{
    test_init();
    check_routing();
    errors_outlive_a_freed_communicator();
    check_added_codes();
    return test_finish();
}
