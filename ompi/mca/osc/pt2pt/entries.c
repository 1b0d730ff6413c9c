/* Checking and applying the entries of a request, at the target. Nothing in them is trusted. */
#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/base/apply.h"
#include "ompi/mca/osc/pt2pt/channel.h"
#include "ompi/mca/osc/span.h"
#include "opal/base/fatal.h"

#include <string.h>

enum verdict { MALFORMED, OUT_OF_RANGE, SOUND };

static bool define_layout(struct osc_channel *channel, const struct osc_entry *entry,
                          struct osc_fragment fragment, const char *payload)
{
    if (!entry->layout || entry->fetches || entry->op)
        return false;
    if (!channel->layouts)
        channel->layouts = opal_calloc(OSC_LAYOUT_SLOTS, sizeof *channel->layouts);
    struct osc_cached_layout *cached = &channel->layouts[entry->layout - 1];
    if (fragment.position == 0) {
        cached->bytes = fragment.count;
        cached->received = 0;
    }
    if (fragment.position != cached->received || entry->bytes > cached->bytes - cached->received)
        return false;
    /* Grows with what has arrived, not with what was announced. */
    cached->layout = opal_realloc(cached->layout, cached->received + entry->bytes);
    memcpy((char *)cached->layout + cached->received, payload, entry->bytes);
    cached->received += entry->bytes;
    if (cached->received < cached->bytes || ompi_layout_valid(cached->layout, cached->bytes))
        return true;
    cached->bytes = cached->received = 0;
    return false;
}

static const struct ompi_layout *cached_layout(const struct osc_channel *channel, unsigned slot)
{
    const struct osc_cached_layout *cached = channel->layouts ? &channel->layouts[slot] : NULL;
    return cached && cached->bytes && cached->received == cached->bytes ? cached->layout : NULL;
}

static enum verdict check_attached(struct osc_channel *channel, const struct ompi_cursor *whole, size_t total,
                                   size_t position, const struct osc_entry *entry, uint64_t low,
                                   uint64_t high)
{
    const struct osc_peer *origin = channel->route.peer;
    bool writes = osc_payload_bytes(entry);
    uintptr_t shift;
    if (osc_regions_place(osc_self(origin->module), low, high, &shift) != OSC_NOT_IN_ONE_REGION)
        return SOUND;
    if (position == 0) {
        channel->rest_is_out_of_range = !osc_regions_serve(origin, *whole, total, writes);
        return channel->rest_is_out_of_range ? OUT_OF_RANGE : SOUND;
    }
    struct ompi_cursor rest = *whole;
    ompi_cursor_seek(&rest, position);
    return !channel->rest_is_out_of_range && osc_regions_serve(origin, rest, entry->bytes, writes)
               ? SOUND
               : OUT_OF_RANGE;
}

/* All fragments of an accumulate belong to one long update, so together they cause at most one membarrier. */
static void continue_update(struct osc_channel *channel, uint64_t low, uint64_t high)
{
    if (channel->update.low == low && channel->update.high == high)
        return;
    ompi_osc_end_long_update(&channel->update);
    channel->update =
        (struct ompi_osc_long_update){osc_self(channel->route.peer->module)->core.view.stripes, low, high, 0};
}

/* Sets the work's cursor on the bytes that an entry names, and says whether they end its target buffer.
 * Origins check the range of all but dynamic windows. */
static enum verdict locate(struct osc_channel *channel, const struct osc_entry *entry,
                           struct osc_fragment fragment, struct osc_work *work, bool *is_last)
{
    const struct osc_module *module = channel->route.peer->module;
    const struct ompi_layout *layout = entry->layout ? cached_layout(channel, entry->layout - 1) : NULL;
    uint64_t total = fragment.count, low = entry->offset, high;
    if (entry->layout) {
        if (!layout || __builtin_mul_overflow(fragment.count, layout->size, &total) ||
            !ompi_osc_span(entry->offset, fragment.count, layout->extent, layout->true_lb, layout->true_ub,
                           &low, &high))
            return MALFORMED;
    } else if (__builtin_add_overflow(low, total, &high)) {
        return MALFORMED;
    }
    if (fragment.position > total || entry->bytes > total - fragment.position ||
        (!module->regions && high > (uint64_t)module->window->bytes))
        return MALFORMED;

