/* A stand-in for /dev/xpmem, to be preloaded into each rank. It keeps the module's rules on permits, bounds
 * and alignment.
 *
 * Only a kernel can map another process's private pages. So before main runs, the heap, the static data and
 * the stack are put into a file, each page at the offset that is its address, and an attachment is a mapping
 * of that file. PROCMAP_QUERY then calls those pages private, and other writable ones shared, so that nobody
 * exports them. A process under the stand-in cannot fork.
 *
 *   TEST_XPMEM_LOG       if set, the calls are told on stderr
 *   TEST_XPMEM_FAILS     open, version, make, get or attach; or pages, which are then gone when touched
 *   TEST_XPMEM_SETTINGS  a folder that stands for /proc/xpmem, and holds numa_balancing too
 *   TEST_XPMEM_SWAP      the release of a kernel that has swap */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <ucontext.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (perror("xpmem_stand_in: " #condition), abort()))
#define TELL(...) (getenv("TEST_XPMEM_LOG") ? (void)fprintf(stderr, "xpmem: " __VA_ARGS__) : (void)0)

#define HEAP_BYTES (1UL << 30)
#define STACK_BYTES (8UL << 20)
#define MOST_PERMITS 256
#define MOST_ATTACHMENTS 16384

/* The layouts are spelled out again as words, so that a slip in Oriel's own would show. */
enum { VERSION = 0x7800, MAKE, REMOVE, GET, RELEASE, ATTACH };
#define PROCMAP_QUERY_CALL 0xc0686611

/* It lies at the start of the file, which is no page's place. */
struct segment {
    uint64_t start, bytes, mode, user;
};

static uint64_t page, address_limit;
static int memory, device = -1;
static uid_t opener;
static struct permit {
    int file; /* 0 once it is released */
    bool may_write;
} permits[MOST_PERMITS];
static struct {
    void *address;
    size_t bytes;
    int64_t permit;
} attachments[MOST_ATTACHMENTS];
static int permit_count, attachment_count;

struct mapping {
    uint64_t start, end, position, inode;
    char permissions[5];
};

/* The first that ends above the address. */
static bool find_mapping(uint64_t address, struct mapping *found)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    bool is_found = false;
    for (char line[4352], *next; maps && !is_found && fgets(line, sizeof line, maps);) {
        found->start = strtoul(line, &next, 16);
        found->end = strtoul(next + 1, &next, 16);
        snprintf(found->permissions, sizeof found->permissions, "%.4s", next + 1);
        found->position = strtoul(next + 5, &next, 16);
        found->inode = strtoul(strchr(next + 1, ' '), NULL, 10);
        is_found = found->end > address;
    }
    if (maps)
        fclose(maps);
    return is_found;
}

/* What lies below `kept` becomes zeroes. */
static void put_into_file(uint64_t start, uint64_t kept, uint64_t end)
{
    REQUIRE(pwrite(memory, (void *)kept, end - kept, (off_t)kept) == (ssize_t)(end - kept));
    REQUIRE(mmap((void *)start, end - start, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memory,
                 (off_t)start) != MAP_FAILED);
    REQUIRE(madvise((void *)start, end - start, MADV_DONTFORK) == 0);
}

static uint64_t end_of_heap(void)
{
    return ((uintptr_t)sbrk(0) + page - 1) & -page;
}

static void take_heap_and_static_data(void)
{
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TRIM_THRESHOLD, -1);
    struct mapping mapping = {0};
    while (find_mapping(mapping.end, &mapping) && mapping.start < end_of_heap())
        if (strcmp(mapping.permissions, "rw-p") == 0)
            put_into_file(mapping.start, mapping.start, mapping.end);
    uint64_t used = end_of_heap();
    void *volatile room = malloc(HEAP_BYTES);
    free(room);
    put_into_file(used, end_of_heap(), end_of_heap());
}

static ucontext_t on_the_stack;
static uintptr_t in_the_stack;

static void take_stack(void)
{
    struct mapping stack;
    REQUIRE(find_mapping(in_the_stack, &stack));
    put_into_file(stack.end - STACK_BYTES, stack.start, stack.end);
}

