// RUN: ranks=1
/* Info objects keep their keys in order, work before MPI_Init, and refuse what does not fit. */
#include "check.h"

static void check_contents(MPI_Info info)
{
    char text[MPI_MAX_INFO_VAL];
    int count, flag, length = 3;
    MPI_Info_get_nkeys(info, &count);
    CHECK_EQ(count, 2);
    MPI_Info_get_nthkey(info, 1, text);
    CHECK_STR(text, "third");
    MPI_Info_get_string(info, "first", &length, text, &flag);
    CHECK(flag && length == 9);
    CHECK_STR(text, "re");
    MPI_Info_get(info, "first", 4, text, &flag);
    CHECK_STR(text, "repl");
    MPI_Info_get_valuelen(info, "third", &length, &flag);
    CHECK(flag && length == 1);
    MPI_Info_get_string(info, "second", &length, text, &flag);
    CHECK(!flag && length == 1);
}

static void check_errors(MPI_Info info)
{
    char text[MPI_MAX_INFO_VAL + 1] = "";
    int count;
    CHECK_CLASS(MPI_Info_set(info, "", "x"), MPI_ERR_INFO_KEY);
    CHECK_CLASS(MPI_Info_set(info, memset(text, 'k', MPI_MAX_INFO_KEY), "x"), MPI_ERR_INFO_KEY);
    CHECK_CLASS(MPI_Info_set(info, "key", memset(text, 'v', MPI_MAX_INFO_VAL)), MPI_ERR_INFO_VALUE);
    CHECK_CLASS(MPI_Info_set(MPI_INFO_NULL, "key", "x"), MPI_ERR_INFO);
    CHECK_CLASS(MPI_Info_delete(info, "absent"), MPI_ERR_INFO_NOKEY);
    CHECK_CLASS(MPI_Info_get_nthkey(info, 2, text), MPI_ERR_ARG);
    MPI_Info stale = info;
    MPI_Info_free(&info);
    CHECK(info == MPI_INFO_NULL);
    CHECK_CLASS(MPI_Info_get_nkeys(stale, &count), MPI_ERR_INFO);
}

int main(void)
{
    MPI_Info info, copy;
    MPI_Info_create(&info);
    MPI_Info_set(info, "first", "1");
    MPI_Info_set(info, "second", "2");
    MPI_Info_set(info, "third", "3");
    MPI_Info_set(info, "first", "replaced");
    MPI_Info_delete(info, "second");
    check_contents(info);

    test_init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Info_dup(info, &copy);
    CHECK(MPI_Info_f2c(MPI_Info_c2f(copy)) == copy);
    check_errors(info);
    check_contents(copy);

    char text[MPI_MAX_INFO_VAL];
    int flag;
    MPI_Info_get(MPI_INFO_ENV, "command", sizeof text - 1, text, &flag);
    CHECK(flag && strstr(text, "info_objects"));
    MPI_Info_get(MPI_INFO_ENV, "maxprocs", sizeof text - 1, text, &flag);
    CHECK_STR(text, "1");

    MPI_Get_hw_resource_info(&info);
    MPI_Info_get(info, "hwloc://Core", sizeof text - 1, text, &flag);
    CHECK(flag && (strcmp(text, "true") == 0 || strcmp(text, "false") == 0));
    MPI_Info_free(&info);
    MPI_Finalize();
    MPI_Info_free(&copy);
    return 0;
}