    *is_last = fragment.position + entry->bytes == total;
    const void *base = (const void *)((uintptr_t)module->window->base + entry->offset);
    if (layout)
        ompi_cursor_init(work->target, layout, base, fragment.count);
    else
        ompi_cursor_init_bytes(work->target, base, total);
    if (module->regions &&
        check_attached(channel, work->target, total, fragment.position, entry, low, high) != SOUND)
        return OUT_OF_RANGE;
    if (fragment.position)
        ompi_cursor_seek(work->target, fragment.position);
    if (entry->action == OMPI_RMA_ACCUMULATE)
        continue_update(channel, low, high);
    work->low = layout ? low : low + fragment.position;
    work->high = layout ? high : work->low + entry->bytes;
    return SOUND;
}

OPAL_INLINE bool makes_sense(const struct osc_entry *entry, MPI_Op op)
{
    if (entry->kind >= OMPI_KINDS)
        return false;
    if (entry->action == OMPI_RMA_ACCUMULATE)
        return op && op->kernel[entry->kind] &&
               (entry->bytes == ompi_kind_size[entry->kind] ||
                entry->bytes % ompi_kind_size[entry->kind] == 0) &&
               (entry->fetches || entry->op != OMPI_OP_NO_OP);
    if (entry->action == OMPI_RMA_COMPARE_AND_SWAP)
        return entry->fetches && !entry->op && entry->bytes <= OMPI_LARGEST_SWAP && !entry->is_fragment &&
               !entry->layout;
    return entry->action <= OMPI_RMA_GET && !entry->op && entry->fetches == (entry->action == OMPI_RMA_GET);
}

OPAL_INLINE bool in_one_piece(const struct osc_module *module, uint64_t offset, size_t bytes)
{
    uintptr_t shift;
    if ((offset | bytes) > INT64_MAX)
        return false;
    if (!module->regions)
        return offset + bytes <= (uint64_t)module->window->bytes;
    const struct ompi_osc_region *latest = &osc_self(module)->core.view.region;
    uint64_t first = OPAL_OBSERVE(latest->first);
    return (offset >= first && offset + bytes - first <= OPAL_OBSERVE(latest->bytes) &&
            OPAL_OBSERVE(*latest->detaches) == OPAL_OBSERVE(latest->detaches_seen)) ||
           osc_regions_place(osc_self(module), offset, offset + bytes, &shift) != OSC_NOT_IN_ONE_REGION;
}

/* Writes what surrounds an entry's fetched bytes. */
OPAL_INLINE void frame_result(const struct osc_channel *channel, const struct osc_entry *entry, char *result,
                              bool in_range)
{
    if (channel->fetch_prefix)
        ((uint64_t *)result)[-1] = in_range;
    if (!in_range)
        memset(result, 0, osc_padded(entry->bytes));
    else if (entry->bytes % 8)
        memset(result + osc_padded(entry->bytes) - 8, 0, 8);
}

static OPAL_NOINLINE bool serve_by_cursor(struct osc_channel *channel, const struct osc_entry *entry,
                                          struct ompi_osc_run run)
{
    const struct osc_module *module = channel->route.peer->module;
    struct osc_fragment fragment = {.count = entry->bytes};
    if (entry->is_fragment)
        fragment = *(const struct osc_fragment *)(entry + 1);
    struct ompi_cursor target, origin, result;
    struct osc_work work = {.action = entry->action,
                            .kind = entry->kind,
                            .kernel = run.op ? run.op->kernel[entry->kind] : NULL,
                            .target = &target,
                            .origin = run.origin ? &origin : NULL,
                            .result = run.result ? &result : NULL,
                            .bytes = entry->bytes,
                            .update = &channel->update,
                            .shift = (uintptr_t)module->window->base};
    bool is_last;
    enum verdict verdict = locate(channel, entry, fragment, &work, &is_last);
    if (verdict == MALFORMED)
        return false;
    channel->latest_was_out_of_range = verdict != SOUND;
    if (run.result)
        frame_result(channel, entry, run.result, verdict == SOUND);
    ompi_cursor_init_bytes(&result, run.result, entry->bytes);
    ompi_cursor_init_bytes(&origin, (const char *)entry + osc_head_bytes(entry), entry->bytes);
    if (verdict != SOUND)
        channel->out_of_range |= !entry->fetches;
    else if (entry->action == OMPI_RMA_COMPARE_AND_SWAP) /* across two regions that touch */
        ompi_osc_update((char *)target.at, osc_self(module)->core.view.stripes, &run);
    else
        osc_apply(&work);
    if (entry->action == OMPI_RMA_ACCUMULATE && is_last)
        ompi_osc_end_long_update(&channel->update);
    return true;
}

