/* What an origin tells a target whose CPU serves its puts and gets.
 *
 * The provider serves them inside a poll, and reports nothing. The target would think itself idle and go to
 * sleep, so the origin says for how long it expects to need it. And the tcp provider drops a get whose memory
 * has been unmapped, so the origin has the target look at one that stays unanswered. */
#include "opal/base/timing.h"
#include "opal/shmem/mappings.h"
#include "opal/transport/ofi/library.h"

/* A sleeping target that has a descriptor still serves, only later. That is worth a message after some
 * operations, or after one long one. */
#define WEIGHT_OF_AN_OPERATION (16 << 10)
#define WEIGHT_WORTH_A_MESSAGE (8 * WEIGHT_OF_AN_OPERATION)
#define SLOWEST_BYTES_PER_NS 2
#define POLLS_PER_LOOK_AT_THE_CLOCK 64

struct request {
    uint64_t awake_ns;
    uint64_t address, bytes; /* of an unanswered get, or 0 */
};

void ofi_keep_target_awake(struct ofi_endpoint *target, size_t issued_bytes)
{
    target->unannounced_weight += WEIGHT_OF_AN_OPERATION + issued_bytes;
    if (target->unannounced_weight < WEIGHT_WORTH_A_MESSAGE && target->worker->base.event_fd >= 0)
        return;
    target->unannounced_weight = 0;
    uint64_t now = opal_now_ns();
    uint64_t needed_ns = OPAL_OFI_AWAKE_MARGIN_NS +
                         OPAL_MIN(target->rma_bytes_in_flight, ofi.longest_piece) / SLOWEST_BYTES_PER_NS;
    if (now + needed_ns <= target->awake_until_ns)
        return;
    struct request request = {.awake_ns = needed_ns + OPAL_OFI_AWAKE_MARGIN_NS};
    target->awake_until_ns = now + request.awake_ns;
    opal_am_send(&target->base, OPAL_AM_ATTENTION, &request, sizeof request, NULL, 0);
}

static void ask_about_unanswered_gets(struct ofi_worker *worker)
{
    for (int process = 0; process < opal_job.size; process++) {
        struct ofi_endpoint *target = (struct ofi_endpoint *)worker->base.endpoints[process];
        struct ofi_operation *get = target ? TAILQ_FIRST(&target->unanswered) : NULL;
        if (get && ++get->times_seen_unanswered == 2)
            opal_am_send(&target->base, OPAL_AM_ATTENTION,
                         &(struct request){0, get->remote.addr + get->remote_base, get->remote.len},
                         sizeof(struct request), NULL, 0);
    }
}

/* The get may have completed since, and the memory have been given up. */
static bool is_exposed_and_unmapped(uintptr_t start, size_t bytes)
{
    return opal_rdma_has_registered((char *)start, (char *)start + bytes) && !opal_is_mapped(start, bytes);
}

bool ofi_take_request_for_attention(struct opal_endpoint *from, const void *message, size_t bytes)
{
    const struct request *request = message;
    if (bytes != sizeof *request)
        return false;
    struct ofi_worker *worker = ofi_worker_of(from->vci);
    uint64_t until_ns = opal_now_ns() + request->awake_ns;
    worker->awake_until_ns = OPAL_MAX(worker->awake_until_ns, until_ns);
    if (request->bytes && is_exposed_and_unmapped(request->address, request->bytes))
        opal_fatal(
            "rank %d gets %zu bytes at %p in a window of this rank's, but that memory is not mapped; free or "
            "unmap it only after MPI_Win_free or MPI_Win_detach",
            from->process, (size_t)request->bytes, (void *)(uintptr_t)request->address);
    return true;
}

/* A wait that pauses and yields between its polls would answer late. With too few cores it has to. */
bool ofi_may_have_served(struct ofi_worker *worker)
{
    if (++worker->polls_while_awake % POLLS_PER_LOOK_AT_THE_CLOCK == 0 &&
        opal_now_ns() >= worker->awake_until_ns)
        worker->awake_until_ns = 0;
    return !opal_job.oversubscribed && !opal_thread.is_helper;
}

/* A helper that can sleep on a descriptor takes no core from a computing application. */
static bool is_needed_awake(const struct ofi_worker *worker, uint64_t now)
{
    return now < worker->awake_until_ns &&
           (worker->base.event_fd < 0 || OPAL_OBSERVE(opal_job.proc->vcis[worker->base.vci].attending));
}

bool ofi_may_sleep(int vci)
{
    struct ofi_worker *worker = ofi_worker_of(vci);
    uint64_t now = opal_now_ns();
    if (worker->base.pending && now - worker->looked_at_gets_ns > OPAL_OFI_UNANSWERED_NS) {
        worker->looked_at_gets_ns = now;
        ask_about_unanswered_gets(worker);
    }
    return !is_needed_awake(worker, now) && opal_worker_may_sleep(vci);
}
