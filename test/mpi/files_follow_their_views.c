// RUN: ranks=1,2,3,5
// RUN: ranks=4 args=10 configs=pt2pt-tcp,two-hosts
// RUN: ranks=7 args=5000 soak timeout=900
/* Random views, buffers, hints and forms of access, against the bytes that the system sees in the file. */
#include "type_model.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_BYTES = 1 << 20, MOST_CELLS = 3000, BACKGROUND = 0xee, UNREAD = 0xdd };
enum form { AT, POINTER, NONBLOCKING, AT_ALL, ALL, NONBLOCKING_ALL, SPLIT };

static const char path[] = "views.dat";
static unsigned char expected[MOST_BYTES], contents[MOST_BYTES], memory[2 * MOST_BYTES];
static bool in_a_view[MOST_BYTES];

/* Takes the C library's place for Oriel, so that even rewriting a gap with its own bytes is caught. */
ssize_t pwrite(int fd, const void *data, size_t bytes, off_t offset)
{
    struct stat ours, written;
    bool watched = stat(path, &ours) == 0 && fstat(fd, &written) == 0 && ours.st_dev == written.st_dev;
    for (size_t i = 0; watched && ours.st_ino == written.st_ino && i < bytes; i++)
        CHECK(in_a_view[offset + i]);
    return syscall(SYS_pwrite64, fd, data, bytes, offset);
}

/* A tile of cells, each of which belongs to one rank or to none. */
static struct {
    int unit, cells, tiles, displacement;
    int owner[MOST_CELLS];
} plan;

static void draw_plan(void)
{
    plan.unit = RANDOM_ITEM(((int[]){1, 1, 3, 8, 8, 100, 4096}));
    plan.cells =
        random_in(1, MOST_BYTES / 8 / plan.unit < MOST_CELLS ? MOST_BYTES / 8 / plan.unit : MOST_CELLS);
    plan.tiles = random_in(1, 7);
    plan.displacement = one_in(2) ? 0 : random_in(0, 5000);
    int run = one_in(2) ? random_in(1, 40) : 0, owners = size + one_in(2);
    for (int cell = 0; cell < plan.cells; cell++)
        plan.owner[cell] = run ? cell / run % owners : random_in(0, owners - 1);
}

static MPI_Datatype filetype_of_plan(MPI_Datatype etype)
{
    int indices[MOST_CELLS], count = 0;
    for (int cell = 0; cell < plan.cells; cell++)
        if (plan.owner[cell] == rank)
            indices[count++] = cell;
    MPI_Datatype cells, tile;
    MPI_Type_create_indexed_block(count, 1, indices, etype, &cells);
    MPI_Type_create_resized(cells, 0, (MPI_Aint)plan.cells * plan.unit, &tile);
    MPI_Type_free(&cells);
    MPI_Type_commit(&tile);
    return tile;
}

/* The file offset of each byte in a rank's view. Returns their number. */
static int list_view(int owner, int offsets[])
{
    int bytes = 0;
    for (int cell = 0; cell < plan.cells * plan.tiles; cell++)
        for (int i = 0; plan.owner[cell % plan.cells] == owner && i < plan.unit; i++)
            offsets[bytes++] = plan.displacement + cell * plan.unit + i;
    return bytes;
}

static MPI_File open_with_random_hints(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    const char *wish = RANDOM_ITEM(((const char *[]){"enable", "enable", "automatic", "disable"}));
    MPI_Info_set(info, "romio_cb_read", wish);
    MPI_Info_set(info, "romio_cb_write", wish);
    MPI_Info_set(info, "cb_buffer_size", RANDOM_ITEM(((const char *[]){"3001", "8192", "200000", "junk"})));
    MPI_Info_set(info, "cb_nodes", RANDOM_ITEM(((const char *[]){"1", "2", "99"})));
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR, info, &file);
    MPI_Info_free(&info);
    return file;
}