/* Any entry. `fetched` has room for what it fetches. */
static OPAL_NOINLINE bool serve_in_general(struct osc_channel *channel, const struct osc_entry *entry,
                                           char *fetched)
{
    if (entry->action == OSC_DEFINE_LAYOUT) {
        const struct osc_fragment *fragment = (const struct osc_fragment *)(entry + 1);
        return entry->is_fragment && define_layout(channel, entry, *fragment, (const char *)(fragment + 1));
    }
    struct ompi_osc_run run = osc_run_of(entry, (const char *)(entry + 1), fetched + channel->fetch_prefix);
    return makes_sense(entry, run.op) && serve_by_cursor(channel, entry, run);
}

/* An entry that is a whole operation with a layout. False, with nothing done, if it needs the general way. */
static OPAL_NOINLINE bool serve_typed(struct osc_channel *channel, const struct osc_entry *entry,
                                      const struct ompi_osc_run *run)
{
    const struct osc_module *module = channel->route.peer->module;
    const struct osc_fragment *fragment = (const struct osc_fragment *)(entry + 1);
    const struct ompi_layout *layout = entry->layout ? cached_layout(channel, entry->layout - 1) : NULL;
    uint64_t total, low, high;
    if (!layout || fragment->position || __builtin_mul_overflow(fragment->count, layout->size, &total) ||
        total != entry->bytes ||
        !ompi_osc_span(entry->offset, fragment->count, layout->extent, layout->true_lb, layout->true_ub, &low,
                       &high) ||
        !in_one_piece(module, low, high - low) || (run->op && !ompi_osc_span_is_narrow(low, high)))
        return false;
    struct ompi_cursor target;
    ompi_cursor_init(&target, layout, (const void *)((uintptr_t)module->window->base + entry->offset),
                     fragment->count);
    if (run->result)
        frame_result(channel, entry, run->result, true);
    if (run->action == OMPI_RMA_PUT) {
        ompi_cursor_unpack(&target, fragment + 1, total);
    } else if (run->action == OMPI_RMA_GET) {
        ompi_cursor_pack(&target, run->result, total);
    } else {
        struct ompi_osc_stripe *stripes = osc_self(module)->core.view.stripes;
        uint64_t locked = ompi_osc_lock_stripes(stripes, low, high);
        struct ompi_cursor other;
        if (run->result)
            ompi_cursor_pack((other = target, &other), run->result, total);
        ompi_cursor_init_bytes(&other, fragment + 1, total);
        if (run->origin)
            ompi_cursor_combine(run->op->kernel[run->kind], run->kind, &target, &other, total);
        ompi_osc_unlock_stripes(stripes, locked);
    }
    return true;
}

/* What is left of a request, and of the room for its reply. */
struct remainder {
    const char *entries, *end;
    char *fetched, *fetched_end;
};

/* Serves the next entry, whose header is given as `entry`. The compiler makes a version for each `form` that
 * it knows. */
OPAL_INLINE bool serve_next(struct osc_channel *channel, struct remainder *left, struct osc_entry entry)
{
    const struct osc_module *module = channel->route.peer->module;
    const struct osc_entry *in_place = (const struct osc_entry *)left->entries;
    size_t length = osc_head_bytes(&entry) + osc_payload_bytes(&entry);
    size_t fetching = osc_fetched_bytes(channel, &entry);
    char *fetched = left->fetched;
    if (OPAL_UNLIKELY(length > (size_t)(left->end - left->entries)) ||
        OPAL_UNLIKELY(fetching > (size_t)(left->fetched_end - fetched)) ||
        OPAL_UNLIKELY(entry.layout > OSC_LAYOUT_SLOTS))
        return false;
    left->entries += length;
    left->fetched += fetching;
    struct ompi_osc_run run =
        osc_run_of(&entry, (const char *)(in_place + 1), fetched + channel->fetch_prefix);
    /* An element with a hole is never dense. */
    if (OPAL_UNLIKELY(!makes_sense(&entry, run.op) || entry.kind == OMPI_KIND_SHORT_INT))
        return serve_in_general(channel, in_place, fetched);
    if (entry.is_fragment) {
        if (!serve_typed(channel, in_place, (struct ompi_osc_run[]){run}))
            return serve_in_general(channel, in_place, fetched);
    } else {
        if (OPAL_UNLIKELY(entry.layout || !in_one_piece(module, entry.offset, entry.bytes)))
            return serve_in_general(channel, in_place, fetched);
        if (entry.fetches)
            frame_result(channel, &entry, run.result, true);
        ompi_osc_apply_run((char *)((uintptr_t)module->window->base + entry.offset),
                           osc_self(module)->core.view.stripes, &run);
    }
    channel->latest_was_out_of_range = false;
    return true;
}

