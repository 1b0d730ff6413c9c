/* Following each operation from its call to its completion, first here and then at the target. */
#include "ompi/checker/window.h"
#include "ompi/request/request.h"
#include "opal/base/fatal.h"
#include "opal/pm/pm.h"
#include "opal/wait/wait.h"

#include <stdlib.h>
#include <string.h>

/* A window's further operations go unchecked until some of these complete. */
#define MAX_OPERATIONS 100000
/* An accumulate on more words than this is one wide flag. */
#define MAX_FLAG_WORDS 4

struct check_operation {
    struct check_window *checked;
    struct ompi_rma rma; /* its datatypes are retained */
    struct check_site *site;
    struct check_moment began;
    uint64_t serial, arrival_tick;
    uint64_t checksum;
    struct check_access **buffers;
    size_t buffer_count;
    struct check_request *request;
    struct check_operations *list;
    TAILQ_ENTRY(check_operation) link;
};

/* Stands in for the class of a request, so that we see the program wait for it. */
struct check_request {
    struct ompi_request_class class;
    const struct ompi_request_class *inner;
    struct check_operation *operation; /* NULL once it is complete locally */
    struct check_site *site;
    MPI_Request request;
    LIST_ENTRY(check_request) link;
};

static LIST_HEAD(, check_request) requests;
static uint64_t last_serial;
/* Completing may wait. One thread does it at a time, so that none returns to the program, which may then
 * reuse or free a buffer, while another still holds its operations. */
static bool completing;

static enum check_role role_at_target(const struct ompi_rma *rma)
{
    if (rma->action <= OMPI_RMA_GET)
        return rma->action == OMPI_RMA_PUT ? CHECK_PUT : CHECK_GET;
    return rma->origin.type ? CHECK_ACCUMULATE : CHECK_FETCH;
}

