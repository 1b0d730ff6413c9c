/* The command line: Open MPI's options, each with one dash or two. */
#include "mpi.h"
#include "ompi/tools/mpirun/mpirun.h"
#include "opal/base/fatal.h"

#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum action {
    RANKS,
    PER_NODE,
    EXPORT,
    FOLDER,
    MCA,
    BIND_TO,
    MAP_BY,
    HARDWARE_THREADS,
    REPORT_BINDINGS,
    HOST,
    HOSTFILE,
    TAG_OUTPUT,
    STDIN,
    TIMEOUT,
    NO_OVERSUBSCRIBE,
    CHECK,
    CHECK_JSON,
    PROFILE,
    IMPLIED,
    VERSION,
    HELP,
};

static const struct option {
    const char *names, *operands;
    enum action action;
    const char *meaning;
} table[] = {
    {"n np c", "N", RANKS, "start N ranks (default: one for each core or slot)"},
    {"N npernode", "N", PER_NODE, "start N ranks on each host"},
    {"x", "NAME[=VALUE]", EXPORT, "set a variable for the program's ranks"},
    {"wdir wd", "FOLDER", FOLDER, "start the program's ranks in FOLDER"},
    {"mca gmca", "NAME VALUE", MCA, "set a parameter; ompi_info lists them"},
    {"bind-to", "UNIT", BIND_TO, "none, hwthread, core, l1cache to l3cache, numa or package"},
    {"map-by", "UNIT[:PE=N]", MAP_BY, "deal ranks out over those units, slot, node or ppr:N:UNIT"},
    {"use-hwthread-cpus", "", HARDWARE_THREADS, "treat each hardware thread as a core"},
    {"report-bindings", "", REPORT_BINDINGS, "print each rank's processors"},
    {"H host", "HOST[:SLOTS],...", HOST, "run on these hosts"},
    {"hostfile machinefile", "FILE", HOSTFILE, "run on the hosts in FILE"},
    {"tag-output", "", TAG_OUTPUT, "begin each line with the rank that wrote it"},
    {"stdin", "RANK|none", STDIN, "who gets standard input (default: rank 0)"},
    {"timeout", "SECONDS", TIMEOUT, "end the job after this long"},
    {"check", "", CHECK, "report races, false assertions and what is left open"},
    {"check-json", "FILE", CHECK_JSON, "check, and write the findings to FILE too"},
    {"profile", "FILE", PROFILE, "write a profile of the windows: FILE.html or FILE.json"},
    {"nooversubscribe", "", NO_OVERSUBSCRIBE, "refuse more ranks than processors"},
    {"oversubscribe", "", IMPLIED, "allow more ranks than processors (the default)"},
    {"allow-run-as-root", "", IMPLIED, "allow root (the default)"},
    {"q quiet", "", IMPLIED, "print no advice (the default)"},
    {"V version", "", VERSION, "print the version"},
    {"h help", "", HELP, "print this"},
};

static void print_help(void)
{
    printf("usage: %s [options] program [arguments] [: [options] program [arguments]]...\n\n",
           program_invocation_short_name);
    for (const struct option *option = table; option < table + OPAL_COUNT_OF(table); option++) {
        int column = printf(" ");
        for (const char *name = option->names; *name; name += *name == ' ') {
            int length = (int)strcspn(name, " ");
            column += printf(" %s%.*s%s", length > 2 ? "--" : "-", length, name, name[length] ? "," : "");
            name += length;
        }
        column += printf(" %s", option->operands);
        printf("%*s %s\n", OPAL_MAX(33 - column, 0), "", option->meaning);
    }
    puts("\nEvery option takes one dash or two.");
}

static const struct option *find_option(const char *argument)
{
    const char *wanted = argument + 1 + (argument[1] == '-');
    size_t wanted_length = strcspn(wanted, "=");
    for (const struct option *option = table; option < table + OPAL_COUNT_OF(table); option++) {
        for (const char *name = option->names; *name; name += *name == ' ') {
            size_t length = strcspn(name, " ");
            if (length == wanted_length && strncmp(name, wanted, length) == 0)
                return option;
            name += length;
        }
    }
    refuse("unknown option \"%.64s\"; --help lists the options", argument);
}

static void add_export(struct program *program, const char *setting)
{
    if (!*setting || *setting == '=')
        refuse("-x needs NAME or NAME=VALUE, not \"%.64s\"", setting);
    if (strchr(setting, '='))
        words_add(&program->exports, setting);
    else if (getenv(setting))
        words_add(&program->exports, formatted("%s=%s", setting, getenv(setting)));
    else
        say("warning: -x names %.64s, which is not set", setting);
}

static void set_parameter(const char *name, const char *value)
{
    if (!*name || strchr(name, '='))
        refuse("--mca needs a name and a value as two words, not \"%.64s\"", name);
    putenv(formatted("OMPI_MCA_%s=%s", name, value));
}

