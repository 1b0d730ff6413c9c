/* Lists how Oriel was built, its components, and each parameter with the value now in force. */
#include "mpi.h"
#include "opal/param/param.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: ompi_info [--all | --param FRAMEWORK COMPONENT | --version | --help]\n"
    "Lists Oriel's components, and its parameters with their defaults and meanings.\n";

static void print_build(void)
{
    printf("%24s: %s\n", "Oriel", ORIEL_VERSION);
    printf("%24s: Open MPI %d.%d and 5.0 (libmpi.so.40), MPI 5.0 (libmpi_abi.so.1)\n", "Binary interface",
           OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION);
    printf("%24s: %d.%d, with the one-sided calls of 4.1\n", "MPI API", MPI_VERSION, MPI_SUBVERSION);
    printf("%24s: %s\n", "Prefix", OMPI_INFO_PREFIX);
    printf("%24s: %s\n", "MPI parameter check", OMPI_PARAM_CHECK ? "runtime" : "never");
    printf("%24s: %s\n", "Thread support", "MPI_THREAD_MULTIPLE");
    for (const struct opal_param_row *row = opal_param_rows; row->name; row++) {
        for (const char *name = row->components; name && *name; name += *name == ',') {
            int length = (int)strcspn(name, ",");
            printf("%*s %s: %.*s\n", 23 - (int)strlen(row->name), "MCA", row->name, length, name);
            name += length;
        }
    }
}

static void print_parameters(const char *framework, const char *component)
{
    char prefix[128] = "";
    if (strcmp(framework, "all") != 0)
        snprintf(prefix, sizeof prefix, strcmp(component, "all") == 0 ? "%s" : "%s_%s", framework, component);
    for (const struct opal_param_row *row = opal_param_rows; row->name; row++) {
        if (strncmp(row->name, prefix, strlen(prefix)) != 0)
            continue;
        printf("\n%s (default \"%s\")\n    %s\n", row->name, row->fallback, row->meaning);
        if (row->components)
            printf("    Any of %s; a leading ^ leaves the listed ones out\n", row->components);
        if (row->text)
            printf("    Now \"%s\", from %s\n",
                   row->string     ? *row->string
                   : row->number   ? row->text
                   : *row->boolean ? "true"
                                   : "false",
                   row->source);
    }
}

static bool is_option(const char *argument, const char *name, const char *letter)
{
    const char *word = argument + strspn(argument, "-");
    return word != argument && (strcmp(word, name) == 0 || strcmp(word, letter) == 0);
}

int main(int argc, char **argv)
{
    const char *framework = NULL, *component = NULL;
    for (int i = 1; i < argc; i++) {
        if (is_option(argv[i], "version", "V"))
            return puts("Oriel " ORIEL_VERSION) < 0;
        if (is_option(argv[i], "help", "h"))
            return fputs(usage, stdout) < 0;
        if (is_option(argv[i], "param", "params") && i + 2 < argc) {
            framework = argv[++i];
            component = argv[++i];
        } else if (is_option(argv[i], "level", "l") && i + 1 < argc) {
            i++; /* every parameter is of the first level */
        } else if (!is_option(argv[i], "all", "a")) {
            fprintf(stderr, "ompi_info: cannot use \"%.64s\"\n%s", argv[i], usage);
            return EXIT_FAILURE;
        }
    }
    char error[400];
    bool valid = opal_param_init(true, error, sizeof error);
    if (!framework)
        print_build();
    print_parameters(framework ?: "all", component ?: "all");
    if (!valid)
        fprintf(stderr, "ompi_info: %s\n", error);
    return valid ? EXIT_SUCCESS : EXIT_FAILURE;
}
