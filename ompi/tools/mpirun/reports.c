/* What the options ask mpirun to tell before the job starts. */
#include "ompi/tools/mpirun/mpirun.h"

#include <errno.h>
#include <hwloc.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In Open MPI's form, which scripts read. */
void report_allocation(const struct hosts *hosts)
{
    puts("\n======================   ALLOCATED NODES   ======================");
    for (const struct host *host = hosts->at; host < hosts->at + hosts->count; host++)
        printf("\t%s: slots=%d max_slots=%d slots_inuse=0 state=UP\n", host->name, host->slots,
               host->most_slots);
    puts("=================================================================");
    fflush(stdout);
}

void report_pid(const char *channel)
{
    if (!channel)
        return;
    FILE *file = strcmp(channel, "-") == 0   ? stdout
                 : strcmp(channel, "+") == 0 ? stderr
                                             : fopen(channel, "we");
    if (!file || fprintf(file, "%d\n", getpid()) < 0 || fflush(file) != 0)
        refuse("cannot write the process id to \"%.200s\": %s", channel, strerror(errno));
    if (file != stdout && file != stderr)
        fclose(file);
}

void report_placement(const struct options *options, const struct placement *placement, int index, int rank)
{
    if (!options->report_bindings && !options->display_map)
        return;
    char list[512] = "";
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    for (size_t cpu = 0; placement->cpus && cpu < placement->set_bytes * CHAR_BIT; cpu++)
        if (CPU_ISSET_S(cpu, placement->set_bytes, placement->cpus[index]))
            hwloc_bitmap_set(cpus, cpu);
    hwloc_bitmap_list_snprintf(list, sizeof list, cpus);
    hwloc_bitmap_free(cpus);
    const char *state = placement->cpus ? "is bound to processors " : "is not bound";
    if (options->report_bindings)
        say("rank %d %s%s", rank, state, list);
    if (!options->display_map)
        return;
    printf("%s  rank %d runs %s on %s, and %s%s\n", rank ? "" : "The job's map:\n", rank,
           options_program_of(options, rank)->argv.at[0], host_own_name(), state, list);
    fflush(stdout);
}
