// RUN: ranks=3 args="real . . ."
// RUN: ranks=2 args="real . . ." configs=two-hosts env="OMPI_MCA_osc=sm"
// RUN: ranks=3 args="aligned . . ."
// RUN: ranks=3 args="no-direct . . ."
// RUN: ranks=3 args="no-locks . . ."
// RUN: ranks=3 args="neither . . ."
/* What one rank does to a file, the others see when MPI says so, even through caches that hold the past.
 *
 * The arguments come in fours: a disguise for the file system, the folder as its server has it, and the same
 * folder as the first rank and as the others reach it. tools/network_files runs this on NFS and FUSE. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { BLOCK = 10000, RECORD = 24, RECORDS = 12, MOST_RANKS = 4, ROOM = MOST_RANKS * BLOCK };
enum { NEW = MPI_MODE_CREATE | MPI_MODE_RDWR };

static const char *disguise = "real", *server_folder, *own_folder, *current;
static char prefix[32], data[ROOM], expected[ROOM];
static int last, wrong, locks_asked;

static bool disguised_as(const char *name)
{
    return strcmp(disguise, name) == 0;
}

/* These five take the C library's place for Oriel. Every disguise is a file system of an unknown type. */
int fstatfs(int fd, struct statfs *system)
{
    int result = (int)syscall(SYS_fstatfs, fd, system);
    if (!disguised_as("real"))
        system->f_type = 0x0badf00d;
    return result;
}

int fcntl(int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    long argument = va_arg(arguments, long);
    va_end(arguments);
    bool direct = command == F_SETFL && argument & O_DIRECT, lock = command == F_OFD_SETLKW;
    locks_asked += lock;
    if (direct && (disguised_as("no-direct") || disguised_as("neither")))
        return errno = EINVAL, -1;
    if (lock && (disguised_as("no-locks") || disguised_as("neither")))
        return errno = ENOLCK, -1;
    /* A local disk would demand alignment, and needs no direct I/O. */
    if (direct && disguised_as("no-locks") && strcmp(own_folder, ".") == 0)
        return 0;
    return (int)syscall(SYS_fcntl, fd, command, argument);
}

/* A client learns nothing from a folder whose time has not ticked. */
int statx(int folder, const char *name, int flags, unsigned mask, struct statx *status)
{
    return *name && disguised_as("slow-clock") ? 0
                                               : (int)syscall(SYS_statx, folder, name, flags, mask, status);
}

static bool is_misaligned(int fd, size_t bytes, off_t offset)
{
    return disguised_as("aligned") && (bytes | offset) % 512 && fcntl(fd, F_GETFL, 0L) & O_DIRECT;
}

ssize_t pwrite(int fd, const void *from, size_t bytes, off_t offset)
{
    return is_misaligned(fd, bytes, offset) ? (errno = EINVAL, -1)
                                            : syscall(SYS_pwrite64, fd, from, bytes, offset);
}

ssize_t pread(int fd, void *to, size_t bytes, off_t offset)
{
    return is_misaligned(fd, bytes, offset) ? (errno = EINVAL, -1)
                                            : syscall(SYS_pread64, fd, to, bytes, offset);
}

/* The run goes on, so that it shows every kind of fault that a file system has. */
#define EXPECT(condition) expect(condition, #condition, __LINE__)

static bool expect(bool holds, const char *text, int line)
{
    if (!holds)
        fprintf(stderr, "%s %s, %s: rank %d: line %d: %s is false\n", disguise, own_folder, current, rank,
                line, text);
    wrong += !holds;
    return holds;
}

/* The result lasts for one more call. */
static const char *path_in(const char *folder, const char *suffix)
{
    static char paths[2][400];
    static int turn;
    char *path = paths[turn ^= 1];
    snprintf(path, sizeof *paths, "%s/%s%s%s", folder, prefix, current, suffix);
    return path;
}

