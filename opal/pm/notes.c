#include "opal/pm/notes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int notes = -1;
static bool announced;

static bool is_the_pipe(const struct stat *status, ino_t inode)
{
    return S_ISFIFO(status->st_mode) && status->st_ino == inode;
}

pid_t opal_notes_open(void)
{
    char *text = getenv(OPAL_ENV_NOTES), path[64];
    if (!text)
        return 0;
    pid_t reader = (pid_t)strtol(text, &text, 10);
    int fd = (int)strtol(text, &text, 10);
    ino_t inode = strtoull(text, NULL, 10);
    unsetenv(OPAL_ENV_NOTES);
    /* A wrapper may have closed the descriptor. */
    snprintf(path, sizeof path, "/proc/%d/fd/%d", reader, fd);
    struct stat status;
    if (fstat(fd, &status) == 0 && is_the_pipe(&status, inode) && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0)
        notes = fd;
    else if (stat(path, &status) == 0 && is_the_pipe(&status, inode))
        notes = open(path, O_WRONLY | O_CLOEXEC);
    return notes < 0 ? 0 : reader;
}

void opal_notes_announce(void)
{
    opal_note(OPAL_NOTE_INIT "%d", getpid());
    announced = true;
}

void opal_notes_close(void)
{
    if (announced)
        opal_note(OPAL_NOTE_FINALIZE);
    if (notes >= 0)
        close(notes);
    notes = -1;
}

bool opal_notes_are_read(void)
{
    return notes >= 0;
}

bool opal_notes_are_locked(void)
{
    return notes >= 0 && flock(notes, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

void opal_note(const char *format, ...)
{
    char line[PIPE_BUF / 8];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (notes >= 0)
        dprintf(notes, "%s\n", line);
}
