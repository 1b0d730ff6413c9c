#include "opal/shmem/move_blockers.h"

#include "opal/base/proc_status.h"
#include "opal/base/syscalls.h"
#include "opal/base/timing.h"
#include "opal/shmem/mappings.h"
#include "opal/transport/rdma.h"
#include "opal/wait/threads.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/major.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define UNREADABLE "/proc cannot be read"
#define LARGEST_STACK_GUARD (64 << 10)

struct opal_page_range opal_whole_pages(const void *base, size_t bytes)
{
    uintptr_t page = getpagesize(), start = opal_align_up((uintptr_t)base, page);
    return (struct opal_page_range){(char *)start, (char *)OPAL_MAX(start, ((uintptr_t)base + bytes) & -page),
                                    false};
}

/* A program that takes a function's address has a stub for it, which is no definition. */
static bool is_from_glibc(const char *name)
{
    Dl_info owner;
    const ElfW(Sym) *symbol = NULL;
    return dladdr1(dlsym(RTLD_DEFAULT, name), &owner, (void **)&symbol, RTLD_DL_SYMENT) &&
           (strstr(owner.dli_fname, "/libc.so") || (symbol && symbol->st_shndx == SHN_UNDEF));
}

/* Others count on MADV_DONTNEED to zero pages, or keep a shadow of them. Valgrind replaces no symbol. */
static bool malloc_is_from_glibc(void)
{
    return is_from_glibc("malloc") && is_from_glibc("malloc_usable_size") &&
           !strstr(getenv("LD_PRELOAD") ?: "", "vgpreload");
}

/* Before each glibc block lie two words. In one with a mapping of its own, they give the distance from the
 * mapping's start to them and, with a flag, from them to its end. */
struct opal_page_range opal_own_pages(const void *base, size_t bytes)
{
    enum { FLAGS = 7, HAS_OWN_MAPPING = 2, MOST_PADDING = 64 };
    struct opal_page_range range = opal_whole_pages(base, bytes);
    const size_t *header = (const size_t *)base - 2;
    size_t page = getpagesize();
    struct opal_mapping mapping;
    if (range.start == range.end || (uintptr_t)base % (2 * sizeof(size_t)) || !malloc_is_from_glibc() ||
        !opal_mapping_find(header, &mapping) || mapping.start > (const char *)header ||
        mapping.protection != (PROT_READ | PROT_WRITE))
        return range;
    size_t lead = header[0], rest = header[1] & ~(size_t)FLAGS, used = bytes + 2 * sizeof(size_t);
    if ((header[1] & FLAGS) != HAS_OWN_MAPPING || lead != (uintptr_t)header % page || (lead + rest) % page ||
        rest < used)
        return range;
    range.start = (char *)((uintptr_t)base & -page);
    range.is_block = true;
    if (rest - used < page + (lead ? lead + MOST_PADDING : 0) + sizeof(size_t) * 2)
        range.end = (char *)opal_align_up((uintptr_t)base + bytes, page);
    return range;
}

bool opal_pages_on_this_stack(struct opal_page_range range)
{
    struct opal_mapping stack;
    pthread_attr_t attributes;
    if (opal_gettid() == getpid() || pthread_getattr_np(pthread_self(), &attributes)) {
        if (!opal_mapping_find(__builtin_frame_address(0), &stack))
            return true;
    } else {
        size_t bytes;
        pthread_attr_getstack(&attributes, (void **)&stack.start, &bytes);
        pthread_attr_destroy(&attributes);
        stack.end = stack.start + bytes;
    }
    return range.start < stack.end && stack.start < range.end;
}

static bool is_among(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(word, words[i]) == 0)
            return true;
    return false;
}

/* The others say that it is locked, merged, watched, or treated in its own way by fork or in a core dump. */
static bool has_plain_flags(char *flags, bool *wants_huge_pages)
{
    static const char *const plain[] = {"rd", "wr", "mr", "mw", "me", "ac", "nr", "sd", "hg"};
    for (char *rest, *flag = strtok_r(flags, " \n", &rest); flag; flag = strtok_r(NULL, " \n", &rest)) {
        *wants_huge_pages |= strcmp(flag, "hg") == 0;
        if (!is_among(flag, plain, OPAL_COUNT_OF(plain)))
            return false;
    }
    return true;
}

static bool has_default_policy(const char *address)
{
    int policy = MPOL_DEFAULT;
    syscall(SYS_get_mempolicy, &policy, NULL, 0, address, MPOL_F_ADDR);
    return policy == MPOL_DEFAULT;
}

/* A copy would land on the calling thread's node. */
static bool is_on_this_numa_node(struct opal_page_range range)
{
    enum { SAMPLES = 8 };
    void *pages[SAMPLES];
    int nodes[SAMPLES];
    unsigned here;
    for (int i = 0; i < SAMPLES; i++)
        pages[i] = range.start + (range.end - range.start - 1) / (SAMPLES - 1) * i;
    if (syscall(SYS_getcpu, NULL, &here, NULL) || syscall(SYS_move_pages, 0, SAMPLES, pages, NULL, nodes, 0))
        return true; /* the kernel knows no NUMA */
    for (int i = 0; i < SAMPLES; i++)
        if (nodes[i] >= 0 && nodes[i] != (int)here)
            return false;
    return true;
}