static const char *path(void)
{
    return path_in(own_folder, "");
}

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static MPI_File open_on(MPI_Comm comm, int amode)
{
    MPI_File file;
    char reason[MPI_MAX_ERROR_STRING];
    int rc = MPI_File_open(comm, path(), amode, MPI_INFO_NULL, &file);
    MPI_Error_string(rc, reason, &(int){0});
    if (rc != MPI_SUCCESS)
        FAIL("%s %s, %s: %s", disguise, own_folder, current, reason);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

/* Every rank notes the write, and `writer` makes it. */
static void fill(MPI_File file, int writer, int offset, int bytes, int value)
{
    memset(expected + offset, value, bytes);
    if (rank == writer)
        MPI_File_write_at(file, offset, expected + offset, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void sync_all(MPI_File file)
{
    MPI_File_sync(file);
    barrier();
    MPI_File_sync(file);
}

/* Reads before it asks for the size, which would refresh the client. */
static void expect_contents(MPI_File file, int bytes)
{
    MPI_Status status;
    MPI_Offset length;
    int count;
    memset(data, '?', ROOM);
    MPI_File_read_at(file, 0, data, ROOM, MPI_BYTE, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    if (EXPECT(count == bytes))
        EXPECT(memcmp(data, expected, bytes) == 0 && (bytes == ROOM || data[bytes] == '?'));
    MPI_File_get_size(file, &length);
    EXPECT(length == bytes);
}

/* This looks past Oriel and past every client. */
static void close_and_expect(MPI_File *file, int bytes)
{
    MPI_File_close(file);
    barrier();
    if (rank == 0) {
        FILE *stored = fopen(path_in(server_folder, ""), "r");
        CHECK(stored);
        EXPECT(fread(data, 1, ROOM, stored) == (size_t)bytes && memcmp(data, expected, bytes) == 0);
        fclose(stored);
    }
    barrier();
}

static void make_alone(int maker, int bytes, int value)
{
    MPI_File file = rank == maker ? open_on(MPI_COMM_SELF, NEW) : MPI_FILE_NULL;
    fill(file, maker, 0, bytes, value);
    if (rank == maker)
        MPI_File_close(&file);
    barrier();
}

static void write_blocks(bool collectively)
{
    MPI_File file = open_on(MPI_COMM_WORLD, MPI_MODE_CREATE | MPI_MODE_WRONLY);
    for (int each = 0; each < size; each++)
        fill(file, -1, each * BLOCK, BLOCK, 'a' + each);
    int offset = rank * BLOCK;
    (collectively ? MPI_File_write_at_all : MPI_File_write_at)(file, offset, expected + offset, BLOCK,
                                                               MPI_BYTE, MPI_STATUS_IGNORE);
    close_and_expect(&file, size * BLOCK);
}

static void blocks(void)
{
    write_blocks(false);
}

/* Between nodes, one rank writes these for all. */
static void collective_blocks(void)
{
    write_blocks(true);
}

static void records_through(MPI_Comm comm)
{
    make_alone(0, 1000, '-');
    MPI_File file = open_on(comm, MPI_MODE_RDWR);
    expect_contents(file, 1000);
    barrier();
    for (int record = 0; record < RECORDS * size; record++)
        fill(file, record % size, record * RECORD, RECORD, 'A' + record);
    barrier();
    close_and_expect(&file, RECORDS * size * RECORD > 1000 ? RECORDS * size * RECORD : 1000);
}

static void records(void)
{
    records_through(MPI_COMM_WORLD);
}

static void separate_opens(void)
{
    records_through(MPI_COMM_SELF);
}

/* Another rank writes our bytes for us. */
static void own_collective_write(void)
{
    MPI_File file = open_on(MPI_COMM_WORLD, NEW);
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_BYTE, 0, size, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(file, rank, MPI_BYTE, spaced, "native", MPI_INFO_NULL);
    for (int pass = 0; pass < 2; pass++) {
        char mine[BLOCK];
        memset(mine, 'a' + 8 * pass + rank, BLOCK);
        MPI_File_write_at_all(file, 0, mine, BLOCK, MPI_BYTE, MPI_STATUS_IGNORE);
        memset(data, 0, BLOCK);
        MPI_File_read_at(file, 0, data, BLOCK, MPI_BYTE, MPI_STATUS_IGNORE);
        EXPECT(memcmp(data, mine, BLOCK) == 0);
    }
    for (int at = 0; at < size * BLOCK; at++)
        expected[at] = (char)('a' + 8 + at % size);
    MPI_Type_free(&spaced);
    close_and_expect(&file, size * BLOCK);
}

static void take_turns(bool atomic)
{
    MPI_File file = open_on(MPI_COMM_WORLD, NEW);
    MPI_File_set_atomicity(file, atomic);
    for (int turn = 1; turn <= 3; turn++) {
        fill(file, turn % 2 * last, 0, 3000 * turn, '0' + turn);
        atomic ? barrier() : sync_all(file);
        MPI_Offset end = 3000LL * turn;
        if (turn == 2) {
            MPI_File_seek(file, 0, MPI_SEEK_END);
            MPI_File_get_position(file, &end);
        }
        EXPECT(end == 3000LL * turn);
        expect_contents(file, 3000 * turn);
        atomic ? barrier() : sync_all(file);
    }
    close_and_expect(&file, 9000);
}

static void sync_barrier_sync(void)
{
    take_turns(false);
}

static void atomic_mode(void)
{
    take_turns(true);
}

/* Each time, the rank that resizes has last seen the file before another made it longer. */
static void sizes(void)
{
    MPI_File file = open_on(MPI_COMM_WORLD, NEW);
    fill(file, last, 0, 5000, 'x');
    sync_all(file);
    MPI_File_set_size(file, 0);
    expect_contents(file, 0);
    barrier();
    fill(file, last, 0, 9000, 'y');
    sync_all(file);
    MPI_File_preallocate(file, 15000);
    fill(file, -1, 9000, 6000, 0);
    expect_contents(file, 15000);
    close_and_expect(&file, 15000);
}

static void appending(void)
{
    make_alone(0, 100, 'p');
    MPI_File reader = open_on(MPI_COMM_WORLD, MPI_MODE_RDONLY);
    expect_contents(reader, 100);
    barrier();
    make_alone(last, 200, 'q');
    MPI_File file = open_on(MPI_COMM_WORLD, MPI_MODE_WRONLY | MPI_MODE_APPEND);
    MPI_Offset position;
    MPI_File_get_position(file, &position);
    EXPECT(position == 200);
    for (int each = 0; each < size; each++)
        fill(file, -1, 200 + each * RECORD, RECORD, 'a' + each);
    MPI_File_write_ordered(file, &expected[200 + rank * RECORD], RECORD, MPI_BYTE, MPI_STATUS_IGNORE);
    int end = 200 + size * RECORD;
    fill(file, -1, end, size * RECORD, 's');
    MPI_File_seek_shared(file, 0, MPI_SEEK_END);
    MPI_File_write_shared(file, expected + end, RECORD, MPI_BYTE, MPI_STATUS_IGNORE);
    close_and_expect(&file, end + size * RECORD);
    MPI_File_sync(reader);
    expect_contents(reader, end + size * RECORD);
    MPI_File_close(&reader);
}

static void look_for(const char *name)
{
    EXPECT(access(name, F_OK) != 0);
    barrier();
}

static void expect_open(const char *name, int amode, int error_class)
{
    MPI_File file;
    int got;
    MPI_Error_class(MPI_File_open(MPI_COMM_WORLD, name, amode, MPI_INFO_NULL, &file), &got);
    EXPECT(got == error_class);
    if (got == MPI_SUCCESS)
        MPI_File_close(&file);
}

static void looked_for(void)
{
    look_for(path());
    expect_open(path(), NEW, MPI_SUCCESS);
}

static void folder_looked_for(void)
{
    look_for(path());
    if (rank == 0)
        CHECK(mkdir(path(), 0777) == 0);
    expect_open(path_in(own_folder, "/file"), NEW, MPI_SUCCESS);
}

static void made_elsewhere(void)
{
    look_for(path());
    make_alone(last, 10, 'm');
    expect_open(path(), MPI_MODE_RDONLY, MPI_SUCCESS);
}

static void deleted_elsewhere(void)
{
    look_for(path());
    make_alone(0, 10, 'd');
    if (rank == last)
        EXPECT(MPI_File_delete(path(), MPI_INFO_NULL) == MPI_SUCCESS);
    barrier();
    expect_open(path(), MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE);
    expect_open(path(), NEW | MPI_MODE_EXCL, MPI_SUCCESS);
    expect_open(path(), NEW | MPI_MODE_EXCL, MPI_ERR_FILE_EXISTS);
}

/* The old file is renamed at first, and so stays good for a client that remembers it. */
static void replaced(void)
{
    for (int pass = 0; pass < 3; pass++) {
        make_alone(0, 300 - 100 * pass, 'a' + pass);
        MPI_File file = open_on(MPI_COMM_WORLD, MPI_MODE_RDONLY);
        expect_contents(file, 300 - 100 * pass);
        MPI_File_close(&file);
        if (rank == 0)
            CHECK((pass ? unlink(path()) : rename(path(), path_in(own_folder, ".old"))) == 0);
    }
}

/* Ranks that do not share a folder fail together, and leave nothing in it. */
static void unshared_folder(void)
{
    const char *suffix = rank ? ".others" : "";
    expect_open(path_in(own_folder, suffix), NEW, MPI_ERR_NO_SUCH_FILE);
    barrier();
    EXPECT(rank > 0 ||
           (access(path_in(server_folder, ""), F_OK) && access(path_in(server_folder, ".others"), F_OK)));
}

static void unsafe_write_is_refused(void)
{
    MPI_File file = open_on(MPI_COMM_WORLD, NEW);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_File_write_at(file, rank, "x", 1, MPI_BYTE, MPI_STATUS_IGNORE), MPI_ERR_IO);
    expect_contents(file, 0);
    close_and_expect(&file, 0);
}

#define RUN(check) (current = #check, check(), barrier())

static void run_checks(void)
{
    if (disguised_as("neither")) {
        RUN(unsafe_write_is_refused);
        return;
    }
    RUN(blocks);
    RUN(collective_blocks);
    RUN(looked_for);
    if (disguised_as("slow-clock"))
        return;
    RUN(records);
    RUN(separate_opens);
    RUN(own_collective_write);
    RUN(sync_barrier_sync);
    RUN(atomic_mode);
    RUN(sizes);
    RUN(appending);
    RUN(folder_looked_for);
    RUN(made_elsewhere);
    RUN(deleted_elsewhere);
    RUN(replaced);
    RUN(unshared_folder);
}

int main(int argc, char **argv)
{
    test_init();
    CHECK(size > 1 && size <= MOST_RANKS && argc > 1 && argc % 4 == 1);
    last = size - 1;
    int job = getpid();
    MPI_Bcast(&job, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int at = 1; at < argc; at += 4) {
        disguise = argv[at];
        server_folder = argv[at + 1];
        own_folder = argv[at + 2 + (rank > 0)];
        snprintf(prefix, sizeof prefix, "%d-%d-", job, at);
        locks_asked = 0;
        run_checks();
        EXPECT(disguised_as("real") || locks_asked > 0);
    }
    barrier();
    return test_finish() || wrong;
}
