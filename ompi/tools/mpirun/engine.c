/* Jobs of several hosts: our command line, said again to PRRTE, Open MPI's mpirun or Hydra. */
#include "ompi/tools/mpirun/mpirun.h"
#include "opal/param/param.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct words command;

#define ADD(...) add_words((const char *const[]){__VA_ARGS__, NULL})
static void add_words(const char *const *words)
{
    while (*words)
        words_add(&command, *words++);
}

static void add_program(const struct options *options, const struct program *program, const char *wdir_flag)
{
    ADD("-n", formatted("%d", program->ranks));
    if (program->folder)
        ADD(wdir_flag, program->folder);
    /* Hydra does not look in the current folder. */
    const char *name = program->argv.at[0];
    bool only_here = !strchr(name, '/') && !program->folder && !is_on_path(name) && access(name, X_OK) == 0;
    ADD(only_here ? formatted("./%s", name) : name);
    add_words((const char *const *)program->argv.at + 1);
    if (program < options->programs + options->program_count - 1)
        ADD(":");
}

/* These engines pass on only the variables that they are told to. */
static void export_our_settings(void)
{
    for (char **variable = environ; *variable; variable++) {
        int length = (int)strcspn(*variable, "=");
        if (strncmp(*variable, "LD_AUDIT=", length + 1) == 0 ||
            strncmp(*variable, "GLIBC_TUNABLES=", length + 1) == 0 ||
            strncmp(*variable, "OMPI_MCA_", strlen("OMPI_MCA_")) == 0)
            ADD("-x", formatted("%.*s", length, *variable));
    }
}

static void speak_open_mpi(const struct options *options, const char *hosts, bool is_prrte)
{
    ADD("--allow-run-as-root", "--stdin",
        options->stdin_rank < 0 ? "none" : formatted("%d", options->stdin_rank));
    if (*opal_param.plm_rsh_agent)
        setenv(is_prrte ? "PRTE_MCA_plm_ssh_agent" : "OMPI_MCA_plm_rsh_agent", opal_param.plm_rsh_agent, 1);
    ADD("--map-by", options->map_by ?: "slot");
    if (options->bind_to)
        ADD("--bind-to", options->bind_to);
    else /* the engine knows only the slots, which we may have raised past a host's cores */
        ADD("--bind-to", "core:overload-allowed");
    if (options->hardware_threads)
        ADD("--use-hwthread-cpus");
    if (options->report_bindings)
        is_prrte ? ADD("--display", "bind") : ADD("--report-bindings");
    if (options->tag_output)
        is_prrte ? ADD("--output", "tag") : ADD("--tag-output");
    if (options->timeout_seconds)
        ADD("--timeout", formatted("%d", options->timeout_seconds));
    for (const struct program *program = options->programs;
         program < options->programs + options->program_count; program++) {
        ADD("--host", program->own_slots ?: hosts);
        export_our_settings();
        for (int i = 0; i < program->exports.count; i++)
            ADD("-x", program->exports.at[i]);
        add_program(options, program, "--wdir");
    }
}

static void speak_hydra(const struct options *options, const char *hosts)
{
    ADD("-hosts", hosts);
    if (*opal_param.plm_rsh_agent)
        ADD("-launcher", "rsh", "-launcher-exec", opal_param.plm_rsh_agent);
    if (options->map_by && strcasecmp(options->map_by, "node") == 0)
        ADD("-ppn", "1");
    else if (options->map_by && strchr(options->map_by, ':'))
        refuse("Hydra has nothing like --map-by %s", options->map_by);
    else if (options->map_by && strcasecmp(options->map_by, "slot") != 0)
        ADD("-map-by", options->map_by);
    if (options->bind_to)
        ADD("-bind-to", formatted("%.*s", (int)strcspn(options->bind_to, ":"), options->bind_to));
    if (options->report_bindings)
        setenv("HYDRA_TOPO_DEBUG", "1", 1);
    if (options->tag_output)
        ADD("-prepend-rank");
    if (options->timeout_seconds)
        putenv(formatted("MPIEXEC_TIMEOUT=%d", options->timeout_seconds));
    if (options->stdin_rank > 0)
        refuse("Hydra gives standard input only to rank 0");
    for (const struct program *program = options->programs;
         program < options->programs + options->program_count; program++) {
        for (int i = 0; i < program->exports.count; i++) {
            const char *setting = program->exports.at[i], *equals = strchr(setting, '=');
            ADD("-env", formatted("%.*s", (int)(equals - setting), setting), equals + 1);
        }
        add_program(options, program, "-wdir");
    }
}

static const char *find_engine(void)
{
    static const char *const engines[] = {"prterun", "orterun", "mpiexec.hydra"};
    if (*opal_param.plm_engine)
        return opal_param.plm_engine;
    for (size_t i = 0; i < OPAL_COUNT_OF(engines); i++)
        if (is_on_path(engines[i]))
            return engines[i];
    refuse("a job of several hosts needs a launch engine, and none of prterun, orterun and mpiexec.hydra is "
           "on PATH; install the package openmpi-bin or mpich");
}

void engine_run(const struct options *options, char *hosts)
{
    const char *engine = find_engine(), *name = basename(engine);
    ADD(engine);
    if (strstr(name, "hydra"))
        speak_hydra(options, hosts);
    else if (strstr(name, "prterun") || strstr(name, "orterun") || strstr(name, "openmpi"))
        speak_open_mpi(options, hosts, strstr(name, "prterun"));
    else
        refuse("plm_engine is \"%.200s\", but must name prterun, orterun or mpiexec.hydra", engine);
    execvp(engine, command.at);
    refuse("cannot run %s: %s", engine, strerror(errno));
}
