/* ompi_info's command line. */
#include "mpi.h"
#include "ompi/tools/ompi_info/ompi_info.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: ompi_info [--all | --param FRAMEWORK COMPONENT | --version] [--parsable]\n"
    "       ompi_info --which PROGRAM\n"
    "Lists Oriel's components, and its parameters with their defaults and meanings.\n"
    "  --parsable, --parseable  print one fact a line, in fields between colons\n"
    "  --which                  say which MPI library PROGRAM would get, and why. The exit status is 0 for\n"
    "                           Oriel, 2 for Oriel only under its mpirun, 3 for another MPI, 4 for none\n";

static bool is_option(const char *argument, const char *name, const char *other_name)
{
    const char *word = argument + strspn(argument, "-");
    return word != argument && (strcmp(word, name) == 0 || strcmp(word, other_name) == 0);
}

/* Either word may be "all". */
static const char *prefix_for(const char *framework, const char *component)
{
    static char prefix[128];
    if (strcmp(framework, "all") == 0)
        return "";
    snprintf(prefix, sizeof prefix, strcmp(component, "all") == 0 ? "%s" : "%s_%s", framework, component);
    return prefix;
}

static int list(const char *prefix, bool parsable)
{
    char error[400];
    bool valid = opal_param_init(true, error, sizeof error);
    if (!prefix)
        parsable ? parsable_print_build() : listing_print_build();
    parsable ? parsable_print_parameters(prefix ?: "") : listing_print_parameters(prefix ?: "");
    if (!valid)
        say("%s", error);
    return valid ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *prefix = NULL;
    bool parsable = false, only_version = false;
    for (int i = 1; i < argc; i++) {
        if (is_option(argv[i], "help", "h"))
            return fputs(usage, stdout) < 0;
        /* The program's own arguments may follow, so that a command can be pasted as it is. */
        if (is_option(argv[i], "which", "which") && i + 1 < argc)
            return which_explain(argv[i + 1]);
        if (is_option(argv[i], "version", "V")) {
            only_version = true;
        } else if (is_option(argv[i], "parsable", "parseable")) {
            parsable = true;
        } else if (is_option(argv[i], "param", "params") && i + 2 < argc) {
            prefix = prefix_for(argv[i + 1], argv[i + 2]);
            i += 2;
        } else if (is_option(argv[i], "level", "l") && i + 1 < argc) {
            i++; /* every parameter is of the first level */
        } else if (!is_option(argv[i], "all", "a") && !only_version) {
            say("cannot use \"%.64s\"", argv[i]);
            fputs(usage, stderr);
            return EXIT_FAILURE;
        }
    }
    if (!only_version)
        return list(prefix, parsable);
    parsable ? parsable_print_version() : (void)puts("Oriel " ORIEL_VERSION);
    return EXIT_SUCCESS;
}
