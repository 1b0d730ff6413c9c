/* Finding the process that called MPI_Init. A wrapper may lie between it and us, and in a container it knows
 * itself by a number that here belongs to some other process. */
#include "ompi/tools/mpirun/mpirun.h"
#include "opal/wait/threads.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What getpid returns there, or 0 if it has gone. */
static pid_t own_number_of(pid_t process)
{
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/%d/status", process);
    FILE *status = fopen(path, "re");
    if (!status)
        return 0;
    while (fgets(line, sizeof line, status))
        if (starts_with(line, "NSpid:\t"))
            process = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
    fclose(status);
    return process;
}

pid_t rank_process_of(pid_t child, pid_t own_number)
{
    if (own_number <= 0 || own_number == child || opal_process_descends_from(own_number, child))
        return own_number;
    pid_t found = 0;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && !found && (entry = readdir(processes));) {
        pid_t candidate = (pid_t)strtol(entry->d_name, NULL, 10);
        if (candidate > 0 && own_number_of(candidate) == own_number &&
            opal_process_descends_from(candidate, child))
            found = candidate;
    }
    if (processes)
        closedir(processes);
    return found;
}

char *rank_process_executable(pid_t process)
{
    char path[64], target[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/exe", process);
    ssize_t length = readlink(path, target, sizeof target);
    return length > 0 ? formatted("%.*s", (int)length, target) : NULL;
}
