/* Jobs of several hosts whose ranks each have an mpirun as their parent: under srun, and wherever another
 * engine cannot do what the options ask. */
#pragma once

#include "ompi/tools/mpirun/mpirun.h"

#include <event2/buffer.h>

#define PROXY_OPTION "--as-proxy"

/* A proxy's line has this mark, the rank and a note: one of opal/pm/notes.h, or of those below. */
#define PROXY_MARK "\037oriel "
#define PROXY_STEP "step "       /* and Slurm's name for it */
#define PROXY_PROCESS "process " /* and the job's size, and the rank's process id, host and executable */
#define PROXY_WARNING "warning " /* and a text, of which mpirun prints the job's first */
#define PROXY_EXIT "exit "       /* and the rank's process id, state and wait status */

struct proxy_task {
    struct options options;
    const char *rank_variable; /* in which the engine gives the rank */
    int size;                  /* 0 if only the engine knows */
    bool under_srun;
    int release_signal; /* for ranks that are held for a debugger, or 0 */
    bool binds;         /* the proxy does, and not the engine */
};

/* proxy_command.c: adds the words that start a proxy, or reads those after PROXY_OPTION. */
void proxy_command_write(struct words *command, struct proxy_task *task);
void proxy_command_read(struct proxy_task *task, char **words);

/* proxy.c and follow.c: each returns its process's exit status. */
int proxy_run(char **words);
int follow_engine(const struct options *options, char **command);
/* The signal by which mpirun tells the proxies to release ranks that are held for a debugger. */
int proxy_release_signal(const char *engine);

/* srun.c */
void srun_add_arguments(struct words *command, const struct options *options, const struct hosts *hosts);
void srun_signal_ranks(const char *step, int number);
/* Where Slurm cannot bind, srun says so even when it is told not to. */
void srun_drop_needless_notice(struct evbuffer *errors);
