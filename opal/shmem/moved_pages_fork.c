/* Giving a forked child a private copy of moved pages.
 *
 * The child inherits the copy and not the pages, so nothing that it writes can reach the parent. A fork
 * handler that runs before ours and touches them faults, and the fault puts the copy in place. */
#include "opal/base/fatal.h"
#include "opal/shmem/moved_pages.h"
#include "opal/shmem/segment_files.h"
#include "opal/wait/vci.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Lies in the page after the copy, since the heap may have moved. */
struct copy {
    struct opal_moved_piece piece;
    struct copy *next;
};

static struct copy *copies;
static pid_t parent;
static struct sigaction earlier;
static OPAL_THREAD_LOCAL bool forking;

static void make_copy(const struct opal_moved_piece *piece)
{
    char *bytes = mmap(NULL, piece->bytes + getpagesize(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED || !opal_segment_read(bytes, piece->offset, piece->bytes))
        opal_fatal("fork: cannot copy a window's pages for the child: %s", strerror(errno));
    struct copy *copy = (struct copy *)(bytes + piece->bytes);
    *copy = (struct copy){*piece, copies};
    copies = copy;
    madvise(piece->start, piece->bytes, MADV_DONTFORK);
}

/* UCX 1.13 hooks the C library's mremap, and drops the last argument. */
static bool put_in_place(char *bytes, const struct opal_moved_piece *piece)
{
    return syscall(SYS_mremap, bytes, piece->bytes, piece->bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                   piece->start) != -1;
}

static void finish(bool in_child)
{
    while (copies) {
        struct opal_moved_piece piece = copies->piece;
        char *bytes = (char *)copies - piece.bytes;
        copies = copies->next;
        if (!in_child)
            madvise(piece.start, piece.bytes, MADV_DOFORK);
        else if (!put_in_place(bytes, &piece) || mprotect(piece.start, piece.bytes, piece.protection))
            abort();
        size_t gone = in_child ? piece.bytes : 0;
        munmap(bytes + gone, piece.bytes - gone + getpagesize());
    }
}

/* A fault of any other kind happens again, and meets the program's own handler. */
static void on_fault(int number)
{
    if (getpid() != parent)
        finish(true);
    sigaction(number, &earlier, NULL);
}

static opal_locks held_before_fork;

static void stop_watching(void)
{
    struct sigaction present;
    sigaction(SIGSEGV, NULL, &present);
    if (present.sa_handler == on_fault)
        sigaction(SIGSEGV, &earlier, NULL);
    forking = false;
    /* Not by opal_leave_more: a child must not test the waits of threads that only its parent has. */
    opal_locks_release();
    opal_locks_acquire(held_before_fork);
}

static void before_fork(void)
{
    if (!opal_pages_have_moved())
        return;
    held_before_fork = opal_enter_more(OPAL_ALL_LOCKS);
    forking = true;
    parent = getpid();
    if (!opal_pages_visit(make_copy))
        opal_fatal("fork: cannot find a window's pages for the child, as /proc/self/maps cannot be read");
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, &earlier);
}

static void after_fork_in_parent(void)
{
    if (!forking)
        return;
    finish(false);
    stop_watching();
}

static void after_fork_in_child(void)
{
    if (!forking)
        return;
    finish(true);
    opal_pages_forget();
    stop_watching();
}

/* Handlers that are registered later prepare earlier, so the copy has what they wrote. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
