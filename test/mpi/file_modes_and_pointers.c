// RUN: ranks=1,2,4
// RUN: ranks=3 configs=pt2pt-tcp,two-hosts,ucx-sm
/* Open modes, sizes, both kinds of pointer, atomic mode, hints, and offsets and buffers that are large. */
#include "check.h"

#include <stdint.h>
#include <sys/resource.h>
#include <unistd.h>

#define SCRATCH (MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)

static const char path[] = "modes.dat";

static MPI_File open_file(int amode)
{
    MPI_File file;
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, path, amode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static MPI_Offset ask(int (*query)(MPI_File, MPI_Offset *), MPI_File file)
{
    MPI_Offset answer = -1;
    MPI_Barrier(MPI_COMM_WORLD);
    query(file, &answer);
    MPI_Barrier(MPI_COMM_WORLD);
    return answer;
}

static void check_refused_open(int amode, int error_class)
{
    MPI_File file;
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, path, amode, MPI_INFO_NULL, &file), error_class);
    CHECK(file == MPI_FILE_NULL);
}

static void modes_are_kept(void)
{
    check_refused_open(MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE);
    check_refused_open(MPI_MODE_RDONLY | MPI_MODE_CREATE, MPI_ERR_AMODE);
    check_refused_open(MPI_MODE_RDWR | MPI_MODE_WRONLY, MPI_ERR_AMODE);
    if (size > 1)
        check_refused_open(MPI_MODE_CREATE | (rank ? MPI_MODE_RDWR : MPI_MODE_WRONLY), MPI_ERR_NOT_SAME);
    int amode, value = 0, exclusive = MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL;
    MPI_File file = open_file(exclusive);
    MPI_File_get_amode(file, &amode);
    CHECK_EQ(amode, exclusive);
    MPI_File_preallocate(file, 500);
    MPI_File_preallocate(file, 20);
    CHECK_EQ(ask(MPI_File_get_size, file), 500);
    MPI_File_set_size(file, 100);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_File_read(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
    MPI_File_close(&file);
    check_refused_open(exclusive, MPI_ERR_FILE_EXISTS);

    file = open_file(MPI_MODE_RDONLY | MPI_MODE_APPEND | MPI_MODE_UNIQUE_OPEN | MPI_MODE_DELETE_ON_CLOSE);
    CHECK_EQ(ask(MPI_File_get_position, file), 100);
    CHECK_EQ(ask(MPI_File_get_position_shared, file), 100);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_File_write_all(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
    CHECK_CLASS(MPI_File_seek(file, -101, MPI_SEEK_CUR), MPI_ERR_ARG);
    CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file);
    MPI_File_close(&file);
    CHECK(access(path, F_OK) != 0);
    CHECK_CLASS(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void sequential_files_go_on_from_the_shared_pointer(void)
{
    MPI_File file =
        open_file(MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_write_ordered(file, "abc", 3, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_FLOAT, "internal", MPI_INFO_NULL);
    MPI_Offset displacement;
    MPI_Datatype etype, filetype;
    char datarep[MPI_MAX_DATAREP_STRING];
    MPI_File_get_view(file, &displacement, &etype, &filetype, datarep);
    CHECK(displacement == 3LL * size && etype == MPI_INT && filetype == MPI_FLOAT);
    CHECK_STR(datarep, "internal");
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_File_seek(file, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_File_close(&file);
}

static void the_shared_pointer_gives_each_record_its_place(void)
{
    enum { RECORDS = 50 };
    MPI_File file = open_file(SCRATCH);
    MPI_File_set_view(file, 7, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    int record[4] = {rank, rank, rank, rank}, next[4] = {0}, total = RECORDS * size;
    for (int i = 0; i < RECORDS; i++) {
        MPI_Request request;
        MPI_File_iwrite_shared(file, (int[]){rank, i}, 2, MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_File_write_ordered_begin(file, record, rank + 1, MPI_INT);
    MPI_File_write_ordered_end(file, record, MPI_STATUS_IGNORE);
    CHECK_EQ(ask(MPI_File_get_position_shared, file), 2 * total + size * (size + 1) / 2);
    for (int i = 0; i < total; i++) {
        MPI_File_read(file, record, 2, MPI_INT, MPI_STATUS_IGNORE);
        CHECK_EQ(record[1], next[record[0]]++);
    }
    MPI_File_seek_shared(file, -size * (size + 1) / 2, MPI_SEEK_END);
    MPI_File_read_ordered(file, record, rank + 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(record[0] == rank && record[rank] == rank);
    MPI_File_close(&file);
}

static MPI_Datatype every_nth(int n, int count, MPI_Datatype element)
{
    MPI_Datatype type;
    MPI_Type_vector(count, 1, n, element, &type);
    MPI_Type_commit(&type);
    return type;
}

static void atomic_accesses_never_mix(void)
{
    enum { PIECES = 200 };
    MPI_File file = open_file(SCRATCH);
    MPI_Datatype scattered = every_nth(5000, PIECES, MPI_INT);
    MPI_File_set_view(file, 0, MPI_INT, scattered, "native", MPI_INFO_NULL);
    MPI_File_set_atomicity(file, true);
    int values[PIECES], atomic;
    MPI_File_get_atomicity(file, &atomic);
    CHECK(atomic);
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < PIECES; i++)
            values[i] = round * size + rank;
        (round % 4 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, values, PIECES, MPI_INT,
                                                                MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, values, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 0; i < PIECES; i++)
            CHECK_EQ(values[i], values[0]);
    }
    MPI_Type_free(&scattered);
    MPI_File_close(&file);
}

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Each rank moves 24 MiB in pieces of 8 bytes, across the 4 GiB mark, from a buffer that repeats one page. */
static void large_files_take_little_memory(void)
{
    enum { PAGE = 512, PAGES = 6144 };
    const MPI_Offset start = (1LL << 32) - (1 << 20);
    MPI_File file = open_file(SCRATCH);
    MPI_Datatype interleaved = every_nth(size, PAGE * PAGES, MPI_INT64_T), repeated;
    MPI_Type_vector(PAGES, PAGE, 0, MPI_INT64_T, &repeated);
    MPI_Type_commit(&repeated);
    int64_t page[PAGE];
    for (int i = 0; i < PAGE; i++)
        page[i] = i * size + rank;
    /* Between nodes, the default block is nearly as large as a rank's data here. */
    MPI_Info blocks;
    MPI_Info_create(&blocks);
    if (!on_one_node())
        MPI_Info_set(blocks, "cb_buffer_size", "1048576");
    MPI_File_set_view(file, start + 8LL * rank, MPI_INT64_T, interleaved, "native", blocks);
    MPI_Info_free(&blocks);
    long before = peak_kib();
    MPI_File_write_all(file, page, 1, repeated, MPI_STATUS_IGNORE);
    CHECK(peak_kib() - before < 12 << 10);
    MPI_Offset offset;
    MPI_File_get_byte_offset(file, 1 << 20, &offset);
    CHECK_EQ(offset, start + 8LL * rank + (8LL << 20) * size);
    CHECK_EQ(ask(MPI_File_get_size, file), start + 8LL * size * PAGE * PAGES);
    MPI_File_set_view(file, 0, MPI_INT64_T, MPI_INT64_T, "native", MPI_INFO_NULL);
    MPI_File_seek(file, -PAGE * (MPI_Offset)size, MPI_SEEK_END);
    MPI_File_read_all(file, page, PAGE, MPI_INT64_T, MPI_STATUS_IGNORE);
    for (int i = 0; i < PAGE; i++)
        CHECK_EQ(page[i], i);
    MPI_Type_free(&interleaved);
    MPI_Type_free(&repeated);
    MPI_File_close(&file);
}

static void hints_are_reported(void)
{
    MPI_File file = open_file(SCRATCH);
    MPI_Info given, used;
    MPI_Info_create(&given);
    MPI_Info_set(given, "striping_unit", "65536");
    MPI_Info_set(given, "cb_buffer_size", "200000");
    MPI_File_set_info(file, given);
    MPI_File_get_info(file, &used);
    char value[32] = "";
    MPI_Info_get(used, "cb_buffer_size", sizeof value - 1, value, &(int){0});
    CHECK_STR(value, "196608");
    MPI_Info_free(&given);
    MPI_Info_free(&used);
    MPI_File_close(&file);
}

int main(void)
{
    test_init();
    modes_are_kept();
    sequential_files_go_on_from_the_shared_pointer();
    the_shared_pointer_gives_each_record_its_place();
    atomic_accesses_never_mix();
    large_files_take_little_memory();
    hints_are_reported();
    return test_finish();
}
