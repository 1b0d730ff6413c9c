/* Long puts and gets on a near target's private memory: by cross-memory attach, or as messages where
 * those prove quicker. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/base/providers.h"
#include "ompi/mca/osc/sm/route.h"
#include "opal/shmem/copy_method.h"
#include "opal/shmem/cross_memory.h"

/* Bounds how long the target is kept from its own work. */
#define LARGEST_PART (8 << 20)

/* Asks the target to move bytes at `offset` of its window itself, by attaching to the origin. */
struct help_request {
    uint64_t window, offset, origin_address;
    uint32_t bytes, is_put;
};

struct help_reply {
    uint64_t window, done;
};

static bool copy(int process, bool writes, char *local, uint64_t remote, size_t bytes)
{
    return writes ? opal_cross_memory_write(process, remote, local, bytes)
                  : opal_cross_memory_read(process, local, remote, bytes);
}

static bool has_answered(const void *subject)
{
    return ((const struct osc_sm_route *)subject)->help != OSC_SM_HELP_ASKED;
}

/* A target that only waits in MPI copies the second half while we copy the first. */
static bool copy_together(struct osc_sm_route *route, bool is_put, char *local, uint64_t offset, size_t bytes)
{
    uint64_t remote = route->address + offset;
    size_t own = bytes / 2 & -(size_t)OPAL_CACHE_LINE;
    struct help_request request = {route->route.peer->module->window->id, offset + own,
                                   (uintptr_t)local + own, bytes - own, is_put};
    route->help = OSC_SM_HELP_ASKED;
    opal_am_send(osc_endpoint_of(route->route.peer), OMPI_AM_COPY_REQUEST, &request, sizeof request, NULL, 0);
    bool done = copy(route->process, is_put, local, remote, own);
    opal_wait_until(has_answered, NULL, route);
    bool helped = route->help == OSC_SM_HELPED;
    route->help = OSC_SM_UNAIDED;
    return done && (helped || copy(route->process, is_put, local + own, remote + own, bytes - own));
}

static bool is_idle_in_mpi(int process)
{
    return !opal_job.oversubscribed && opal_proc_attending(opal_proc_of(process));
}

static bool by_attach(struct osc_sm_route *route, const struct ompi_rma *rma)
{
    bool is_put = rma->action == OMPI_RMA_PUT;
    char *local = is_put ? rma->origin.base : rma->result.base;
    for (size_t done = 0, part; done < rma->bytes; done += part) {
        part = OPAL_MIN(rma->bytes - done, LARGEST_PART);
        uint64_t offset = rma->low + done;
        if (!(part >= OSC_SM_SMALLEST_BULK && route->help == OSC_SM_UNAIDED && is_idle_in_mpi(route->process)
                  ? copy_together(route, is_put, local + done, offset, part)
                  : copy(route->process, is_put, local + done, route->address + offset, part)))
            return false;
    }
    route->bytes_by_cross_memory += rma->bytes;
    return true;
}

/* It waits for completion, as cross-memory attach does, so that the two times can be compared. */
static bool by_messages(struct osc_peer *peer, struct ompi_rma rma)
{
    struct osc_route *messages = osc_messages_to(peer);
    rma.request = NULL;
    messages->class->transfer(messages, &rma);
    osc_route_flush(peer, OSC_MESSAGES, OSC_FLUSH_REMOTELY);
    return true;
}

bool osc_sm_transfer_bulk(struct osc_sm_route *route, const struct ompi_rma *rma)
{
    if (rma->action > OMPI_RMA_GET || !rma->dense || !opal_cross_memory_reaches(route->process))
        return false;
    if (rma->bytes > LARGEST_PART || !is_idle_in_mpi(route->process))
        return by_attach(route, rma);
    enum opal_copy_method way = opal_copy_method_choose(OPAL_COPY_FOR_WINDOW, route->process, rma->bytes);
    uint64_t began = opal_now_ns();
    bool done = way == OPAL_COPY_BY_RING ? by_messages(route->route.peer, *rma) : by_attach(route, rma);
    opal_copy_method_record(OPAL_COPY_FOR_WINDOW, route->process, rma->bytes, way, opal_now_ns() - began);
    return done;
}

static bool exposes(const struct osc_module *module, uint64_t offset, size_t bytes)
{
    uintptr_t shift;
    if (offset > INT64_MAX)
        return false;
    if (!module->regions)
        return offset + bytes <= (uint64_t)module->window->bytes;
    return osc_regions_place(osc_self(module), offset, offset + bytes, &shift) != OSC_NOT_IN_ONE_REGION;
}

bool osc_sm_help_to_copy(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const struct help_request *request = message;
    const struct osc_peer *origin = bytes == sizeof *request ? osc_peer_from(from, request->window) : NULL;
    if (!origin || !origin->control || origin == osc_self(origin->module))
        return false;
    char *memory = (char *)((uintptr_t)origin->module->window->base + request->offset);
    struct help_reply reply = {request->window, exposes(origin->module, request->offset, request->bytes) &&
                                                    opal_cross_memory_reaches(from->process) &&
                                                    copy(from->process, !request->is_put, memory,
                                                         request->origin_address, request->bytes)};
    opal_am_send(from, OMPI_AM_COPY_REPLY, &reply, sizeof reply, NULL, 0);
    return true;
}

bool osc_sm_take_help(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const struct help_reply *reply = message;
    const struct osc_peer *target = bytes == sizeof *reply ? osc_peer_from(from, reply->window) : NULL;
    struct osc_sm_route *route = target ? (struct osc_sm_route *)target->routes[OSC_SHARED] : NULL;
    if (!route || route->help != OSC_SM_HELP_ASKED)
        return false;
    route->help = reply->done ? OSC_SM_HELPED : OSC_SM_HELP_FAILED;
    return true;
}
