/* mpirun's parts: the command line, placing ranks on cores, starting them, their output, and their end. */
#pragma once

#include "opal/pm/proc_table.h"

#include <event2/event.h>
#include <sched.h>
#include <sys/types.h>

#define MPIRUN_MAX_RANKS 4096
/* A shell's exit statuses. */
enum { MPIRUN_CANNOT_EXECUTE = 126, MPIRUN_NOT_FOUND = 127 };

/* A list that ends with NULL, once it has any word. */
struct words {
    char **at;
    int count;
};

/* One of the programs that `:` separates. */
struct program {
    int ranks;            /* 0: one for each slot */
    struct words argv;    /* the program and its arguments */
    struct words exports; /* NAME=VALUE */
    struct words hosts;   /* the lists given to -H */
    char *own_slots;      /* "name:slots,...", if each program has hosts of its own */
    const char *folder;
    char *path;
};

struct options {
    struct program *programs;
    int program_count;
    const char *bind_to, *map_by, *hostfile;
    int ranks_per_node, timeout_seconds;
    int stdin_rank; /* -1: none */
    bool report_bindings, tag_output, hardware_threads, refuse_oversubscription;
};

/* text.c: prints "mpirun: <message>" at once. While ranks run, output_say does that. */
void say(const char *format, ...) OPAL_PRINTF(1, 2);
#define refuse(...) (say(__VA_ARGS__), exit(EXIT_FAILURE))
char *formatted(const char *format, ...) OPAL_PRINTF(1, 2);
void words_add(struct words *words, const char *word);
/* Refuses anything but a whole number within the bounds. */
int number_for(const char *what, const char *text, int least, int most);

/* options.c: --mca settings go straight into our environment, which ranks inherit. */
void options_parse(struct options *options, char **argv);
int options_ranks(const struct options *options);

/* hosts.c: reads -H and --hostfile, and fills in rank counts that slots imply. Returns the hosts as
 * "name:slots,...", with slots for every rank, or NULL if the whole job is for this host. */
char *hosts_plan(struct options *options);

/* engine.c: becomes an installed launcher that can reach other hosts. */
_Noreturn void engine_run(const struct options *options, char *hosts);

/* placement.c: fills in missing rank counts, and chooses each rank's processors. */
struct placement {
    cpu_set_t **cpus; /* by rank; NULL if ranks are not bound */
    size_t set_bytes;
    bool oversubscribed;
};
struct placement placement_plan(struct options *options);

/* redirect.c: sets our environment so that programs built against Open MPI load Oriel. */
void redirect_libraries(void);

/* search.c: fills in the program's path, or refuses. */
void search_for(struct program *program);
bool is_on_path(const char *name);

/* spawn.c */
struct rank {
    pid_t pid; /* also its process group */
    bool exited;
};
struct job {
    const struct options *options;
    struct event_base *events;
    struct opal_proc_table *proc_table;
    struct rank *ranks;
    int size, running;
};
void spawn_all(struct job *job, const struct placement *placement);

/* input.c: returns the descriptor that the rank reads, or -1. */
int input_open(struct job *job, int rank);

/* output.c: ranks' output reaches ours in whole lines. */
void output_init(struct job *job);
/* Returns the descriptor that the rank writes, or -1. */
int output_open(struct job *job, int rank, int sink_fd);
/* A message of our own, on a new line after what the ranks have written so far. */
void output_say(const char *format, ...) OPAL_PRINTF(1, 2);
/* Takes in the last of it, unfinished lines too. The event loop then delivers it. */
void output_close(void);
bool output_is_delivered(void);

/* supervise.c: watch before spawning, so that no exit is missed; run returns mpirun's exit status. */
void supervise_watch(struct job *job);
int supervise_run(struct job *job);