/* A thread's stack lies above a guard page. The kernel may have joined a malloc block above with it. */
static bool is_a_threads_stack(const struct opal_mapping *below, const struct opal_mapping *mapping)
{
    return below->end == mapping->start && !below->protection &&
           below->end - below->start <= LARGEST_STACK_GUARD;
}

static const char *hazard_of_mappings(FILE *smaps, struct opal_page_range range, bool *wants_huge_pages)
{
    char *line = NULL;
    size_t capacity = 0;
    const char *blocker = NULL;
    struct opal_mapping mapping = {0}, below = {0}, next;
    while (!blocker && mapping.start < range.end && getline(&line, &capacity, smaps) > 0) {
        if (opal_mapping_parse(line, &next)) {
            below = mapping;
            mapping = next;
        } else if (mapping.end <= range.start || mapping.inode || strncmp(line, "VmFlags:", 8) != 0) {
            continue;
        } else if (strstr(line, " gd") || (!range.is_block && is_a_threads_stack(&below, &mapping))) {
            blocker = "it is a stack";
        } else if (!has_plain_flags(line + 8, wants_huge_pages)) {
            blocker = "it is locked, or the program has given advice about it";
        } else if (!has_default_policy(OPAL_MAX(mapping.start, range.start))) {
            blocker = "it has a NUMA policy";
        }
    }
    free(line);
    return blocker;
}

const char *opal_blocker_of_memory(struct opal_page_range range, bool *wants_huge_pages)
{
    if (!malloc_is_from_glibc())
        return "malloc is not glibc's";
    if (!is_on_this_numa_node(range))
        return "it lies on another NUMA node";
    FILE *smaps = fopen("/proc/self/smaps", "re");
    if (!smaps)
        return UNREADABLE;
    const char *blocker = hazard_of_mappings(smaps, range, wants_huge_pages);
    fclose(smaps);
    return blocker;
}

uint64_t opal_blockers_cost_ns(void)
{
    uint64_t kibibytes = opal_proc_status_sum("RssAnon:", "RssShmem:");
    return OPAL_MIN(kibibytes, UINT32_MAX) * OPAL_WALK_NS_PER_KIB;
}

/* Drivers may pin pages without counting them, so only what is known not to is let pass. */
static bool may_pin(int folder, const char *descriptor)
{
    static const char *const harmless[] = {"[eventfd]",  "[eventpoll]", "[timerfd]",
                                           "[signalfd]", "[pidfd]",     "inotify"};
    char target[64] = "", prefix[] = "anon_inode:";
    struct stat status;
    if (readlinkat(folder, descriptor, target, sizeof target - 1) < 0)
        return false;
    if (strstr(target, prefix) == target)
        return !is_among(target + strlen(prefix), harmless, OPAL_COUNT_OF(harmless));
    if (strstr(target, "/dev/") != target || fstatat(folder, descriptor, &status, 0) ||
        !S_ISCHR(status.st_mode))
        return false;
    unsigned driver = major(status.st_rdev);
    return driver != MEM_MAJOR && driver != TTY_MAJOR && driver != TTYAUX_MAJOR &&
           driver - UNIX98_PTY_SLAVE_MAJOR >= UNIX98_PTY_MAJOR_COUNT;
}

static const char *hazard_of_descriptors(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return UNREADABLE;
    const struct dirent *entry;
    while ((entry = readdir(descriptors)) && !may_pin(dirfd(descriptors), entry->d_name))
        continue;
    closedir(descriptors);
    return entry ? "a device or an io_uring that could pin it is open" : NULL;
}

/* An AIO context has no descriptor, and a ring may have given up its own. */
static const char *hazard_of_rings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return UNREADABLE;
    bool found = false;
    for (char line[512]; !found && fgets(line, sizeof line, maps);)
        found = strstr(line, "/[aio]") || strstr(line, "[io_uring]");
    fclose(maps);
    return found ? "an AIO context or an io_uring could pin it" : NULL;
}

const char *opal_blocker_of_pins(struct opal_page_range range)
{
    if (opal_rdma_has_registered(range.start, range.end))
        return "the network has registered it";
    if (opal_proc_status_sum("VmPin:", "VmLck:"))
        return "the process has pinned or locked pages";
    return hazard_of_descriptors() ?: hazard_of_rings();
}

/* One thread may have woken another that the first look had passed, and gone to sleep itself. */
const char *opal_blocker_of_threads(void)
{
    pid_t self = opal_gettid();
    uint64_t before = 0, after = 0;
    bool parked = opal_other_threads_are_parked(&self, 1, &before) &&
                  opal_other_threads_are_parked(&self, 1, &after) && before == after;
    return parked ? NULL : "another thread is running, or a signal could wake one";
}