/* The ranks may run in another folder, and should not learn at their end that they cannot write. */
static void set_output_file(const char *parameter, const char *path)
{
    char *absolute = *path == '/' ? formatted("%s", path) : formatted("%s/%s", get_current_dir_name(), path);
    if (access(formatted("%s/.", absolute), F_OK) == 0)
        refuse("cannot write %.200s: %s", absolute, strerror(EISDIR));
    if (access(absolute, W_OK) != 0 &&
        (errno != ENOENT || access(dirname(formatted("%s", absolute)), W_OK | X_OK) != 0))
        refuse("cannot write %.200s: %s", path, strerror(errno));
    set_parameter(parameter, absolute);
}

static void apply(struct options *options, enum action action, const char *flag, const char *operands[2])
{
    struct program *program = &options->programs[options->program_count - 1];
    switch (action) {
    case RANKS:
        program->ranks = number_for(flag, operands[0], 1, INT_MAX / 2);
        break;
    case PER_NODE:
        options->ranks_per_node = number_for(flag, operands[0], 1, MPIRUN_MAX_RANKS);
        break;
    case EXPORT:
        add_export(program, operands[0]);
        break;
    case FOLDER:
        program->folder = operands[0];
        break;
    case MCA:
        set_parameter(operands[0], operands[1]);
        break;
    case BIND_TO:
        options->bind_to = operands[0];
        break;
    case MAP_BY:
        options->map_by = operands[0];
        break;
    case HARDWARE_THREADS:
        options->hardware_threads = true;
        break;
    case REPORT_BINDINGS:
        options->report_bindings = true;
        break;
    case HOST:
        words_add(&program->hosts, operands[0]);
        break;
    case HOSTFILE:
        options->hostfile = operands[0];
        break;
    case TAG_OUTPUT:
        options->tag_output = true;
        break;
    case STDIN:
        options->stdin_rank = strcmp(operands[0], "none") ? number_for(flag, operands[0], 0, INT_MAX) : -1;
        break;
    case TIMEOUT:
        options->timeout_seconds = number_for(flag, operands[0], 0, INT_MAX);
        break;
    case CHECK:
        set_parameter("osc_check", "1");
        break;
    case CHECK_JSON:
        set_output_file("osc_check_json", operands[0]);
        break;
    case PROFILE:
        set_output_file(fnmatch("*.json", operands[0], FNM_CASEFOLD) == 0 ? "osc_profile_json"
                                                                          : "osc_profile",
                        operands[0]);
        break;
    case NO_OVERSUBSCRIBE:
        options->refuse_oversubscription = true;
        break;
    case IMPLIED:
        break;
    case VERSION:
        printf("%s (Oriel) %s\n", program_invocation_short_name, ORIEL_VERSION);
        exit(EXIT_SUCCESS);
    case HELP:
        print_help();
        exit(EXIT_SUCCESS);
    }
}

/* These two return the first argument that they did not use. */
static char **parse_option(struct options *options, char **argv)
{
    const char *flag = *argv++, *attached = strchr(flag, '=');
    const struct option *option = find_option(flag);
    int wanted = !*option->operands ? 0 : strchr(option->operands, ' ') ? 2 : 1, found = 0;
    const char *operands[2] = {"", ""};
    if (attached)
        operands[found++] = attached + 1;
    while (found < wanted && *argv)
        operands[found++] = *argv++;
    if (found != wanted)
        refuse("%.64s takes %s", flag, wanted ? option->operands : "no value");
    apply(options, option->action, flag, operands);
    return argv;
}

static char **parse_program(struct options *options, char **argv)
{
    options->programs = opal_realloc(options->programs, ++options->program_count * sizeof(struct program));
    struct program *program = &options->programs[options->program_count - 1];
    *program = (struct program){0};
    while (*argv && **argv == '-' && strcmp(*argv, "--") != 0)
        argv = parse_option(options, argv);
    if (*argv && strcmp(*argv, "--") == 0)
        argv++;
    while (*argv && strcmp(*argv, ":") != 0)
        words_add(&program->argv, *argv++);
    if (!program->argv.count)
        refuse("no program to run; --help shows the usage");
    return argv;
}

void options_parse(struct options *options, char **argv)
{
    const char *timeout = getenv("MPIEXEC_TIMEOUT");
    if (timeout)
        options->timeout_seconds = number_for("MPIEXEC_TIMEOUT", timeout, 0, INT_MAX);
    do
        argv = parse_program(options, argv + 1);
    while (*argv);
    for (int i = 0; options->program_count > 1 && i < options->program_count; i++)
        if (!options->programs[i].ranks)
            refuse("with several programs each needs -n, and %s has none", options->programs[i].argv.at[0]);
}

int options_ranks(const struct options *options)
{
    long ranks = 0;
    for (int i = 0; i < options->program_count; i++)
        ranks += options->programs[i].ranks;
    return (int)OPAL_MIN(ranks, INT_MAX);
}
