#include "ompi/tools/mpirun/mpirun.h"
#include "opal/base/fatal.h"
#include "opal/param/param.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Otherwise the first files that we open would be taken for them. */
static void open_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            exit(EXIT_FAILURE);
}

/* One message now, rather than one from each rank later. */
static void check_parameters(void)
{
    char error[400];
    if (!opal_param_init(false, error, sizeof error))
        refuse("%s", error);
}

int main(int argc, char **argv)
{
    (void)argc;
    static struct options options;
    static struct placement placement;
    static struct job job = {.options = &options};
    open_standard_descriptors();
    options_parse(&options, argv);
    check_parameters();
    redirect_libraries();
    char *hosts = hosts_plan(&options);
    if (hosts)
        engine_run(&options, hosts);

    engine_warn_of_unused_settings(&options);
    if (options.stack_traces)
        setenv("OMPI_MCA_mpi_stack_traces", "1", 1);
    for (int i = 0; i < options.program_count; i++)
        search_for(&options.programs[i]);
    placement = placement_plan(&options);
    job.size = options_ranks(&options);
    if (options.stdin_rank >= job.size)
        refuse("--stdin names rank %d, but the job has %d ranks", options.stdin_rank, job.size);
    job.ranks = opal_calloc(job.size, sizeof *job.ranks);
    job.events = event_base_new();
    if (!job.events)
        refuse("cannot start the event loop: %s", strerror(errno));
    output_init(&job);
    supervise_watch(&job);
    spawn_all(&job, &placement);
    return supervise_run(&job);
}
