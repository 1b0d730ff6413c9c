/* A collective access, as a request that progress drives. The ranks find out whether their bytes interleave,
 * move them alone or through aggregators, and agree on the outcome. A file's accesses run one at a time. */
#include "ompi/coll/coll.h"
#include "ompi/file/access.h"
#include "ompi/group/nodes.h"
#include "ompi/request/request.h"
#include "opal/base/fatal.h"
#include "opal/wait/wait.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

/* Runs this long on average go to the file system as they are. Nodes that write to one stripe take its lock
 * from each other, so between nodes a run is long if it fills a stripe, up to the second size. */
#define LONG_RUN_BYTES 65536
#define LONG_RUN_BYTES_ACROSS_NODES (1 << 20)

/* What the ranks tell each other. Each field is reduced to its maximum. */
struct survey {
    MPI_Offset minus_lowest, end, minus_grain;
    MPI_Offset fragmented, must_go_alone;
};

struct collective {
    struct ompi_request_t request;
    TAILQ_ENTRY(collective) link;
    bool is_advancing; /* some thread is in the middle of it */
    bool has_owner;    /* only that thread advances it */
    pthread_t owner;
    enum { QUEUED, SURVEYING, SUMMING_SPANS, AGGREGATING, AGREEING, DONE } stage;
    MPI_Request pending;
    struct survey survey;
    double spans;
    struct ompi_aggregate *aggregate;
    struct ompi_agreement agreement;
    struct ompi_access access;
};

static TAILQ_HEAD(, collective) running = TAILQ_HEAD_INITIALIZER(running);

static void start_allreduce(struct collective *self, struct ompi_buffer values, MPI_Op op)
{
    ompi_coll_allreduce(self->access.file->comm, &(struct ompi_reduction){MPI_IN_PLACE, values, op},
                        &self->pending);
    ompi_coll_make_nonblocking(self->pending);
}

static bool spans_nodes(MPI_File file)
{
    return ompi_group_several_nodes(file->comm->group);
}

static size_t long_run_bytes(MPI_File file)
{
    size_t stripe = spans_nodes(file) ? OPAL_MIN(file->hints.stripe_bytes, LONG_RUN_BYTES_ACROSS_NODES) : 0;
    return OPAL_MAX(stripe, LONG_RUN_BYTES);
}

/* Even parts that do not interleave share stripes, if they are short and lie close together. */
static bool nodes_would_share_stripes(const struct collective *self)
{
    MPI_File file = self->access.file;
    uint64_t extent = self->survey.end + self->survey.minus_lowest;
    return self->access.writing && spans_nodes(file) && extent / file->comm->size < long_run_bytes(file);
}

static void start_survey(struct collective *self)
{
    struct ompi_access *access = &self->access;
    const struct ompi_view *view = &access->file->view;
    size_t bytes = access->walk.left;
    self->survey =
        (struct survey){-INT64_MAX, 0, -INT64_MAX, false,
                        self->agreement.failure.error || !ompi_view_rises(view, access->position, bytes)};
    if (bytes) {
        MPI_Offset lowest = ompi_walk_peek(&access->walk);
        MPI_Offset end = ompi_view_offset(view, access->position + (MPI_Offset)bytes - 1) + 1;
        uint64_t edges = view->edge_bits | lowest | end;
        self->survey.minus_lowest = -lowest;
        self->survey.end = end;
        self->survey.minus_grain = -(MPI_Offset)(edges & -edges);
        self->survey.fragmented =
            end - lowest > (MPI_Offset)bytes && view->tile->size / view->runs < long_run_bytes(access->file);
        self->spans = (double)(end - lowest);
    }
    start_allreduce(self, ompi_buffer_of(&self->survey, sizeof self->survey / sizeof(MPI_Offset), MPI_OFFSET),
                    MPI_MAX);
    self->stage = SURVEYING;
}

static void start_agreement(struct collective *self)
{
    struct ompi_access *access = &self->access;
    ompi_agreement_note(&self->agreement, ompi_stream_finish(&access->stream, access->moved,
                                                             &OMPI_STATUS_BYTES(&self->request.status)));
    ompi_agreement_start(&self->agreement, access->file->comm);
    self->stage = AGREEING;
}

static void go_alone(struct collective *self)
{
    ompi_agreement_note(&self->agreement, ompi_access_alone(&self->access));
    start_agreement(self);
}

static void go_together(struct collective *self)
{
    self->aggregate = ompi_aggregate_start(&self->access, &self->agreement, -self->survey.minus_lowest,
                                           -self->survey.minus_grain);
    self->stage = AGGREGATING;
}

