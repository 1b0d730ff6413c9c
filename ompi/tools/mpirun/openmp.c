/* Ranks with OpenMP threads, which the default binding would otherwise crowd on one core. */
#include "ompi/tools/mpirun/mpirun.h"
#include "opal/pm/native.h"

#include <stdlib.h>
#include <string.h>

/* Of a list such as "4,2", the first number is for the outermost region. The program's OpenMP library will
 * complain of a bad value. */
static int threads_in(const char *setting)
{
    char *end = NULL;
    long threads = strtol(setting, &end, 10);
    end += strspn(end, " \t\r\n");
    return threads > 1 && (!*end || *end == ',') ? (int)OPAL_MIN(threads, CPU_SETSIZE) : 1;
}

void openmp_read_threads(struct options *options)
{
    for (struct program *program = options->programs; program < options->programs + options->program_count;
         program++)
        program->threads = threads_in(options_variable_of(program, "OMP_NUM_THREADS") ?: "");
}

int openmp_most_threads(const struct options *options)
{
    int most = 1;
    for (int i = 0; i < options->program_count; i++)
        most = OPAL_MAX(most, options->programs[i].threads);
    return most;
}

static bool binding_is_left_to_us(const struct options *options)
{
    return !options->bind_to && !options->pins && !strcasestr(options->map_by ?: "", "pe=");
}

void openmp_tell_ranks(const struct options *options)
{
    if (binding_is_left_to_us(options))
        putenv(formatted(OPAL_ENV_PLANNED_THREADS "=%d", openmp_most_threads(options)));
}

bool openmp_decides_binding(const struct options *options)
{
    return openmp_most_threads(options) > 1 && binding_is_left_to_us(options);
}

int openmp_widest_share(const struct options *options, int units)
{
    for (int share = openmp_most_threads(options); share > 1; share--) {
        long needed = 0;
        for (int i = 0; i < options->program_count; i++)
            needed += (long)options->programs[i].ranks * OPAL_MIN(options->programs[i].threads, share);
        if (needed <= units)
            return share;
    }
    return 1;
}

char *openmp_describe_shortage(const struct options *options, const struct placement *placement)
{
    for (int rank = 0; placement->cpus && openmp_decides_binding(options) && rank < options_ranks(options);
         rank++) {
        int threads = options_program_of(options, rank)->threads;
        int cpus = CPU_COUNT_S(placement->set_bytes, placement->cpus[rank]);
        if (cpus < threads)
            return formatted(
                "warning: OMP_NUM_THREADS is %d, but a rank on %s gets only %d processor%s; start "
                "fewer ranks or threads there, or choose a binding with --bind-to",
                threads, host_own_name(), cpus, cpus == 1 ? "" : "s");
    }
    return NULL;
}
