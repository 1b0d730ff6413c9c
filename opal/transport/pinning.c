#include "opal/transport/pinning.h"

#include "opal/base/proc_status.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static size_t limit = SIZE_MAX, headroom;

/* CAP_IPC_LOCK lifts the limit, but not from within a user namespace; so the kernel is asked. No page is
 * touched. */
static bool may_lock_beyond(size_t bytes)
{
    bytes += getpagesize();
    void *range = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED)
        return false;
    bool locked = syscall(SYS_mlock2, range, bytes, MLOCK_ONFAULT) == 0;
    munmap(range, bytes);
    return locked;
}

const char *opal_raise_pin_limit(size_t needed)
{
    struct rlimit locked;
    getrlimit(RLIMIT_MEMLOCK, &locked);
    locked.rlim_cur = locked.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &locked);
    bool is_ample = locked.rlim_cur / getpagesize() >= (rlim_t)sysconf(_SC_PHYS_PAGES);
    limit = is_ample || may_lock_beyond(locked.rlim_cur) ? SIZE_MAX : locked.rlim_cur;
    headroom = needed / 2;
    static char complaint[128];
    snprintf(complaint, sizeof complaint, "`ulimit -l` allows %zu KiB of locked memory, and RDMA needs %zu",
             limit >> 10, needed >> 10);
    return limit < needed ? complaint : NULL;
}

bool opal_pinning_is_limited(void)
{
    return limit != SIZE_MAX;
}

/* The kernel's count includes the library's buffers and its cache of registrations, as ours would not. */
static size_t pinned_bytes(void)
{
    uint64_t kibibytes = opal_proc_status_sum("VmPin:", NULL);
    return kibibytes == OPAL_PROC_STATUS_UNREADABLE ? limit : kibibytes << 10;
}

bool opal_may_pin(size_t bytes)
{
    return limit == SIZE_MAX || pinned_bytes() + bytes + headroom <= limit;
}
