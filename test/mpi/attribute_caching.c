// RUN: ranks=1,2
/* Attributes are copied and deleted through their callbacks, newest first, on all three kinds of object. */
#include "check.h"

static char deleted[16];
static int deletion_result = MPI_SUCCESS;

static int note_deletion(MPI_Comm comm, int key, void *value, void *extra_state)
{
    (void)comm, (void)key;
    CHECK(extra_state == deleted);
    if (deletion_result == MPI_SUCCESS)
        strncat(deleted, value, 1);
    return deletion_result;
}

static const char *attribute(MPI_Comm comm, int key)
{
    char *value;
    int found;
    MPI_Comm_get_attr(comm, key, &value, &found);
    return found ? value : "none";
}

static void check_communicators(void)
{
    int kept, dropped;
    MPI_Comm first, second;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, &kept, deleted);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &dropped, deleted);
    MPI_Comm_dup(MPI_COMM_WORLD, &first);
    MPI_Comm_set_attr(first, kept, "a");
    MPI_Comm_set_attr(first, kept, "b");
    MPI_Comm_set_attr(first, dropped, "c");
    MPI_Comm_dup(first, &second);
    CHECK_STR(attribute(second, kept), "b");
    CHECK_STR(attribute(second, dropped), "none");

    deletion_result = MPI_ERR_OTHER;
    CHECK_CLASS(MPI_Comm_delete_attr(second, kept), MPI_ERR_OTHER);
    CHECK_STR(attribute(second, kept), "b");
    deletion_result = MPI_SUCCESS;

    MPI_Comm_set_attr(MPI_COMM_SELF, kept, "y");
    MPI_Comm_set_attr(MPI_COMM_SELF, dropped, "x");
    MPI_Comm_free_keyval(&kept);
    CHECK_EQ(kept, MPI_KEYVAL_INVALID);
    MPI_Comm_free(&first);
    MPI_Comm_free(&second);
    CHECK_STR(deleted, "acbb");
}

static void check_types_and_windows(void)
{
    int type_key, win_key, found;
    void *value, *base;
    MPI_Datatype type, copy;
    MPI_Win win;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &type_key, NULL);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_attr(type, type_key, &type_key);
    MPI_Type_dup(type, &copy);
    MPI_Type_get_attr(copy, type_key, &value, &found);
    CHECK(found && value == &type_key);

    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, &win_key, NULL);
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_set_attr(win, win_key, &win_key);
    MPI_Win_get_attr(win, win_key, &value, &found);
    CHECK(found && value == &win_key);
    CHECK_CLASS(MPI_Win_set_attr(win, type_key, NULL), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Win_delete_attr(win, MPI_WIN_BASE), MPI_ERR_KEYVAL);
    MPI_Win_free(&win);
    MPI_Type_free(&type);
    MPI_Type_free(&copy);
}

static int keys[3];

/* Replaces its own attribute in the original, and drops one whose turn has not come. */
static int meddle(MPI_Comm comm, int key, void *extra_state, void *in, void *out, int *keep)
{
    (void)extra_state;
    MPI_Comm_delete_attr(comm, key);
    MPI_Comm_delete_attr(comm, keys[1]);
    MPI_Comm_set_attr(comm, key, (char *)in + 1);
    *(void **)out = in;
    *keep = 1;
    return MPI_SUCCESS;
}

static void copying_may_change_the_original(void)
{
    MPI_Comm original, copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &original);
    for (int i = 0; i < 3; i++) {
        MPI_Comm_create_keyval(i == 2 ? meddle : MPI_COMM_DUP_FN, NULL, &keys[i], NULL);
        MPI_Comm_set_attr(original, keys[i], "0123");
    }
    MPI_Comm_dup(original, &copy);
    CHECK_STR(attribute(original, keys[2]), "123");
    CHECK_STR(attribute(copy, keys[2]), "0123");
    CHECK_STR(attribute(copy, keys[1]), "none");
    CHECK_STR(attribute(copy, keys[0]), "0123");
    MPI_Comm_free(&original), MPI_Comm_free(&copy);
}

int main(void)
{
    int *bound, found;
    test_init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found);
    CHECK(found && *bound >= 32767);
    CHECK_CLASS(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_KEYVAL_INVALID, &bound, &found), MPI_ERR_KEYVAL);
    check_communicators();
    check_types_and_windows();
    copying_may_change_the_original();
    MPI_Finalize();
    CHECK_STR(deleted, "acbbxy");
    return 0;
}
