/* mpirun's parts: the command line, placing ranks on cores, starting them, their output, and their end. */
#pragma once

#include "ompi/tools/mpirun/host_list.h"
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

struct output_options {
    enum { TAG_NONE, TAG_STREAM, TAG_RANK, TAG_DETAILED } tag;
    bool timestamp, merge, raw;
    const char *folder; /* takes 1/rank.N/stdout and stderr */
    const char *stem;   /* of STEM.N.out and STEM.N.err */
    bool only_to_files;
};

/* A line of a rankfile. */
struct pin {
    char *host, *slots, *where;
};

enum scheduler { SCHEDULER_NONE, SCHEDULER_SLURM, SCHEDULER_OTHER };

struct options {
    struct program *programs;
    int program_count;
    struct words exports; /* for every program */
    struct words hidden;  /* NAME=VALUE that the ranks inherit, but srun must not see */
    const char *bind_to, *map_by, *rank_by, *cpu_set, *hostfile, *rankfile, *prefix;
    struct pin *pins; /* by rank, from the rankfile */
    int ranks_per_node, timeout_seconds;
    int stdin_rank; /* -1: none */
    struct output_options output;
    struct words prrte_settings; /* the names given to --prtemca that mean nothing to us */
    bool hydra_hosts;            /* hosts are filled in turn, again and again, as Hydra does */
    const char *hydra_slots;     /* then the hosts as given, if ranks outnumber their slots */
    enum scheduler scheduler;    /* whose allocation we are in */
    bool check, report_bindings, display_map, verbose, stack_traces, hardware_threads,
        refuse_oversubscription;
};

/* text.c: prints "mpirun: <message>" at once. While ranks run, output_say does that. */
void say(const char *format, ...) OPAL_PRINTF(1, 2);
#define refuse(...) (say(__VA_ARGS__), exit(EXIT_FAILURE))
char *formatted(const char *format, ...) OPAL_PRINTF(1, 2);
void words_add(struct words *words, const char *word);
/* In either case. `text` may be NULL. */
bool starts_with(const char *text, const char *word);
/* Refuses anything but a whole number within the bounds. */
int number_for(const char *what, const char *text, int least, int most);
/* Calls `take` with each line that has more than a comment. `where` is "path:number". Refuses a bad file. */
void read_lines(const char *what, const char *path, void (*take)(void *state, char *line, char *where),
                void *state);
/* Returns a path by which a program that we start can read the lines, and which nobody needs to remove. */
char *write_nameless_file(const struct words *lines);

/* options.c: --mca settings go straight into our environment, which ranks inherit. */
void options_parse(struct options *options, char **argv);
int options_ranks(const struct options *options);
/* The last program takes any rank beyond the others'. */
struct program *options_program_of(const struct options *options, int rank);

/* output_options.c: Open MPI's "tag,timestamp,dir=out:nocopy". */
void output_options_parse(struct output_options *output, const char *list);
/* "out:nocopy" */
void output_options_set_folder(struct output_options *output, const char *setting);
/* NULL if the stream goes to no file. Makes the folders on the way. `rank` is a number, or a pattern. */
char *output_options_path(const struct output_options *output, const char *rank, int sink_fd);

/* rankfile.c: reads the pins, and fills in a missing rank count. */
void rankfile_read(struct options *options);
/* The path of a copy in which hosts have their names, since an engine may not know what +n1 counts in. */
const char *rankfile_for_engine(const struct options *options);

/* allocation.c: adds the allocation's hosts, if there is one. */
enum scheduler allocation_read(struct hosts *hosts);

/* slurm_lists.c: each takes the name of a variable, and refuses a bad list. The second returns 0 past its
 * end. */
void slurm_add_nodes(struct hosts *hosts, const char *variable);
int slurm_count_at(const char *variable, int index);

/* hosts.c: fills in the scheduler, and rank counts that slots imply. Returns the hosts, with slots for every
 * rank, or none if the whole job is for this host. */
struct hosts hosts_plan(struct options *options);

/* host_order.c: by rank, an index into those hosts. */
int *hosts_place_ranks(const struct options *options, const struct hosts *hosts);

/* engine.c: runs an installed launcher that can reach other hosts, and returns mpirun's exit status. Unless
 * the ranks need proxies, it becomes that launcher. */
int engine_run(const struct options *options, const struct hosts *hosts);
bool engine_is_srun(const struct options *options);
/* For a job that PRRTE does not start. */
void engine_warn_of_unused_settings(const struct options *options);

/* placement.c: fills in missing rank counts, and chooses each rank's processors. */
struct placement {
    cpu_set_t **cpus; /* by rank; NULL if ranks are not bound */
    size_t set_bytes;
    bool oversubscribed;
};
struct placement placement_plan(struct options *options);
/* Prints what the options ask to be told of the placement's `index`th rank, which is `rank` in the job. */
void placement_report(const struct options *options, const struct placement *placement, int index, int rank);
/* Refuses what every host would. */
void placement_check_options(struct options *options);
/* What --map-by ppr gives a host like this one. */
int placement_ranks_per_host(struct options *options);

/* redirect.c: sets our environment so that programs built against Open MPI load Oriel. */
void redirect_libraries(void);

/* search.c: fills in the program's path, or refuses. */
void search_for(struct program *program);
bool is_on_path(const char *name);

/* job.c */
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
/* Fills in the ranks and the event loop, for the options and size that are there. */
void job_open(struct job *job);
/* Refuses a negative descriptor, with errno as the reason. */
struct event *job_watch(struct job *job, int fd, event_callback_fn on_readable);

/* spawn.c */
void spawn_all(struct job *job, const struct placement *placement);
struct rank_numbers {
    int rank, size, local_rank, local_size, appnum;
};
void spawn_set_variables(const struct program *program, struct rank_numbers numbers);
/* These two are for a new child. It gets the signal when its parent ends. */
void spawn_die_with(pid_t parent, int number);
_Noreturn void spawn_execute(const struct program *program);

/* input.c: returns the descriptor that the rank reads, or -1. */
int input_open(struct job *job, int rank);

/* output.c: ranks' output reaches ours in whole lines. */
void output_init(struct job *job);
/* Returns the descriptor that the rank writes, or -1. */
int output_open(struct job *job, int rank, int sink_fd);
/* A message of our own, on a new line after what the ranks have written so far. */
void output_say(const char *format, ...) OPAL_PRINTF(1, 2);
/* The same, with no name in front. */
void output_print_line(const char *line);
/* Takes in what the ranks have written so far. */
void output_catch_up(void);
/* Takes in the last of it, unfinished lines too. The event loop then delivers it. */
void output_close(void);
bool output_is_delivered(void);

/* supervise.c: watch before spawning, so that no exit is missed; run returns mpirun's exit status. */
void supervise_watch(struct job *job);
int supervise_run(struct job *job);

/* ending.c */
struct ending {
    int status; /* for mpirun, if this is the first failure; 0 if it is none */
    bool ends_the_job;
    char *text;
};
struct ending ending_of(int rank, pid_t pid, enum opal_rank_state state, int wait_status);

/* notes.c: the first returns the descriptor to watch; ranks that start afterwards can write notes. */
int notes_open(void);
void notes_read(void (*take)(const char *note));
/* Ignores all notes but the checker's. */
void notes_keep_summary(const char *note);
/* `was_cut_short` if a rank ran on Oriel, and the job ended early. Fails the job if nothing was checked. */
const char *notes_closing_line(bool was_cut_short, int *exit_status);
