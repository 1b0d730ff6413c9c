// RUN: ranks=1,3
// RUN: ranks=7 configs=two-hosts
/* Striping hints reach Lustre's ioctls, only what took effect is reported, and between nodes a few ranks
 * write whole stripes. Lustre is a stand-in here, which follows the rules of its client and refuses any
 * breach. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MIB = 1 << 20, TARGETS = 12, DEFAULT_STRIPES = 2, DEFAULT_STRIPE = MIB };
enum { NEW = MPI_MODE_CREATE | MPI_MODE_RDWR, DELAY = O_NOCTTY | O_ASYNC, LONGEST_LAYOUT = 48 + 2000 * 24 };

struct layout {
    uint32_t magic, pattern;
    uint64_t object[2];
    uint32_t stripe_bytes;
    uint16_t stripe_count, first_target;
};

static enum { LUSTRE, RESTRICTED, PROGRESSIVE, LOCAL } file_system;
static struct layout stored; /* of the one file; rank 0 alone is asked */
static int ioctls, without_objects = -1;
static struct {
    int count, unaligned;
    long long longest;
} writes;

static bool is_the_file(int fd)
{
    struct stat ours, named;
    return fstat(fd, &ours) == 0 && stat("data", &named) == 0 && ours.st_ino == named.st_ino;
}

/* These four take the C library's place for Oriel. */
int open(const char *name, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int fd = (int)syscall(SYS_openat, AT_FDCWD, name, flags, flags & O_CREAT ? va_arg(arguments, int) : 0);
    va_end(arguments);
    if (fd >= 0 && flags & O_EXCL && strcmp(name, "data") == 0) {
        bool delays = (flags & DELAY) == DELAY && file_system != LOCAL;
        without_objects = delays ? fd : -1;
        stored = (struct layout){0x0bd10bd0, 1, .stripe_bytes = DEFAULT_STRIPE, DEFAULT_STRIPES};
        if (file_system == PROGRESSIVE)
            stored = (struct layout){0x0bd30bd0, 1, .stripe_bytes = 4 * MIB, 0xffff};
    }
    return fd;
}

int fstatfs(int fd, struct statfs *system)
{
    int result = (int)syscall(SYS_fstatfs, fd, system);
    system->f_type = file_system == LOCAL ? 0xef53 : 0x0bd00bd0;
    return result;
}

static int set_stripe(int fd, struct layout *wanted)
{
    CHECK(fd == without_objects && wanted->magic == 0x0bd10bd0 && wanted->pattern == 1);
    CHECK(wanted->first_target == 0xffff && wanted->stripe_bytes % 65536 == 0);
    CHECK(wanted->stripe_count <= 2000 || wanted->stripe_count == 0xffff);
    if (file_system == RESTRICTED)
        return errno = EACCES, -1;
    stored = *wanted;
    stored.stripe_bytes = wanted->stripe_bytes ?: DEFAULT_STRIPE;
    stored.stripe_count = wanted->stripe_count > TARGETS ? TARGETS : wanted->stripe_count ?: DEFAULT_STRIPES;
    without_objects = -1;
    wanted->stripe_count = 0;
    return 0;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    struct layout *layout = va_arg(arguments, struct layout *);
    va_end(arguments);
    if (request != 0x4008669a && request != 0x4008669b)
        return (int)syscall(SYS_ioctl, fd, request, layout);
    CHECK(file_system != LOCAL);
    ioctls++;
    if (request == 0x4008669a)
        return set_stripe(fd, layout);
    CHECK(without_objects < 0 && layout->magic == 0x0bd10bd0);
    /* For a part of a progressive layout, Lustre pays no heed to the room that the caller names. */
    memset(layout, 0xff, LONGEST_LAYOUT);
    *layout = stored;
    return 0;
}

ssize_t pwrite(int fd, const void *from, size_t bytes, off_t offset)
{
    if (is_the_file(fd)) {
        CHECK(without_objects < 0);
        writes.count++;
        writes.unaligned += offset % (3 * MIB) != 0;
        writes.longest = (long long)bytes > writes.longest ? (long long)bytes : writes.longest;
    }
    return syscall(SYS_pwrite64, fd, from, bytes, offset);
}

static MPI_File open_on(MPI_Comm comm, const char *name, int amode, const char *unit, const char *factor)
{
    MPI_Info info;
    MPI_File file;
    MPI_Info_create(&info);
    if (unit)
        MPI_Info_set(info, "striping_unit", unit);
    if (factor)
        MPI_Info_set(info, "striping_factor", factor);
    CHECK_EQ(MPI_File_open(comm, name, amode, info, &file), MPI_SUCCESS);
    MPI_Info_free(&info);
    memset(&writes, 0, sizeof writes);
    return file;
}

/* 0 if it is not reported. */
static long reported(MPI_File file, const char *key)
{
    MPI_Info info;
    char value[32] = "0";
    MPI_File_get_info(file, &info);
    MPI_Info_get(info, key, sizeof value - 1, value, &(int){0});
    MPI_Info_free(&info);
    return strtol(value, NULL, 10);
}

