/* Checking and applying the entries of a request, at the target. Nothing in them is trusted. */
#include "ompi/mca/osc/base/apply.h"
#include "ompi/mca/osc/base/channel.h"
#include "opal/base/bulk_copy.h"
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
                                   size_t position, size_t bytes, uint64_t low, uint64_t high)
{
    struct osc_module *module = channel->module;
    int self = module->window->rank;
    uintptr_t shift;
    if (osc_regions_place(module, self, low, high, &shift) != OSC_NOT_IN_ONE_REGION)
        return SOUND;
    if (position == 0) {
        channel->refusing_rest = !osc_regions_cover(module, self, *whole, total);
        return channel->refusing_rest ? OUT_OF_RANGE : SOUND;
    }
    struct ompi_cursor rest = *whole;
    ompi_cursor_seek(&rest, position);
    return !channel->refusing_rest && osc_regions_cover(module, self, rest, bytes) ? SOUND : OUT_OF_RANGE;
}

/* Sets the cursor on the bytes that an entry names. Origins check the range of all but dynamic windows. */
static enum verdict locate(struct osc_channel *channel, const struct osc_entry *entry,
                           struct osc_fragment fragment, struct ompi_cursor *target)
{
    const struct ompi_osc_window *window = channel->module->window;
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
    bool dynamic = window->flavor == MPI_WIN_FLAVOR_DYNAMIC;
    if (fragment.position > total || entry->bytes > total - fragment.position ||
        (!dynamic && high > (uint64_t)window->bytes))
        return MALFORMED;

    const void *base = (const void *)((uintptr_t)window->base + entry->offset);
    if (layout)
        ompi_cursor_init(target, layout, base, fragment.count);
    else
        ompi_cursor_init_bytes(target, base, total);
    if (dynamic &&
        check_attached(channel, target, total, fragment.position, entry->bytes, low, high) != SOUND)
        return OUT_OF_RANGE;
    if (fragment.position)
        ompi_cursor_seek(target, fragment.position);
    return SOUND;
}

OPAL_INLINE bool describe_work(const struct osc_entry *entry, struct osc_work *work)
{
    work->action = entry->action;
    work->bytes = entry->bytes;
    if (entry->action == OMPI_RMA_ACCUMULATE) {
        MPI_Op op = ompi_op_predefined(entry->op);
        work->kind = entry->kind;
        work->kernel = op && entry->kind < OMPI_KINDS ? op->kernel[entry->kind] : NULL;
        return work->kernel && entry->bytes % ompi_kind_size[entry->kind] == 0 &&
               (entry->fetches || entry->op != OMPI_OP_NO_OP);
    }
    if (entry->action == OMPI_RMA_COMPARE_AND_SWAP)
        return entry->fetches && !entry->op && entry->bytes <= OMPI_LARGEST_SWAP && !entry->is_fragment &&
               !entry->layout;
    return entry->action <= OMPI_RMA_GET && !entry->op && entry->fetches == (entry->action == OMPI_RMA_GET);
}

OPAL_INLINE bool owns(struct osc_module *module, uint64_t offset, size_t bytes)
{
    const struct ompi_osc_window *window = module->window;
    uintptr_t shift;
    if (offset > INT64_MAX)
        return false;
    return window->regions ? osc_regions_place(module, window->rank, offset, offset + bytes, &shift) !=
                                 OSC_NOT_IN_ONE_REGION
                           : offset + bytes <= (uint64_t)window->bytes;
}

static bool serve_reach_back(struct osc_channel *channel, const struct osc_entry *entry, char *fetched)
{
    struct osc_module *module = channel->module;
    const struct osc_reach_back *share = (const struct osc_reach_back *)(entry + 1);
    if (entry->bytes != sizeof *share || entry->is_fragment || entry->op || !entry->fetches ||
        !module->peers[channel->rank].control || channel->rank == module->window->rank)
        return false;
    size_t prefix = osc_fetch_prefix(module->window);
    memset(fetched, 0, prefix + sizeof *share);
    if (prefix)
        *(uint64_t *)fetched = true;
    char *memory = (char *)((uintptr_t)module->window->base + entry->offset);
    fetched[prefix] =
        (char)(owns(module, entry->offset, share->bytes) && osc_reach_back(channel, memory, *share));
    return true;
}

