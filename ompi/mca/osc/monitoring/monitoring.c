/* The profiler's life, from MPI_Init to the files. */
#include "ompi/mca/osc/monitoring/monitoring.h"

#include "ompi/mca/osc/monitoring/profile.h"
#include "opal/base/fatal.h"
#include "opal/param/param.h"
#include "opal/pm/pm.h"
#include "opal/wait/wait.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static uint64_t began_ns;

bool osc_monitoring_init(void)
{
    began_ns = opal_now_ns();
    return *opal_param.osc_profile || *opal_param.osc_profile_json;
}

/* The program may have its own results still to write, so a failure does not end it. */
static void write_if_wanted(const struct profile *profile, const char *path, bool as_page)
{
    if (!*path || profile_write(profile, path, as_page))
        return;
    fprintf(stderr, "rank 0: cannot write the profile %s: %s\n", path, strerror(errno));
    opal_fail_at_exit(EXIT_FAILURE);
}

void osc_monitoring_finalize(void)
{
    struct profile profile = {0};
    profile_file_open_windows();
    profile_gather(&profile);
    profile.run_ns = opal_now_ns() - began_ns;
    if (opal_job.rank == 0) {
        write_if_wanted(&profile, opal_param.osc_profile, true);
        write_if_wanted(&profile, opal_param.osc_profile_json, false);
    }
    profile_free(&profile);
}
