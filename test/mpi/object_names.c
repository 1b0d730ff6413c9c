// RUN: ranks=1
/* Communicators, datatypes and windows keep a name's leading blanks, drop its trailing ones, and cut it
 * short. */
#include "check.h"

static void check_name(MPI_Win win, const char *given, const char *expected)
{
    char names[3][MPI_MAX_OBJECT_NAME];
    int lengths[3];
    MPI_Comm_set_name(MPI_COMM_SELF, given);
    MPI_Comm_get_name(MPI_COMM_SELF, names[0], &lengths[0]);
    MPI_Type_set_name(MPI_INT, given);
    MPI_Type_get_name(MPI_INT, names[1], &lengths[1]);
    MPI_Win_set_name(win, given);
    MPI_Win_get_name(win, names[2], &lengths[2]);
    for (int i = 0; i < 3; i++) {
        CHECK_STR(names[i], expected);
        CHECK_EQ(lengths[i], strlen(expected));
    }
}

int main(void)
{
    char long_name[2 * MPI_MAX_OBJECT_NAME] = "";
    MPI_Win win;
    test_init();
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &win);
    check_name(win, " halo  ", " halo");
    memset(long_name, 'n', sizeof long_name - 1);
    check_name(win, long_name, long_name + MPI_MAX_OBJECT_NAME);
    MPI_Win_free(&win);
    MPI_Win_get_name(win, long_name, &(int){0});
    CHECK_STR(long_name, "MPI_WIN_NULL");
    return test_finish();
}
