// RUN: ranks=2
/* What the library hands back, to the program or to its callbacks, is in the caller's binary interface. */
#include "check.h"

static void statuses(void)
{
    MPI_Status status = {.MPI_ERROR = 1234}, several[40];
    MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && status.MPI_ERROR == 1234);
    int flag, value;
    status.MPI_TAG = 77;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &flag, &status);
    CHECK(!flag && status.MPI_TAG == 77);
    MPI_Status_set_error(&status, MPI_ERR_WIN);
    MPI_Status_set_elements_c(&status, MPI_BYTE, 5LL << 32);
    MPI_Status_get_source(&status, &value);
    MPI_Count count;
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    CHECK(value == MPI_PROC_NULL && status.MPI_ERROR == MPI_ERR_WIN && count == 5LL << 32);

    MPI_Request requests[40];
    for (int i = 0; i < 40; i++)
        requests[i] = MPI_REQUEST_NULL;
    MPI_Irecv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_SELF, &requests[35]);
    MPI_Send((int[]){1, 2}, 2, MPI_INT, 0, 9, MPI_COMM_SELF);
    CHECK_EQ(MPI_Waitall(40, requests, several), MPI_ERR_IN_STATUS);
    CHECK(several[35].MPI_ERROR == MPI_ERR_TRUNCATE && several[35].MPI_TAG == 9);
    CHECK(several[0].MPI_SOURCE == MPI_ANY_SOURCE && several[0].MPI_TAG == MPI_ANY_TAG);
    CHECK(several[39].MPI_ERROR == MPI_SUCCESS && requests[35] == MPI_REQUEST_NULL);
}

static int copy_on_world(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep)
{
    (void)key, (void)state, (void)in, (void)out;
    *keep = false;
    return comm == MPI_COMM_WORLD ? MPI_ERR_RMA_RANGE : MPI_ERR_OTHER;
}

static void forgive(MPI_Comm *comm, int *code, ...)
{
    if (*comm == MPI_COMM_WORLD && *code == MPI_ERR_RMA_RANGE)
        *code = MPI_ERR_PENDING;
}

static void add_doubles(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_DOUBLE && *count == 1);
    *(double *)inout += *(double *)in;
}

static void callbacks(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(forgive, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    int key;
    MPI_Comm copy;
    MPI_Comm_create_keyval(copy_on_world, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    CHECK_EQ(MPI_Comm_dup(MPI_COMM_WORLD, &copy), MPI_ERR_PENDING);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key);
    MPI_Comm_free_keyval(&key);
    CHECK(key == MPI_KEYVAL_INVALID && copy == MPI_COMM_NULL);
    MPI_Op op;
    double sum = 1;
    MPI_Op_create(add_doubles, true, &op);
    MPI_Reduce_local(&(double){2}, &sum, 1, MPI_DOUBLE, op);
    MPI_Op_free(&op);
    CHECK(sum == 3 && op == MPI_OP_NULL);
}

static void attributes(void)
{
    int *value, flag, added;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_HOST, &value, &flag);
    CHECK(flag && *value == MPI_PROC_NULL);
    MPI_Add_error_class(&added);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &value, &flag);
    CHECK(added == MPI_ERR_LASTCODE + 1 && *value == added);
    for (int code = 0; code <= added; code++)
        CHECK_CLASS(code, code);
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &value, &flag);
    CHECK_EQ(*value, MPI_WIN_FLAVOR_DYNAMIC);
    MPI_Win_get_attr(win, MPI_WIN_MODEL, &value, &flag);
    CHECK_EQ(*value, MPI_WIN_UNIFIED);
    MPI_Win_free(&win);
}

static void datatype_contents(void)
{
    int given[] = {2,
                   1,
                   2,
                   8,
                   8,
                   MPI_DISTRIBUTE_CYCLIC,
                   MPI_DISTRIBUTE_NONE,
                   3,
                   MPI_DISTRIBUTE_DFLT_DARG,
                   2,
                   1,
                   MPI_ORDER_FORTRAN},
        back[12];
    MPI_Datatype type, element;
    MPI_Type_create_darray(2, 1, 2, given + 3, given + 5, given + 7, given + 9, given[11], MPI_FLOAT, &type);
    MPI_Type_get_contents(type, 12, 0, 1, back, NULL, &element);
    CHECK(memcmp(given, back, sizeof given) == 0 && element == MPI_FLOAT);
    MPI_Type_free(&type);
}

static void longest_strings(void)
{
    char given[1024] = "", back[1024];
    int length, code;
    memset(given, 'x', MPI_MAX_OBJECT_NAME + 5);
    MPI_Comm_set_name(MPI_COMM_SELF, given);
    MPI_Comm_get_name(MPI_COMM_SELF, back, &length);
    CHECK_EQ(length, MPI_MAX_OBJECT_NAME - 1);
    memset(given, 'x', MPI_MAX_ERROR_STRING - 1);
    MPI_Add_error_code(MPI_ERR_WIN, &code);
    MPI_Add_error_string(code, given);
    MPI_Error_string(code, back, &length);
    CHECK_STR(back, given);
    CHECK_CLASS(code, MPI_ERR_WIN);
}

int main(void)
{
    test_init();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    statuses();
    callbacks();
    attributes();
    datatype_contents();
    longest_strings();
    void *buffer;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Buffer_detach(&buffer, &(int){0});
    CHECK(buffer == MPI_BUFFER_AUTOMATIC);
    return test_finish();
}