/* `fetched` has room for what the entry fetches. */
static bool serve_entry(struct osc_channel *channel, const struct osc_entry *entry, char *fetched)
{
    struct osc_module *module = channel->module;
    const char *payload = (const char *)entry + osc_head_bytes(entry);
    struct osc_fragment fragment = {.count = entry->bytes};
    if (entry->is_fragment)
        fragment = *(const struct osc_fragment *)(entry + 1);
    if (entry->action == OSC_DEFINE_LAYOUT)
        return define_layout(channel, entry, fragment, payload);
    if (entry->action == OSC_REACH_BACK)
        return serve_reach_back(channel, entry, fetched);

    struct ompi_cursor target, origin, result;
    struct osc_work work = {.target = &target,
                            .origin = osc_payload_bytes(entry) ? &origin : NULL,
                            .result = entry->fetches ? &result : NULL,
                            .compare = payload + osc_padded(entry->bytes),
                            .stripes = module->control->stripes,
                            .shift = (uintptr_t)module->window->base};
    enum verdict verdict =
        describe_work(entry, &work) ? locate(channel, entry, fragment, &target) : MALFORMED;
    if (verdict == MALFORMED)
        return false;
    if (entry->fetches) {
        size_t prefix = osc_fetch_prefix(module->window);
        if (prefix)
            *(uint64_t *)fetched = verdict == SOUND;
        if (verdict != SOUND)
            memset(fetched + prefix, 0, osc_padded(entry->bytes));
        else if (entry->bytes % 8)
            memset(fetched + prefix + osc_padded(entry->bytes) - 8, 0, 8);
        ompi_cursor_init_bytes(&result, fetched + prefix, entry->bytes);
    }
    ompi_cursor_init_bytes(&origin, payload, entry->bytes);
    if (verdict == SOUND)
        osc_apply(&work);
    else
        channel->out_of_range = true;
    return true;
}

OPAL_INLINE void copy_plain(void *to, const void *from, size_t bytes)
{
    if (bytes == 8)
        memcpy(to, from, 8);
    else
        opal_copy(to, from, bytes);
}

/* The commonest entries, without cursors: plain bytes, in range and under one lock. */
OPAL_INLINE bool serve_plain(struct osc_module *module, const struct osc_entry *entry, char *fetched)
{
    const struct ompi_osc_window *window = module->window;
    size_t bytes = entry->bytes;
    struct osc_work work;
    work.kernel = NULL;
    if (entry->is_fragment || entry->layout || !owns(module, entry->offset, bytes) ||
        !describe_work(entry, &work))
        return false;
    if (entry->fetches && osc_fetch_prefix(window)) {
        *(uint64_t *)fetched = true;
        fetched += osc_fetch_prefix(window);
    }
    if (entry->fetches && bytes % 8)
        memset(fetched + osc_padded(bytes) - 8, 0, 8);
    char *target = (char *)((uintptr_t)window->base + entry->offset);
    const char *payload = (const char *)(entry + 1);
    if (entry->action <= OMPI_RMA_GET) {
        copy_plain(entry->fetches ? fetched : target, entry->fetches ? target : payload, bytes);
        return true;
    }
    if (entry->offset % OMPI_OSC_BLOCK_BYTES + bytes > OMPI_OSC_BLOCK_BYTES ||
        entry->kind == OMPI_KIND_SHORT_INT)
        return false;
    opal_spinlock *lock = ompi_osc_lock_of(module->control->stripes, entry->offset);
    opal_spin_lock(lock);
    if (entry->fetches)
        copy_plain(fetched, target, bytes);
    if (entry->action == OMPI_RMA_ACCUMULATE)
        work.kernel(target, payload, bytes, 1, 0, 0);
    else if (bytes == 8 ? !memcmp(target, payload + 8, 8)
                        : !memcmp(target, payload + osc_padded(bytes), bytes))
        copy_plain(target, payload, bytes);
    opal_spin_unlock(lock);
    return true;
}

bool osc_serve_entries(struct osc_channel *channel, const struct osc_request *request, size_t bytes,
                       char *fetched)
{
    const struct ompi_osc_window *window = channel->module->window;
    size_t fetch_room = request->fetched_bytes;
    for (size_t at = sizeof *request; at < bytes;) {
        const struct osc_entry *entry = (const struct osc_entry *)((const char *)request + at);
        if (bytes - at < sizeof *entry || !entry->bytes || entry->layout > OSC_LAYOUT_SLOTS)
            return false;
        at += osc_head_bytes(entry) + osc_payload_bytes(entry);
        size_t fetching = osc_fetched_bytes(window, entry);
        if (at > bytes || fetching > fetch_room)
            return false;
        if (!serve_plain(channel->module, entry, fetched) && !serve_entry(channel, entry, fetched))
            return false;
        if (fetching) {
            fetched += fetching;
            fetch_room -= fetching;
        }
    }
    return fetch_room == 0;
}

bool osc_reply_from_window(struct osc_channel *channel, const struct osc_request *request, size_t bytes,
                           const struct osc_reply *reply)
{
    const struct osc_entry *entry = (const struct osc_entry *)(request + 1);
    if (request->fetched_bytes < OSC_SMALLEST_GATHER || osc_fetch_prefix(channel->module->window) ||
        bytes < sizeof *request + sizeof *entry || bytes != sizeof *request + osc_head_bytes(entry) ||
        entry->action != OMPI_RMA_GET || entry->layout || entry->bytes != request->fetched_bytes)
        return false;
    struct osc_fragment fragment = {.count = entry->bytes};
    if (entry->is_fragment)
        fragment = *(const struct osc_fragment *)(entry + 1);
    struct ompi_cursor target;
    if (locate(channel, entry, fragment, &target) != SOUND)
        return false;
    opal_am_send(channel->endpoint, OPAL_AM_RMA_REPLY, reply, sizeof *reply, (const void *)target.at,
                 entry->bytes);
    return true;
}
