/* Whether the ranks can share a file in a folder: each writes rows, and reads back those of another. */
#include "ompi/tools/selftest/selftest.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Rows that end in the middle of a page show a client that writes back more than its own bytes. */
#define ROW_WORDS 1001
#define ROWS 128
#define WORDS (ROW_WORDS * ROWS)

/* A collective file call fails on every rank, so all take the same way. */
static bool worked(int error)
{
    char text[MPI_MAX_ERROR_STRING];
    if (error != MPI_SUCCESS) {
        MPI_Error_string(error, text, &(int){0});
        complain("%s", text);
    }
    return error == MPI_SUCCESS;
}

static bool view_rows_of(MPI_File file, int owner)
{
    MPI_Datatype rows;
    MPI_Aint row_bytes = ROW_WORDS * sizeof(uint64_t);
    MPI_Type_create_hvector(ROWS, ROW_WORDS, size * row_bytes, MPI_UINT64_T, &rows);
    MPI_Type_commit(&rows);
    int error = MPI_File_set_view(file, owner * row_bytes, MPI_UINT64_T, rows, "native", MPI_INFO_NULL);
    MPI_Type_free(&rows);
    return worked(error);
}

static void write_and_read(MPI_File file, uint64_t *words, bool collectively)
{
    int other = size - 1 - rank;
    fill(words, WORDS, 2 * rank + collectively);
    if (!view_rows_of(file, rank))
        return;
    worked((collectively ? MPI_File_write_all : MPI_File_write)(file, words, WORDS, MPI_UINT64_T,
                                                                MPI_STATUS_IGNORE));
    worked(MPI_File_sync(file));
    MPI_Barrier(MPI_COMM_WORLD);
    worked(MPI_File_sync(file));
    if (view_rows_of(file, other) &&
        worked(MPI_File_read_all(file, words, WORDS, MPI_UINT64_T, MPI_STATUS_IGNORE)))
        expect(words, WORDS, 2 * other + collectively, "what was written by", other);
}

static void print_hints(MPI_File file)
{
    static const char *const keys[] = {"cb_nodes", "cb_buffer_size", "striping_factor", "striping_unit"};
    MPI_Info info;
    MPI_File_get_info(file, &info);
    printf("         ");
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        char value[32];
        int is_set;
        MPI_Info_get(info, keys[i], sizeof value - 1, value, &is_set);
        if (is_set)
            printf(" %s=%s", keys[i], value);
    }
    putchar('\n');
    MPI_Info_free(&info);
}

void check_file(const char *folder)
{
    static const char check[] = "a shared file";
    long stamp[] = {getpid(), (long)(MPI_Wtime() * 1e6)};
    MPI_Bcast(stamp, COUNT_OF(stamp), MPI_LONG, 0, MPI_COMM_WORLD);
    size_t room = snprintf(NULL, 0, "%s", folder) + 64;
    char *name = allocate(room);
    snprintf(name, room, "%s/oriel-selftest-%ld-%ld", folder, stamp[0], stamp[1]);
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    bool is_open = worked(MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file));
    free(name);
    if (!is_open) {
        report(check);
        return;
    }
    uint64_t *words = allocate(WORDS * sizeof *words);
    write_and_read(file, words, true);
    write_and_read(file, words, false);
    free(words);
    report(check);
    if (rank == 0)
        print_hints(file);
    worked(MPI_File_close(&file));
    agree(check);
}