__attribute__((constructor)) static void take_memory(void)
{
    static char other_stack[64 << 10];
    page = getpagesize();
    in_the_stack = (uintptr_t)__builtin_frame_address(0);
    address_limit = in_the_stack >> 47 ? 1UL << 48 : (1UL << 47) - page;
    memory = memfd_create("xpmem_stand_in", MFD_CLOEXEC);
    REQUIRE(memory >= 0 && ftruncate(memory, (off_t)address_limit) == 0);
    take_heap_and_static_data();
    ucontext_t aside;
    getcontext(&aside);
    aside.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    aside.uc_link = &on_the_stack;
    makecontext(&aside, take_stack, 0);
    swapcontext(&on_the_stack, &aside);
}

static int query_mapping(uint64_t *words)
{
    enum { ADDRESS = 2, START, END, FLAGS, POSITION = 7, INODE, SHARED = 8 };
    struct mapping mapping;
    struct stat file;
    if (!find_mapping(words[ADDRESS], &mapping) || fstat(memory, &file))
        return -ENOENT;
    const char *may = mapping.permissions;
    bool is_taken = may[3] == 's' && mapping.inode == file.st_ino;
    words[START] = mapping.start;
    words[END] = mapping.end;
    words[FLAGS] = (may[0] == 'r' ? PROT_READ : 0) | (may[1] == 'w' ? PROT_WRITE : 0) |
                   (!is_taken && (may[3] == 's' || may[1] == 'w') ? SHARED : 0);
    words[POSITION] = is_taken ? 0 : mapping.position;
    words[INODE] = is_taken ? 0 : mapping.inode;
    return 0;
}

static bool fails(const char *step)
{
    return strcmp(getenv("TEST_XPMEM_FAILS") ?: "", step) == 0;
}

static bool read_segment(int file, struct segment *segment)
{
    return pread(file, segment, sizeof *segment, 0) == sizeof *segment && segment->bytes;
}

static int64_t own_segment(void)
{
    return (int64_t)memory << 32 | getpid();
}

static int make(uint64_t *words)
{
    enum { START, BYTES, RULE, MODE, SEGMENT };
    struct segment segment;
    REQUIRE(!read_segment(memory, &segment));
    segment = (struct segment){words[START], words[BYTES], words[MODE], opener};
    if (segment.bytes == UINT64_MAX)
        segment.bytes = address_limit - segment.start;
    if ((uint32_t)words[RULE] != 1 || segment.mode & ~0777UL || !segment.bytes ||
        (segment.start | segment.bytes) % page || segment.start + segment.bytes > address_limit)
        return -EINVAL;
    if (fails("make"))
        return -ENOMEM;
    REQUIRE(pwrite(memory, &segment, sizeof segment, 0) == sizeof segment);
    words[SEGMENT] = own_segment();
    TELL("make %o\n", (unsigned)segment.mode);
    return 0;
}

static int remove_segment(int64_t segment)
{
    if (segment != own_segment())
        return -EACCES;
    REQUIRE(pwrite(memory, &(struct segment){0}, sizeof(struct segment), 0) > 0);
    TELL("remove\n");
    return 0;
}

static int get(uint64_t *words)
{
    enum { SEGMENT, ACCESS_AND_RULE, VALUE, PERMIT, READ = 1, WRITE = 2 };
    uint32_t access = (uint32_t)words[ACCESS_AND_RULE];
    if ((int64_t)words[SEGMENT] <= 0 || (access != READ && access != WRITE) ||
        words[ACCESS_AND_RULE] >> 32 != 1 || words[VALUE])
        return -EINVAL;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)words[SEGMENT], (int)(words[SEGMENT] >> 32));
    int file = fails("get") ? (errno = ENOMEM, -1) : open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return -errno;
    struct segment segment;
    unsigned needed = access == WRITE ? 6 : 4;
    int error = !read_segment(file, &segment)                                     ? ENOENT
                : needed & ~(segment.mode >> (geteuid() == segment.user ? 6 : 0)) ? EACCES
                                                                                  : 0;
    if (error) {
        close(file);
        return -error;
    }
    REQUIRE(permit_count < MOST_PERMITS);
    permits[permit_count++] = (struct permit){file, access == WRITE};
    words[PERMIT] = permit_count;
    TELL("get\n");
    return 0;
}