static uint64_t checksum_of(const struct ompi_rma *rma)
{
    struct ompi_cursor cursor;
    ompi_buffer_cursor(rma->origin, &cursor);
    uint64_t sum = 0, words[64];
    for (size_t left = rma->bytes, step; left; left -= step) {
        step = OPAL_MIN(left, sizeof words);
        words[(step - 1) / 8] = 0;
        ompi_cursor_pack(&cursor, words, step);
        for (size_t i = 0; i < (step + 7) / 8; i++)
            sum = ((sum << 23 | sum >> 41) ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return sum;
}

static void open_buffer(struct check_operation *operation, struct ompi_buffer buffer, size_t skip,
                        enum check_role role)
{
    struct ompi_cursor cursor;
    ompi_buffer_cursor(buffer, &cursor);
    if (skip)
        ompi_cursor_seek(&cursor, skip);
    for (size_t left = operation->rma.bytes; left;) {
        size_t count = operation->buffer_count++;
        if ((count & (count - 1)) == 0)
            operation->buffers =
                opal_realloc(operation->buffers, OPAL_MAX(2 * count, 1) * sizeof(struct check_access *));
        operation->began.clock->references++;
        operation->buffers[count] =
            check_history_open(&(struct check_access){.shape = check_next_shape(&cursor, &left),
                                                      .role = role,
                                                      .began = operation->began,
                                                      .ended = {CHECK_NEVER, CHECK_NEVER, 0},
                                                      .site = operation->site,
                                                      .window = operation->checked->name,
                                                      .operation = operation});
    }
}

/* An accumulate may be a flag. Its clock gets to the target first, for whoever fetches what it wrote. */
static void pass_flag(struct check_window *checked, const struct ompi_rma *rma, bool releasing)
{
    uint64_t first = rma->low / 8, last = (rma->high - 1) / 8;
    bool wide = last - first >= MAX_FLAG_WORDS;
    for (uint64_t word = first; word <= last && !wide; word++)
        if (releasing)
            check_shadow_release(checked, rma->rank, CHECK_SLOT_FLAGS + word % CHECK_FLAG_SLOTS, true);
        else
            check_shadow_join(checked, rma->rank, CHECK_SLOT_FLAGS + word % CHECK_FLAG_SLOTS, true);
    if (releasing && wide)
        check_shadow_release(checked, rma->rank, CHECK_SLOT_WIDE_FLAG, true);
    if (releasing)
        check_shadow_release(checked, rma->rank, CHECK_SLOT_ANY_FLAG, true);
    else
        check_shadow_join(checked, rma->rank, wide ? CHECK_SLOT_ANY_FLAG : CHECK_SLOT_WIDE_FLAG, true);
}

static void move_to(struct check_operations *list, struct check_operation *operation)
{
    if (operation->list)
        TAILQ_REMOVE(operation->list, operation, link);
    operation->list = list;
    if (list)
        TAILQ_INSERT_TAIL(list, operation, link);
}

static void keep_with_peer(struct check_operation *operation, bool locally_complete)
{
    struct check_window *checked = operation->checked;
    struct check_peer *peer = &checked->peers[operation->rma.rank];
    move_to(locally_complete ? &peer->in_flight : &peer->incomplete, operation);
    if (!peer->is_busy)
        checked->busy.ranks[checked->busy.count++] = operation->rma.rank;
    peer->is_busy = true;
}

static void complete_locally(struct check_operation *operation, struct check_end ended)
{
    const struct ompi_rma *rma = &operation->rma;
    bool reported = false;
    for (size_t i = 0; i < operation->buffer_count; i++)
        reported |= operation->buffers[i]->reported;
    if (rma->origin.type && !reported && operation->checksum != checksum_of(rma)) {
        const struct check_shape *first = &operation->buffers[0]->shape;
        check_report(&(struct check_finding){
            .kind = CHECK_BUFFER,
            .window = operation->checked->name,
            .owner = opal_job.rank,
            .is_address = true,
            .first = first->low,
            .bytes = check_shape_high(first) - first->low,
            .parties = {{opal_job.rank, operation->site, "reads them as its origin buffer", NULL},
                        {opal_job.rank, check_site_of_call(), "completes it, and finds them changed", NULL}},
            .advice = "change the buffer only after MPI_Win_flush_local, MPI_Wait or the end of the epoch"});
    }
    /* Only another thread or rank can still turn out to have raced with a buffer. */
    for (size_t i = 0; i < operation->buffer_count; i++)
        check_history_close(operation->buffers[i], ended,
                            check_instrumented || check_is_exposed(&operation->buffers[i]->shape));
    free(operation->buffers);
    operation->buffers = NULL;
    if (operation->request)
        operation->request->operation = NULL;
    if (rma->origin.type)
        ompi_datatype_release(rma->origin.type);
    if (rma->result.type && rma->action >= OMPI_RMA_ACCUMULATE)
        pass_flag(operation->checked, rma, false);
}

static void complete_at_target(struct check_operation *operation, struct check_end ended)
{
    const struct ompi_rma *rma = &operation->rma;
    struct check_window *checked = operation->checked;
    struct check_access access = {.role = role_at_target(rma),
                                  .kind = rma->target.type->kind,
                                  .type = (rma->target.type->basic ?: MPI_BYTE)->f_handle,
                                  .began = operation->began,
                                  .ended = ended,
                                  .site = operation->site};
    access.ended.arrival_tick = OPAL_MIN(ended.arrival_tick, operation->arrival_tick);
    struct ompi_cursor cursor;
    ompi_buffer_cursor(rma->target, &cursor);
    if (rma->skip)
        ompi_cursor_seek(&cursor, rma->skip);
    for (size_t left = rma->bytes; left;) {
        access.shape = check_next_shape(&cursor, &left);
        access.shape.low += checked->peers[rma->rank].base;
        check_tell(checked, rma->rank, &access);
    }
    ompi_datatype_release(rma->target.type);
    check_clock_drop(operation->began.clock);
    checked->operation_count--;
    free(operation);
}

static bool nobody_is_completing(const void *unused)
{
    (void)unused;
    return !completing;
}

static void begin_completing(void)
{
    opal_wait_until(nobody_is_completing, NULL, NULL);
    completing = true;
}

static void finish_completing(struct check_operations *taken, enum check_completion how)
{
    check_submit_accesses();
    struct check_strand *strand = check_current_strand();
    check_join_completions();
    bool any = !TAILQ_EMPTY(taken);
    struct check_end now = {check_tick(strand), CHECK_NEVER, strand->now.strand};
    for (struct check_operation *operation; (operation = TAILQ_FIRST(taken));) {
        move_to(NULL, operation);
        if (operation->buffers)
            complete_locally(operation, now);
        /* What only reads is over at the target once its result is here. */
        if (how == CHECK_EVERYWHERE || !operation->rma.origin.type)
            complete_at_target(operation, now);
        else if (how == CHECK_LOCALLY)
            keep_with_peer(operation, true);
        else if (operation->began.strand == now.strand)
            complete_at_target(operation, (struct check_end){CHECK_NEVER, now.tick, 0});
        else
            complete_at_target(operation, now);
    }
    if (any)
        check_release_completions();
    completing = false;
    opal_bell_ring(&opal_job.proc->doorbell);
}

static void take_up_to(uint64_t mark, struct check_operations *list, struct check_operations *taken)
{
    for (struct check_operation *operation = TAILQ_FIRST(list), *next; operation; operation = next) {
        next = TAILQ_NEXT(operation, link);
        if (operation->serial <= mark)
            move_to(taken, operation);
    }
}

static void take_from(struct check_peer *peer, enum check_completion how, uint64_t mark,
                      struct check_operations *taken)
{
    if (how != CHECK_LOCALLY)
        take_up_to(mark, &peer->in_flight, taken);
    take_up_to(mark, &peer->incomplete, taken);
}

static void take_from_all(struct check_window *checked, enum check_completion how, uint64_t mark,
                          struct check_operations *taken)
{
    int still_busy = 0;
    for (int i = 0; i < checked->busy.count; i++) {
        struct check_peer *peer = &checked->peers[checked->busy.ranks[i]];
        take_from(peer, how, mark, taken);
        peer->is_busy = !TAILQ_EMPTY(&peer->in_flight) || !TAILQ_EMPTY(&peer->incomplete);
        if (peer->is_busy)
            checked->busy.ranks[still_busy++] = checked->busy.ranks[i];
    }
    checked->busy.count = still_busy;
}

uint64_t check_mark_operations(void)
{
    return last_serial;
}

void check_complete_operations(struct check_window *checked, int rank, enum check_completion how,
                               uint64_t mark)
{
    struct check_operations taken = TAILQ_HEAD_INITIALIZER(taken);
    begin_completing();
    if (rank == OMPI_OSC_ALL_RANKS)
        take_from_all(checked, how, mark, &taken);
    else
        take_from(&checked->peers[rank], how, mark, &taken);
    finish_completing(&taken, how);
}

static int retire_request(MPI_Request request)
{
    struct check_operations taken = TAILQ_HEAD_INITIALIZER(taken);
    begin_completing();
    struct check_operation *operation = ((const struct check_request *)request->class)->operation;
    if (operation)
        move_to(&taken, operation);
    finish_completing(&taken, CHECK_LOCALLY);
    return MPI_SUCCESS;
}

static void destroy_request(MPI_Request request)
{
    struct check_request *watched = (struct check_request *)request->class;
    if (watched->operation)
        watched->operation->request = NULL;
    LIST_REMOVE(watched, link);
    watched->inner->destroy(request);
    free(watched);
}

static struct check_request *watch_request(MPI_Request request, struct check_operation *operation)
{
    struct check_request *watched = opal_malloc(sizeof *watched);
    *watched = (struct check_request){
        .class = {.destroy = destroy_request, .query = request->class->query, .retire = retire_request},
        .inner = request->class,
        .operation = operation,
        .site = operation->site,
        .request = request};
    request->class = &watched->class;
    LIST_INSERT_HEAD(&requests, watched, link);
    return watched;
}

void check_report_open_requests(void)
{
    for (struct check_request *watched = LIST_FIRST(&requests); watched; watched = LIST_NEXT(watched, link))
        if (!watched->request->abandoned)
            check_report_call(CHECK_LEFT_OPEN, NULL, watched->site, "returned a request that is still open",
                              "call MPI_Wait on it");
}

static void follow(struct check_window *checked, const struct ompi_rma *rma, struct check_site *site,
                   struct check_moment began)
{
    struct check_operation *operation = opal_calloc(1, sizeof *operation);
    *operation = (struct check_operation){
        .checked = checked, .rma = *rma, .site = site, .began = began, .arrival_tick = CHECK_NEVER};
    operation->serial = ++last_serial;
    checked->operation_count++;
    ompi_datatype_retain(rma->target.type);
    if (rma->origin.type) {
        ompi_datatype_retain(rma->origin.type);
        operation->checksum = checksum_of(rma);
        open_buffer(operation, rma->origin, 0, CHECK_ORIGIN_BUFFER);
    }
    if (rma->compare)
        open_buffer(operation, ompi_buffer_of_bytes(rma->compare, rma->bytes), 0, CHECK_ORIGIN_BUFFER);
    if (rma->result.type)
        open_buffer(operation, rma->result, rma->skip, CHECK_RESULT_BUFFER);
    /* Whoever has fetched a lone element's new value, or read a notification, knows that the operation is
     * over. */
    if (rma->notifies ||
        (role_at_target(rma) == CHECK_ACCUMULATE && rma->bytes == ompi_kind_size[rma->target.type->kind]))
        operation->arrival_tick = began.tick;
    if (rma->request)
        operation->request = watch_request(rma->request, operation);
    keep_with_peer(operation, false);
}

int check_transfer(struct ompi_osc_window *window, const struct ompi_rma *rma)
{
    struct check_window *checked = check_window_of(window);
    struct check_site *site = check_site_of_call();
    struct check_strand *strand = check_current_strand();
    check_tick(strand);
    struct check_moment began = check_now(strand);
    if (role_at_target(rma) == CHECK_ACCUMULATE)
        pass_flag(checked, rma, true);
    if (rma->origin.type && (checked->peers[rma->rank].assertions & MPI_MODE_NOPUT))
        check_report_call(CHECK_ASSERTION, checked->name, site,
                          "updates a target that has asserted MPI_MODE_NOPUT",
                          "drop MPI_MODE_NOPUT from the target's fence or post");
    check_datatypes(checked, site, rma);
    int rc = checked->inner->transfer(window, rma);
    if (rc == MPI_SUCCESS && checked->operation_count < MAX_OPERATIONS) {
        check_totals.operations++;
        follow(checked, rma, site, began);
    } else {
        check_clock_drop(began.clock);
    }
    check_tick(strand);
    return rc;
}