#define DEFINE_ACCESS(verb)                                                                                  \
    static void verb##_in_form(MPI_File file, enum form form, MPI_Offset at, int count, MPI_Datatype type,   \
                               MPI_Status *status)                                                           \
    {                                                                                                        \
        MPI_Request request = MPI_REQUEST_NULL;                                                              \
        MPI_File_seek(file, at, MPI_SEEK_SET);                                                               \
        if (form == AT)                                                                                      \
            MPI_File_##verb##_at_c(file, at, memory, count, type, status);                                   \
        else if (form == POINTER)                                                                            \
            MPI_File_##verb(file, memory, count, type, status);                                              \
        else if (form == NONBLOCKING)                                                                        \
            MPI_File_i##verb(file, memory, count, type, &request);                                           \
        else if (form == AT_ALL)                                                                             \
            MPI_File_##verb##_at_all(file, at, memory, count, type, status);                                 \
        else if (form == ALL)                                                                                \
            MPI_File_##verb##_all_c(file, memory, count, type, status);                                      \
        else if (form == NONBLOCKING_ALL)                                                                    \
            MPI_File_i##verb##_at_all(file, at, memory, count, type, &request);                              \
        else if (MPI_File_##verb##_all_begin(file, memory, count, type) == MPI_SUCCESS)                      \
            MPI_File_##verb##_all_end(file, memory, status);                                                 \
        if (request != MPI_REQUEST_NULL)                                                                     \
            MPI_Wait(&request, status);                                                                      \
    }

DEFINE_ACCESS(read)
DEFINE_ACCESS(write)

static void reset_file(int bytes)
{
    memset(expected, 0, sizeof expected);
    memset(expected, BACKGROUND, bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        int fd = open(path, O_WRONLY | O_CREAT, 0600);
        CHECK(ftruncate(fd, bytes) == 0 && write(fd, expected, bytes) == bytes);
        close(fd);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void check_file(int bytes)
{
    MPI_Barrier(MPI_COMM_WORLD);
    int fd = open(path, O_RDONLY);
    CHECK_EQ(read(fd, contents, sizeof contents), bytes);
    close(fd);
    CHECK(memcmp(contents, expected, bytes) == 0);
}

/* Every rank draws everyone's part, so that all know the file's bytes. Returns the file's size. */
static int draw_writes(int file_bytes, int spacing, int *own_first, int *own_cells)
{
    static int offsets[MOST_BYTES];
    memset(in_a_view, false, sizeof in_a_view);
    for (int owner = 0; owner < size; owner++) {
        int cells = list_view(owner, offsets) / plan.unit, first = one_in(2) ? 0 : random_in(0, cells);
        cells = one_in(2) ? cells - first : random_in(0, cells - first);
        for (int i = 0; i < cells * plan.unit; i++) {
            int offset = offsets[first * plan.unit + i];
            in_a_view[offset] = true;
            expected[offset] = offset % 199 + owner;
            file_bytes = offset < file_bytes ? file_bytes : offset + 1;
            if (owner == rank)
                memory[(size_t)i * spacing] = expected[offset];
        }
        if (owner == rank)
            *own_first = first, *own_cells = cells;
    }
    return file_bytes;
}

/* The whole view, which may go past the end of the file. */
static void read_back(MPI_File file, int file_bytes, int spacing, MPI_Datatype spaced)
{
    static int offsets[MOST_BYTES];
    int bytes = list_view(rank, offsets), there = 0, got;
    while (there < bytes && offsets[there] < file_bytes)
        there++;
    MPI_Status status;
    memset(memory, UNREAD, (size_t)bytes * spacing + 1);
    read_in_form(file, random_in(AT, SPLIT), 0, bytes, spaced, &status);
    MPI_Get_count(&status, spaced, &got);
    CHECK_EQ(got, there);
    for (int i = 0; i <= bytes * spacing; i++)
        CHECK_EQ(memory[i], i % spacing || i / spacing >= there ? UNREAD : expected[offsets[i / spacing]]);
}

static void write_and_read_shares(void)
{
    draw_plan();
    int file_bytes = random_in(0, plan.cells * plan.tiles * plan.unit), spacing = random_in(1, 2);
    int first = 0, cells = 0, written;
    reset_file(file_bytes);
    file_bytes = draw_writes(file_bytes, spacing, &first, &cells);
    MPI_Datatype etype, spaced;
    MPI_Type_contiguous(plan.unit, MPI_BYTE, &etype);
    MPI_Type_create_resized(MPI_BYTE, 0, spacing, &spaced);
    MPI_Type_commit(&etype);
    MPI_Type_commit(&spaced);
    MPI_Datatype filetype = filetype_of_plan(etype);
    MPI_File file = open_with_random_hints();
    MPI_File_set_view(file, plan.displacement, etype, filetype, "native", MPI_INFO_NULL);
    MPI_Type_free(&etype);
    MPI_Type_free(&filetype);
    MPI_Status status;
    write_in_form(file, random_in(AT, SPLIT), first, cells * plan.unit, spaced, &status);
    MPI_Get_count(&status, spaced, &written);
    CHECK_EQ(written, cells * plan.unit);
    check_file(file_bytes);
    read_back(file, file_bytes, spacing, spaced);
    MPI_File_close(&file);
    MPI_Type_free(&spaced);
}

/* Any datatype at all, even one that goes backwards or overlaps itself, can be read through leniently. */
static void read_through_any_type(MPI_File file)
{
    static struct type_map map;
    static long offsets[MOST_ENTRIES * 32 * 3];
    random_type(&map, (struct ingredients){NULL, 1}, 3);
    long bytes = list_bytes(&map, 3, offsets), displacement = MOST_BYTES / 2 + rank, reach = 0;
    long first = random_in(0, bytes);
    enum form form = random_in(AT, SPLIT);
    for (long i = 0; i < bytes; i++)
        reach = labs(offsets[i]) > reach ? labs(offsets[i]) : reach;
    if (bytes && map_extent(&map) >= 0 && reach < MOST_BYTES / 4) {
        MPI_File_set_view(file, displacement, MPI_BYTE, map.type, "native", MPI_INFO_NULL);
        read_in_form(file, form, first, (int)(bytes - first), MPI_BYTE, MPI_STATUS_IGNORE);
        for (long i = first; i < bytes; i++)
            CHECK_EQ(memory[i - first], expected[displacement + offsets[i]]);
    }
    free_map(&map);
}

int main(int argc, char **argv)
{
    setenv("OMPI_MCA_io_lenient", "1", true);
    test_init();
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    int rounds = argc > 1 ? atoi(argv[1]) : 30;
    random_state = size;
    for (int round = 0; round < rounds; round++)
        write_and_read_shares();
    reset_file(0);
    memset(in_a_view, true, sizeof in_a_view);
    for (int i = 0; i < MOST_BYTES; i++)
        expected[i] = random_bits();
    MPI_File file = open_with_random_hints();
    MPI_File_write_at_all(file, 0, expected, rank == 0 ? MOST_BYTES : 0, MPI_BYTE, MPI_STATUS_IGNORE);
    for (int round = 0; round < 4 * rounds; round++)
        read_through_any_type(file);
    MPI_File_close(&file);
    return test_finish();
}