static struct permit *permit_of(int64_t id)
{
    return id > 0 && id <= permit_count && permits[id - 1].file ? &permits[id - 1] : NULL;
}

static int release(int64_t id)
{
    struct permit *permit = permit_of(id);
    if (!permit)
        return -ENOENT;
    for (int i = 0; i < attachment_count; i++)
        if (attachments[i].permit == id)
            munmap(attachments[i].address, attachments[i].bytes);
    close(permit->file);
    permit->file = 0;
    TELL("release\n");
    return 0;
}

static int attach(uint64_t *words)
{
    enum { PERMIT, OFFSET, BYTES, ADDRESS };
    const struct permit *permit = permit_of((int64_t)words[PERMIT]);
    struct segment segment;
    if (!permit || !read_segment(permit->file, &segment))
        return -ENOENT;
    if (!permit->may_write)
        return -EACCES;
    if (words[OFFSET] % page || !words[BYTES] || words[OFFSET] > segment.bytes ||
        words[BYTES] > segment.bytes - words[OFFSET] || words[ADDRESS])
        return -EINVAL;
    if (fails("attach"))
        return -ENOMEM;
    /* Beyond the file's end, a page raises SIGBUS. */
    uint64_t position = fails("pages") ? address_limit : segment.start + words[OFFSET];
    void *address =
        mmap(NULL, words[BYTES], PROT_READ | PROT_WRITE, MAP_SHARED, permit->file, (off_t)position);
    if (address == MAP_FAILED)
        return -errno;
    REQUIRE(attachment_count < MOST_ATTACHMENTS);
    attachments[attachment_count].address = address;
    attachments[attachment_count].bytes = words[BYTES];
    attachments[attachment_count++].permit = (int64_t)words[PERMIT];
    words[ADDRESS] = (uintptr_t)address;
    TELL("attach %lu\n", (unsigned long)words[BYTES]);
    return 0;
}

static int serve(unsigned long call, uint64_t *words)
{
    switch (call) {
    case VERSION:
        return fails("version") ? 0x30000 : 0x26005;
    case MAKE:
        return make(words);
    case REMOVE:
        return remove_segment((int64_t)words[0]);
    case GET:
        return get(words);
    case RELEASE:
        return release((int64_t)words[0]);
    case ATTACH:
        return attach(words);
    default:
        return -ENOTTY;
    }
}

int ioctl(int file, unsigned long call, ...)
{
    va_list arguments;
    va_start(arguments, call);
    uint64_t *words = va_arg(arguments, uint64_t *);
    va_end(arguments);
    if (call != PROCMAP_QUERY_CALL && (file != device || device < 0))
        return (int)syscall(SYS_ioctl, file, call, words);
    int result = call == PROCMAP_QUERY_CALL ? query_mapping(words) : serve(call, words);
    return result < 0 ? (errno = -result, -1) : result;
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, int) : 0;
    va_end(arguments);
    char setting[4096];
    if (strstr(path, "/proc/xpmem") == path || strcmp(path, "/proc/sys/kernel/numa_balancing") == 0) {
        snprintf(setting, sizeof setting, "%s%s", getenv("TEST_XPMEM_SETTINGS") ?: "/",
                 strcmp(path, "/proc/xpmem") ? strrchr(path, '/') : "");
        return openat(AT_FDCWD, setting, flags, mode);
    }
    if (strcmp(path, "/dev/xpmem") != 0)
        return openat(AT_FDCWD, path, flags, mode);
    if (fails("open"))
        return errno = EACCES, -1;
    opener = getuid();
    TELL("open\n");
    return device = openat(AT_FDCWD, "/dev/null", flags);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

int sysinfo(struct sysinfo *facts)
{
    int result = (int)syscall(SYS_sysinfo, facts);
    facts->totalswap = facts->freeswap = getenv("TEST_XPMEM_SWAP") ? 1 : 0;
    return result;
}

int uname(struct utsname *names)
{
    int result = (int)syscall(SYS_uname, names);
    const char *release = getenv("TEST_XPMEM_SWAP");
    if (release)
        snprintf(names->release, sizeof names->release, "%s", release);
    return result;
}