static void take_step(struct collective *self)
{
    MPI_File file = self->access.file;
    const struct survey *survey = &self->survey;
    enum ompi_aggregation wish = file->hints.aggregation[self->access.writing];
    if (self->stage == QUEUED) {
        bool alone = file->atomic || wish == OMPI_AGGREGATE_NEVER || file->comm->size == 1;
        (alone ? go_alone : start_survey)(self);
    } else if (self->stage == SUMMING_SPANS) {
        /* Spans that add up to more than the whole must overlap. */
        (self->spans > (double)(survey->end + survey->minus_lowest) ? go_together : go_alone)(self);
    } else if (survey->must_go_alone || survey->end == 0) {
        go_alone(self);
    } else if (wish == OMPI_AGGREGATE_ALWAYS || nodes_would_share_stripes(self)) {
        go_together(self);
    } else if (!survey->fragmented) {
        go_alone(self);
    } else {
        start_allreduce(self, ompi_buffer_of(&self->spans, 1, MPI_DOUBLE), MPI_SUM);
        self->stage = SUMMING_SPANS;
    }
}

/* Returns how much it did. */
static int advance(struct collective *self)
{
    int work = 0;
    for (; self->stage < AGGREGATING && ompi_request_reap(&self->pending); work++)
        take_step(self);
    if (self->stage == AGGREGATING && ompi_aggregate_advance(self->aggregate, &work))
        start_agreement(self);
    if (self->stage == AGREEING && ompi_agreement_advance(&self->agreement)) {
        self->stage = DONE;
        work++;
    }
    return work;
}

static bool is_next_on_its_file(const struct collective *self)
{
    const struct collective *first = TAILQ_FIRST(&running);
    while (first->access.file != self->access.file)
        first = TAILQ_NEXT(first, link);
    return first == self;
}

static bool may_advance(const struct collective *self)
{
    return !self->is_advancing && (!self->has_owner || pthread_equal(self->owner, pthread_self())) &&
           (self->stage != QUEUED || is_next_on_its_file(self));
}

/* System calls and the program's conversion functions let others poll too, and finish any access but that
 * one. */
static int poll_collectives(int vci)
{
    (void)vci;
    int work = 0;
    for (struct collective *self = TAILQ_FIRST(&running), *next; self; self = next) {
        if (may_advance(self)) {
            self->is_advancing = true;
            work += advance(self);
            self->is_advancing = false;
        }
        next = TAILQ_NEXT(self, link);
        if (self->stage != DONE)
            continue;
        TAILQ_REMOVE(&running, self, link);
        self->access.file->collectives--;
        if (self->agreement.failure.error)
            OMPI_STATUS_BYTES(&self->request.status) = 0;
        ompi_request_complete(&self->request, self->agreement.failure.error);
    }
    return work;
}

static int query(MPI_Request request)
{
    const struct collective *self = (struct collective *)request;
    MPI_File file = self->access.file;
    int rc = ompi_agreement_outcome(&self->agreement);
    if (rc != MPI_SUCCESS)
        ompi_fail_toward(file->errhandler, file->f_handle < 0 ? MPI_FILE_NULL : file);
    return rc;
}

static void explain(FILE *text, const struct ompi_request_t *request)
{
    const struct collective *self = (const struct collective *)request;
    MPI_Request pending = self->stage == AGGREGATING ? ompi_aggregate_pending(self->aggregate)
                                                     : self->pending ?: self->agreement.pending;
    if (pending)
        ompi_request_explain(text, pending);
}

static void destroy(MPI_Request request)
{
    struct collective *self = (struct collective *)request;
    ompi_stream_close(&self->access.stream);
    ompi_file_release(self->access.file);
    free(self);
}

MPI_Request ompi_access_start_collective(const struct ompi_access *access, int error, bool blocking)
{
    static const struct ompi_request_class class = {.destroy = destroy, .query = query, .explain = explain};
    static struct opal_poller poller = {.runs_user_code = true};
    if (!poller.poll) {
        poller.poll = poll_collectives;
        opal_poller_add(&poller, 0);
    }
    struct collective *self = opal_calloc(1, sizeof *self);
    ompi_request_begin(&self->request, &class, NULL);
    ompi_agreement_note(&self->agreement, error);
    self->access = *access;
    access->file->references++;
    access->file->collectives++;
    /* Another thread may hold a lock that the program's conversion functions take. */
    self->has_owner = blocking && ompi_stream_calls_back(&access->stream);
    self->owner = pthread_self();
    TAILQ_INSERT_TAIL(&running, self, link);
    poll_collectives(0);
    return &self->request;
}

static bool is_drained(const void *file)
{
    return ((const struct ompi_file_t *)file)->collectives == 0;
}

void ompi_file_drain(MPI_File file)
{
    opal_wait_until(is_drained, NULL, file);
}
