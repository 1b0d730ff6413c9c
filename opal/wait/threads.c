#include "opal/wait/threads.h"

#include "opal/base/signals.h"
#include "opal/base/syscalls.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct proc_file {
    char text[8192];
};

#define MOST_THREADS_NOTED 1024

/* Those that a network and PMIx started in MPI_Init. They make no MPI call, and leave the program's memory
 * alone.
 */
static pid_t library_threads[16];
static int library_thread_count;
static pid_t earlier_threads[MOST_THREADS_NOTED];
static int earlier_thread_count;
static uint64_t earlier_activity;

/* Empty if it cannot be read. */
static const char *read_proc(struct proc_file *file, pid_t thread, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", thread, thread, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t bytes = fd < 0 ? 0 : read(fd, file->text, sizeof file->text - 1);
    if (fd >= 0)
        close(fd);
    file->text[OPAL_MAX(bytes, 0)] = '\0';
    return file->text;
}

static uint64_t field_of(const char *status, const char *key, int base)
{
    const char *found = strstr(status, key);
    return found ? strtoull(found + strlen(key), NULL, base) : 0;
}

static bool is_named(pid_t thread, const char *line)
{
    struct proc_file file;
    return strcmp(read_proc(&file, thread, "comm"), line) == 0;
}

/* 0 after the last. */
static pid_t next_thread(DIR *threads)
{
    for (const struct dirent *entry; (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            return (pid_t)strtol(entry->d_name, NULL, 10);
    return 0;
}

/* Returns how many there are, or -1 if they do not fit. */
static int list_threads(pid_t *list, int capacity)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return -1;
    int count = 0;
    for (pid_t thread; count >= 0 && (thread = next_thread(threads));)
        if (count == capacity)
            count = -1;
        else
            list[count++] = thread;
    closedir(threads);
    return count;
}

static bool is_among(pid_t thread, const pid_t *list, int count)
{
    for (int i = 0; i < count; i++)
        if (list[i] == thread)
            return true;
    return false;
}

static uint64_t switches_of(pid_t thread)
{
    struct proc_file file;
    return field_of(read_proc(&file, thread, "status"), "\nvoluntary_ctxt_switches:", 10);
}

static bool is_in_private_memory(uint64_t address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    char *line = NULL;
    size_t room = 0;
    bool private = false;
    while (getline(&line, &room, maps) > 0) {
        char *rest;
        uint64_t low = strtoull(line, &rest, 16), high = strtoull(rest + 1, &rest, 16);
        if (address >= low && address < high)
        private = rest[strlen(" rwx")] == 'p';
    }
    free(line);
    fclose(maps);
    return private;
}

/* A futex wait with no time limit, which no other process can end. */
static bool is_parked(pid_t thread)
{
    struct proc_file file;
    read_proc(&file, thread, "syscall");
    char *next = file.text;
    enum { CALL, ADDRESS, OPERATION, VALUE, TIMEOUT, WORDS };
    uint64_t words[WORDS];
    for (int i = 0; i < WORDS; i++)
        words[i] = strtoull(next, &next, 0);
    int command = (int)words[OPERATION] & FUTEX_CMD_MASK;
    if (words[CALL] != SYS_futex || words[TIMEOUT] || (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET))
        return false;
    return (words[OPERATION] & FUTEX_PRIVATE_FLAG) || is_in_private_memory(words[ADDRESS]);
}

/* Faults need a running thread. The others are handlers that runtimes set unasked, to end or to debug. */
static bool cannot_resume_work(int number, const struct sigaction *action)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGABRT, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < OPAL_COUNT_OF(faults); i++)
        if (number == faults[i])
            return true;
    if (opal_signal_is_ours(number, action))
        return true;
    Dl_info owner;
    const char *file = dladdr((void *)action->sa_handler, &owner) ? basename(owner.dli_fname) : "";
    return strstr(file, "libucs") || strstr(file, "libgfortran") ||
           (number == SIGINT && strstr(file, "python"));
}

/* A handler may wake a parked thread, whether a timer, a child, a file or a person sends the signal. */
static bool has_signal_handler(void)
{
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            action.sa_handler != SIG_IGN && !cannot_resume_work(number, &action))
            return true;
    }
    return false;
}

bool opal_other_threads_are_parked(const pid_t *known, int count, uint64_t *activity)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return false;
    bool parked = true;
    for (pid_t thread; parked && (thread = next_thread(threads));) {
        if (is_among(thread, known, count) || is_among(thread, library_threads, library_thread_count) ||
            is_named(thread, OPAL_HELPER_NAME "\n"))
            continue;
        parked = is_parked(thread) && !has_signal_handler();
        *activity += thread + switches_of(thread);
    }
    closedir(threads);
    return parked;
}

/* 0 if one of them is running. */
static uint64_t activity_of_earlier_threads(void)
{
    uint64_t activity = 1;
    for (int i = 0; i < earlier_thread_count; i++) {
        if (earlier_threads[i] == opal_gettid())
            continue;
        if (!is_parked(earlier_threads[i]))
            return 0;
        activity += switches_of(earlier_threads[i]);
    }
    return activity;
}

void opal_threads_before_init(void)
{
    earlier_thread_count = list_threads(earlier_threads, MOST_THREADS_NOTED);
    earlier_activity = earlier_thread_count < 0 ? 0 : activity_of_earlier_threads();
}

/* A thread of the program's that ran meanwhile may have started others; then only a name can tell. */
void opal_threads_after_init(void)
{
    pid_t threads[MOST_THREADS_NOTED];
    int count = list_threads(threads, MOST_THREADS_NOTED);
    bool all_ours = earlier_activity && activity_of_earlier_threads() == earlier_activity;
    for (int i = 0; i < count && library_thread_count < (int)OPAL_COUNT_OF(library_threads); i++)
        if (!is_among(threads[i], earlier_threads, earlier_thread_count) &&
            (all_ours || is_named(threads[i], "async\n")))
            library_threads[library_thread_count++] = threads[i];
}

pid_t opal_process_parent(pid_t pid)
{
    struct proc_file file;
    return (pid_t)field_of(read_proc(&file, pid, "status"), "\nPPid:", 10);
}

bool opal_process_descends_from(pid_t process, pid_t ancestor)
{
    while (process > 1 && process != ancestor)
        process = opal_process_parent(process);
    return process == ancestor;
}

bool opal_process_is_stopped(pid_t pid)
{
    struct proc_file file;
    return strcasestr(read_proc(&file, pid, "status"), "\nState:\tT") != NULL;
}

bool opal_process_expects_signal(pid_t pid, int number)
{
    struct proc_file file;
    const char *status = read_proc(&file, pid, "status");
    return (field_of(status, "\nSigCgt:", 16) | field_of(status, "\nSigBlk:", 16)) >> (number - 1) & 1;
}
