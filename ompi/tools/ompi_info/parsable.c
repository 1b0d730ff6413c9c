/* The listing in Open MPI's form for scripts: one fact a line, in fields between colons, the value last. */
#include "mpi-ext.h"
#include "ompi/tools/ompi_info/ompi_info.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As in Open MPI, a value with a colon in it is quoted. */
static void print_fact(const char *key, const char *field, const char *value)
{
    const char *quote = strchr(value, ':') ? "\"" : "";
    printf("%s:%s:%s", key, field, quote);
    for (; *value; value++)
        putchar(*value == '\n' ? ' ' : *value);
    printf("%s\n", quote);
}

/* Scripts compare the second with the versions that they know, as they do mpi.h's and pkg-config's. */
void parsable_print_version(void)
{
    printf("package:Oriel %s\n", ORIEL_VERSION);
    printf("ompi:version:full:%d.%d.%d\n", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
    printf("oriel:version:full:%s\n", ORIEL_VERSION);
}

void parsable_print_build(void)
{
    parsable_print_version();
    printf("mpi-api:version:full:%d.%d.0\n", MPI_VERSION, MPI_SUBVERSION);
    print_fact("path", "prefix", OMPI_INFO_PREFIX);
    print_fact("option", "threads", "posix (MPI_THREAD_MULTIPLE: yes)");
    print_fact("option", "mpi-param-check", OMPI_PARAM_CHECK ? "runtime" : "never");
    for (const struct opal_param_row *row = opal_param_rows; row->name; row++) {
        for (const char *name = row->components; name && *name; name += *name == ',') {
            int length = (int)strcspn(name, ",");
            printf("mca:%s:%.*s:version:\"component:%s\"\n", row->name, length, name, ORIEL_VERSION);
            name += length;
        }
    }
}

/* btl_tcp_timeout is of the framework btl and its component tcp. Any other name is of the framework's base.
 */
static char *key_of(const char *name)
{
    int length = (int)strcspn(name, "_");
    const char *rest = name + length + (name[length] == '_');
    char *framework = formatted("%.*s", length, name);
    char *component = formatted("%.*s", (int)strcspn(rest, "_"), rest);
    bool is_component = false;
    for (const struct opal_param_row *row = opal_param_rows; row->name; row++)
        if (row->components && strcmp(row->name, framework) == 0)
            is_component = *component && opal_param_names(row->components, component);
    char *key = formatted("mca:%s:%s:param:%s", framework, is_component ? component : "base", name);
    free(framework);
    free(component);
    return key;
}

static void print_parameter(const char *name, const char *value, const char *source, const char *status,
                            const char *help, const char *type)
{
    char *key = key_of(name);
    print_fact(key, "value", value);
    print_fact(key, "source", source);
    print_fact(key, "status", status);
    print_fact(key, "level", "1");
    print_fact(key, "help", help);
    print_fact(key, "type", type);
    free(key);
}

void parsable_print_parameters(const char *prefix)
{
    /* Open MPI's manual tells scripts to look for these lines. */
    static const char *const cuda[] = {"mpi_built_with_cuda_support", "opal_built_with_cuda_support"};
    for (const struct opal_param_row *row = opal_param_rows; row->name; row++)
        if (strncmp(row->name, prefix, strlen(prefix)) == 0)
            print_parameter(row->name, listing_value_of(row), row->text ? row->source : "default",
                            "writeable", row->meaning,
                            row->boolean  ? "bool"
                            : row->number ? "int"
                                          : "string");
    for (size_t i = 0; i < OPAL_COUNT_OF(cuda); i++)
        if (strncmp(cuda[i], prefix, strlen(prefix)) == 0)
            print_parameter(cuda[i], MPIX_CUDA_AWARE_SUPPORT ? "true" : "false", "default", "read-only",
                            "Whether buffers may be in a CUDA device's memory", "bool");
}
