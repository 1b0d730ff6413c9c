/* The shm provider keeps a file in /dev/shm for each endpoint, which kill -9 would leave behind. A peer needs
 * the name only until it has sent its first message, so every rank greets every other at the start. */
#include "opal/transport/ofi/library.h"

#include <string.h>
#include <unistd.h>

static int greetings;

static bool on_greeting(struct opal_endpoint *from, const void *message, size_t bytes)
{
    (void)from, (void)message;
    greetings++;
    return bytes == 0;
}

static bool all_have_greeted(const void *unused)
{
    (void)unused;
    return greetings == opal_job.size;
}

static void greet_all(void)
{
    opal_am_register(OPAL_AM_GREETING, on_greeting, 0);
    for (int process = 0; process < opal_job.size; process++)
        opal_am_send(ofi_endpoint_of(0, process), OPAL_AM_GREETING, NULL, 0, NULL, 0);
    opal_wait_until(all_have_greeted, NULL, NULL);
}

/* The other VCIs serve only this process, which finds them without their names. */
void ofi_unlink_file(struct opal_worker *worker)
{
    if (worker->vci == 0)
        greet_all();
    char address[OPAL_MODEX_BYTES] = "";
    worker->class->get_address(worker, address, sizeof address - 1);
    const char *scheme_end = strstr(address, "://");
    /* Before glibc 2.34, shm_unlink would add a library to every static link. */
    char path[sizeof "/dev/shm/" + sizeof address];
    snprintf(path, sizeof path, "/dev/shm/%s", scheme_end ? scheme_end + strlen("://") : address);
    unlink(path);
    /* The provider's handlers were there to do the same. */
    if (worker->vci == 0)
        ofi_restore_signals();
}