static void expect_layout(const char *unit, const char *factor, long stripe_bytes, long stripe_count)
{
    MPI_File file = open_on(MPI_COMM_WORLD, "lustre:data", NEW, unit, factor);
    for (int opening = 0; opening < 2; opening++) {
        CHECK_EQ(reported(file, "striping_unit"), stripe_bytes);
        CHECK_EQ(reported(file, "striping_factor"), stripe_count);
        CHECK(!stripe_bytes || reported(file, "cb_buffer_size") % stripe_bytes == 0);
        CHECK_EQ(MPI_File_write_at(file, rank, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_SUCCESS);
        MPI_File_close(&file);
        /* A file that exists keeps its layout, whatever is asked. */
        if (opening == 0)
            file = open_on(MPI_COMM_WORLD, "data", NEW | MPI_MODE_DELETE_ON_CLOSE, "458752", "7");
    }
}

static void hints_become_the_layout(void)
{
    expect_layout("3145728", "4", 3 * MIB, 4);
    expect_layout(NULL, "5", DEFAULT_STRIPE, 5);
    expect_layout("33554432", NULL, 32 * MIB, DEFAULT_STRIPES);
    expect_layout(NULL, NULL, DEFAULT_STRIPE, DEFAULT_STRIPES);
    expect_layout(NULL, "-1", DEFAULT_STRIPE, TARGETS);
    expect_layout(NULL, "65536", DEFAULT_STRIPE, TARGETS);
    expect_layout("1000000", "3", DEFAULT_STRIPE, 3);
    expect_layout("8589934592", "junk", DEFAULT_STRIPE, DEFAULT_STRIPES);
    file_system = RESTRICTED;
    expect_layout("3145728", "4", DEFAULT_STRIPE, DEFAULT_STRIPES);
    file_system = PROGRESSIVE;
    expect_layout("1000000", "0", 4 * MIB, -1);
    file_system = LOCAL;
    expect_layout("3145728", "4", 0, 0);
    file_system = LUSTRE;
    /* The metadata server hears from one rank, not from all. */
    CHECK_EQ(ioctls > 0, rank == 0);
}

static int sum_over(MPI_Comm comm, int value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
    return value;
}

/* Each rank has one row in every `size`. */
static void write_rows(MPI_Comm comm, MPI_File file, int row_words, int rows)
{
    int own, *words = malloc(sizeof(int) * row_words * rows), count = row_words * rows;
    MPI_Comm_rank(comm, &own);
    for (int i = 0; i < count; i++)
        words[i] = (i / row_words * size + own) * row_words + i % row_words;
    MPI_Datatype view;
    MPI_Type_vector(rows, row_words, size * row_words, MPI_INT, &view);
    MPI_Type_commit(&view);
    MPI_File_set_view(file, (MPI_Offset)sizeof(int) * own * row_words, MPI_INT, view, "native",
                      MPI_INFO_NULL);
    CHECK_EQ(MPI_File_write_all(file, words, count, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    CHECK_EQ(MPI_File_read_at(file, (MPI_Offset)own * count, words, count, MPI_INT, MPI_STATUS_IGNORE),
             MPI_SUCCESS);
    for (int i = 0; i < count; i++)
        CHECK_EQ(words[i], own * count + i);
    MPI_Type_free(&view);
    free(words);
}

static void few_ranks_of_each_node_write_whole_stripes(bool alternating)
{
    MPI_Comm node, comm;
    int local_rank;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &local_rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, alternating ? local_rank : 0, &comm);
    MPI_File file = open_on(comm, "data", NEW | MPI_MODE_DELETE_ON_CLOSE, "3145728", "4");
    CHECK_EQ(reported(file, "cb_nodes"), 4);
    CHECK_EQ(reported(file, "cb_buffer_size"), 15 * MIB);

    /* 49 MiB, in rows that one node's ranks would write alone. */
    write_rows(comm, file, 32768, 56);
    CHECK_EQ(sum_over(node, writes.count > 0), 2);
    CHECK(writes.count <= 1 && !writes.unaligned);
    CHECK_EQ(sum_over(comm, writes.longest == 15L * MIB), 3);

    memset(&writes, 0, sizeof writes);
    write_rows(comm, file, 250, 1);
    CHECK_EQ(sum_over(comm, writes.count), 1);
    memset(&writes, 0, sizeof writes);
    write_rows(comm, file, MIB / 2, 1);
    CHECK_EQ(writes.count, 1);
    MPI_File_close(&file);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&node);
}

static void drivers_that_need_a_library_are_refused(void)
{
    static const char *const names[] = {"daos:data", "ime:data", "QUOBYTE:data"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        MPI_File file;
        char text[MPI_MAX_ERROR_STRING];
        int rc = MPI_File_open(MPI_COMM_WORLD, names[i], NEW, MPI_INFO_NULL, &file);
        MPI_Error_string(rc, text, &(int){0});
        CHECK_CLASS(rc, MPI_ERR_BAD_FILE);
        CHECK(strstr(text, "no driver") && access(names[i], F_OK) != 0);
        CHECK_CLASS(MPI_File_delete(names[i], MPI_INFO_NULL), MPI_ERR_BAD_FILE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File file = open_on(MPI_COMM_WORLD, "./daos:data", NEW | MPI_MODE_DELETE_ON_CLOSE, NULL, NULL);
    MPI_File_close(&file);
}

int main(void)
{
    test_init();
    hints_become_the_layout();
    drivers_that_need_a_library_are_refused();
    for (int alternating = 0; alternating < 2 && !on_one_node(); alternating++)
        few_ranks_of_each_node_write_whole_stripes(alternating);
    return test_finish();
}
