/* The hosts and slots that a batch scheduler has given this job. */
#include "ompi/tools/mpirun/mpirun.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

static const char *value_of(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static void add_slots(struct hosts *hosts, char *name, const char *slots, const char *where)
{
    char *what = formatted("%s: the number of slots", where);
    hosts_add(hosts, (struct host){.name = name, .slots = number_for(what, slots ?: "", 1, MPIRUN_MAX_RANKS)},
              where);
    free(what);
}

/* A host's name for each of its slots. */
static void read_names(void *hosts, char *line, char *where)
{
    for (char *rest = NULL, *name = strtok_r(line, BLANKS, &rest); name; name = strtok_r(NULL, BLANKS, &rest))
        add_slots(hosts, name, "1", where);
}

static void read_node_line(void *hosts, char *line, char *where)
{
    char *rest = NULL, *name = strtok_r(line, BLANKS, &rest);
    if (strtok_r(NULL, BLANKS, &rest))
        refuse("%s: expected one host name on the line", where);
    add_slots(hosts, name, "1", where);
}

/* "HOST SLOTS QUEUE BINDING" */
static void read_grid_engine_line(void *hosts, char *line, char *where)
{
    char *rest = NULL, *name = strtok_r(line, BLANKS, &rest);
    add_slots(hosts, name, strtok_r(NULL, BLANKS, &rest), where);
}

/* "HOST SLOTS HOST SLOTS ..." */
static void read_pairs(void *hosts, char *list, char *where)
{
    for (char *rest = NULL, *name = strtok_r(list, BLANKS, &rest); name; name = strtok_r(NULL, BLANKS, &rest))
        add_slots(hosts, name, strtok_r(NULL, BLANKS, &rest), where);
}

/* Inside a step, srun has replaced the job's task counts by the step's, but not its list of nodes. */
static void read_slurm(struct hosts *hosts, const char *nodes_variable)
{
    const char *tasks_variable = "SLURM_TASKS_PER_NODE";
    if (!value_of(tasks_variable))
        refuse("%s is set, but %s is not", nodes_variable, tasks_variable);
    slurm_add_nodes(hosts, nodes_variable);
    if (value_of("SLURM_STEP_NODELIST") && !slurm_count_at(tasks_variable, hosts->count - 1)) {
        hosts->count = 0;
        nodes_variable = "SLURM_STEP_NODELIST";
        slurm_add_nodes(hosts, nodes_variable);
    }
    for (int i = 0; i < hosts->count; i++)
        if (!(hosts->at[i].slots = slurm_count_at(tasks_variable, i)))
            refuse("%s names %d nodes, but %s has counts for %d", nodes_variable, hosts->count,
                   tasks_variable, i);
    if (slurm_count_at(tasks_variable, hosts->count))
        refuse("%s has more counts than %s has nodes", tasks_variable, nodes_variable);
}

enum scheduler allocation_read(struct hosts *hosts)
{
    static const struct {
        const char *variable;
        bool names_a_file;
        void (*read)(void *hosts, char *text, char *where);
    } sources[] = {{"PBS_NODEFILE", true, read_node_line},
                   {"LSB_DJOB_HOSTFILE", true, read_node_line},
                   {"LSB_MCPU_HOSTS", false, read_pairs},
                   {"LSB_HOSTS", false, read_names},
                   {"PE_HOSTFILE", true, read_grid_engine_line}};
    /* Slurm comes first, because it can imitate PBS for the sake of old scripts. */
    const char *nodes = value_of("SLURM_JOB_NODELIST") ? "SLURM_JOB_NODELIST" : "SLURM_NODELIST";
    if (value_of(nodes)) {
        read_slurm(hosts, nodes);
        return SCHEDULER_SLURM;
    }
    for (size_t i = 0; i < OPAL_COUNT_OF(sources); i++) {
        const char *variable = sources[i].variable, *value = value_of(variable);
        if (!value)
            continue;
        if (sources[i].names_a_file)
            read_lines(formatted("allocation in %s,", variable), value, sources[i].read, hosts);
        else
            sources[i].read(hosts, formatted("%s", value), formatted("%s", variable));
        if (!hosts->count)
            refuse("the allocation in %s names no host", variable);
        return SCHEDULER_OTHER;
    }
    return SCHEDULER_NONE;
}