static bool notify(const struct osc_channel *channel, const struct osc_entry *entry)
{
    const struct ompi_osc_peer *self = &osc_self(channel->route.peer->module)->core;
    if (entry->action != OSC_NOTIFY || entry->offset >= (uint64_t)self->mapped_counters)
        return false;
    if (!entry->kind || !channel->latest_was_out_of_range)
        ompi_osc_notify_mapped(self, (int)entry->offset);
    return true;
}

/* The entry, if it were plain bytes with this action. */
OPAL_INLINE struct osc_entry as_plain(const struct osc_entry *entry, enum ompi_rma_action action,
                                      bool fetches)
{
    bool combines = action == OMPI_RMA_ACCUMULATE;
    return (struct osc_entry){.offset = entry->offset,
                              .bytes = entry->bytes,
                              .action = action,
                              .fetches = fetches,
                              .op = combines ? entry->op : 0,
                              .kind = combines ? entry->kind : 0};
}

#define IS_PLAIN(entry, action, fetches) ((entry)->form == as_plain(entry, action, fetches).form)

bool osc_serve_entries(struct osc_channel *channel, const struct osc_request *request, size_t bytes,
                       char *fetched)
{
    struct remainder left = {(const char *)(request + 1), (const char *)request + bytes, fetched,
                             fetched + request->fetched_bytes};
    for (bool sound = true; left.entries < left.end;) {
        const struct osc_entry *entry = (const struct osc_entry *)left.entries;
        if ((size_t)(left.end - left.entries) < sizeof *entry)
            return false;
        if (OPAL_UNLIKELY(!entry->bytes)) {
            sound = notify(channel, entry);
            left.entries += sizeof *entry;
        } else if (IS_PLAIN(entry, OMPI_RMA_PUT, false)) {
            sound = serve_next(channel, &left, as_plain(entry, OMPI_RMA_PUT, false));
        } else if (IS_PLAIN(entry, OMPI_RMA_GET, true)) {
            sound = serve_next(channel, &left, as_plain(entry, OMPI_RMA_GET, true));
        } else if (IS_PLAIN(entry, OMPI_RMA_ACCUMULATE, false)) {
            sound = serve_next(channel, &left, as_plain(entry, OMPI_RMA_ACCUMULATE, false));
        } else if (IS_PLAIN(entry, OMPI_RMA_ACCUMULATE, true)) {
            sound = serve_next(channel, &left, as_plain(entry, OMPI_RMA_ACCUMULATE, true));
        } else {
            sound = serve_next(channel, &left, *entry);
        }
        if (!sound)
            return false;
    }
    return left.fetched == left.fetched_end;
}

/* Memory that the program has unmapped must fault here, where the cause is known, and not in the kernel. */
static void touch_pages(const volatile char *start, size_t bytes)
{
    enum { SMALLEST_PAGE = 4096 };
    for (size_t at = 0; at < bytes; at += SMALLEST_PAGE)
        (void)start[at];
    (void)start[bytes - 1];
}

bool osc_reply_from_window(struct osc_channel *channel, const struct osc_request *request, size_t bytes,
                           const struct osc_reply *reply)
{
    const struct osc_entry *entry = (const struct osc_entry *)(request + 1);
    if (request->fetched_bytes < OSC_SMALLEST_GATHER || channel->fetch_prefix ||
        bytes < sizeof *request + sizeof *entry || bytes != sizeof *request + osc_head_bytes(entry) ||
        entry->action != OMPI_RMA_GET || entry->layout || entry->bytes != request->fetched_bytes)
        return false;
    struct osc_fragment fragment = {.count = entry->bytes};
    if (entry->is_fragment)
        fragment = *(const struct osc_fragment *)(entry + 1);
    struct ompi_cursor target;
    if (locate(channel, entry, fragment, &(struct osc_work){.target = &target}, &(bool){false}) != SOUND)
        return false;
    touch_pages((const char *)target.at, entry->bytes);
    opal_am_send(channel->endpoint, OMPI_AM_REPLY, reply, sizeof *reply, (const void *)target.at,
                 entry->bytes);
    return true;
}
