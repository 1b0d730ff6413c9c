#include "opal/wait/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

struct proc_file {
    char text[8192];
};

static pid_t ucx_thread;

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

void opal_threads_note_ucx(void)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return;
    for (pid_t thread; (thread = next_thread(threads));)
        if (thread != gettid() && is_named(thread, "async\n"))
            ucx_thread = thread;
    closedir(threads);
}

/* A futex wait with no time limit, which is private or else is pthread_join's wait on a thread's id. */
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
    return (words[OPERATION] & FUTEX_PRIVATE_FLAG) || tgkill(getpid(), (pid_t)words[VALUE], 0) == 0;
}

/* A timer's signal handler may wake a parked thread. */
static bool has_timer(void)
{
    struct proc_file file;
    struct itimerval timer;
    int fd = open("/proc/self/timers", O_RDONLY | O_CLOEXEC);
    bool listed = fd >= 0 && read(fd, file.text, 1) > 0;
    if (fd >= 0)
        close(fd);
    return listed || getitimer(ITIMER_REAL, &timer) != 0 || timerisset(&timer.it_value);
}

bool opal_other_threads_are_parked(const pid_t *known, int count, uint64_t *activity)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return false;
    bool parked = true;
    for (pid_t thread; parked && (thread = next_thread(threads));) {
        int i = 0;
        while (i < count && known[i] != thread)
            i++;
        if (i < count || thread == ucx_thread || is_named(thread, OPAL_HELPER_NAME "\n"))
            continue;
        struct proc_file file;
        parked = is_parked(thread) && !has_timer();
        *activity += thread + field_of(read_proc(&file, thread, "status"), "\nvoluntary_ctxt_switches:", 10);
    }
    closedir(threads);
    return parked;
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
