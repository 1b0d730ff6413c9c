// RUN: args=100000
// RUN: args=10000000 soak timeout=600
/* No one-sided request makes its target touch anything but the window, the request and the reply. */
#include "check.h"
#include "random.h"

#include "ompi/base/message_tags.h"
#include "ompi/mca/osc/pt2pt/channel.h"
#include "ompi/win/win.h"

#include <sys/mman.h>

#define ROOM (64 << 10) /* whole pages on every machine */
#define GUARD_BYTES 40
#define GUARD 0xa5
#define REGION_BYTES (ROOM - GUARD_BYTES)

/* Each room lies between pages that fault. The low region ends in guard bytes; the high one starts so. */
static char *low_room, *high_room, *request_room, *reply_room;
static _Alignas(8) char request[ROOM];
static size_t request_bytes;
static MPI_Datatype types[3];

static void *reserve(struct opal_endpoint *to, size_t bytes)
{
    CHECK(bytes <= to->transport->max_message);
    return reply_room + ROOM - osc_padded(bytes);
}

static void commit(struct opal_endpoint *to, opal_am_tag tag, size_t bytes)
{
    (void)to;
    CHECK(tag == OMPI_AM_REPLY && bytes >= sizeof(struct osc_reply));
}

static bool within(const char *data, size_t bytes, const char *region)
{
    return data >= region && data + bytes <= region + REGION_BYTES;
}

static void send(struct opal_endpoint *to, opal_am_tag tag, const void *header, size_t header_bytes,
                 const void *data, size_t bytes)
{
    (void)header;
    commit(to, tag, header_bytes);
    CHECK(!bytes || within(data, bytes, low_room) || within(data, bytes, high_room + GUARD_BYTES));
}

static uint64_t awkward_number(void)
{
    const uint64_t edges[] = {0, 64, REGION_BYTES, ROOM, UINT32_MAX, INT64_MAX, random_bits()};
    return RANDOM_ITEM(edges) + random_in(-9, 9);
}

static void append(const void *data, size_t bytes)
{
    memcpy(request + request_bytes, data, bytes);
    request_bytes += osc_padded(bytes);
}

static void append_layout(int slot)
{
    const struct ompi_layout *layout = types[slot]->layout;
    struct osc_entry entry = {
        .bytes = layout->bytes, .action = OSC_DEFINE_LAYOUT, .is_fragment = true, .layout = slot + 1};
    append(&entry, sizeof entry);
    append(&(struct osc_fragment){.count = layout->bytes}, sizeof(struct osc_fragment));
    append(layout, layout->bytes);
}

/* Returns how much it fetches. Most lie near an end of a region, on either side. */
static size_t append_operation(const struct osc_channel *channel)
{
    struct osc_entry entry = {.action = random_in(OMPI_RMA_PUT, OMPI_RMA_COMPARE_AND_SWAP),
                              .bytes = one_in(30) ? 4096 : random_in(1, 64),
                              .layout = one_in(2) ? random_in(1, LENGTH_OF(types)) : 0};
    entry.fetches = entry.action != OMPI_RMA_PUT;
    if (entry.action == OMPI_RMA_ACCUMULATE) {
        entry.op = random_in(1, OMPI_OP_NO_OP + 1);
        entry.kind = random_in(0, OMPI_KINDS - 1);
        entry.fetches = one_in(2);
        entry.bytes = ompi_kind_size[entry.kind] * random_in(1, 6);
    }
    entry.is_fragment = entry.layout || one_in(4);
    if (entry.action == OMPI_RMA_COMPARE_AND_SWAP)
        entry = (struct osc_entry){.action = entry.action, .fetches = true, .bytes = random_in(1, 16)};
    struct osc_fragment fragment = {.position = one_in(2) ? 0 : random_in(0, 40)};
    size_t unit = entry.layout ? types[entry.layout - 1]->layout->size : 1;
    fragment.count = (fragment.position + entry.bytes + unit - 1) / unit;
    if (channel->route.peer->module->regions)
        entry.offset = (uintptr_t)(one_in(2) ? low_room : high_room + GUARD_BYTES);
    entry.offset += one_in(2) ? random_in(-8, 200) : REGION_BYTES - entry.bytes - random_in(-8, 200);
    append(&entry, sizeof entry);
    if (entry.is_fragment)
        append(&fragment, sizeof fragment);
    for (size_t at = 0; at < osc_payload_bytes(&entry); at += 8)
        append(&(uint64_t){random_bits()}, 8);
    return osc_fetched_bytes(channel, &entry);
}

static void make_request(const struct osc_channel *channel)
{
    struct osc_request header = {.window = channel->window_id,
                                 .flags = one_in(8) ? random_bits() : OSC_REPLY};
    request_bytes = sizeof header;
    for (long left = random_in(1, 3); left; left--)
        if (one_in(6))
            append_layout((int)random_in(0, LENGTH_OF(types) - 1));
        else
            header.fetched_bytes += append_operation(channel);
    memcpy(request, &header, sizeof header);
    while (one_in(3)) {
        size_t at = random_in(0, (long)request_bytes - 1);
        if (one_in(2))
            request[at] = (char)(request[at] ^ 1 << random_in(0, 7));
        else
            memcpy(request + at / 8 * 8, &(uint64_t){awkward_number()}, 8);
    }
    if (one_in(20))
        request_bytes = random_in(0, (long)request_bytes + 16);
}

static void fuzz(MPI_Win win, long rounds)
{
    static const struct opal_transport transport = {
        .name = "fuzz", .max_message = 32 << 10, .reserve = reserve, .commit = commit, .send = send};
    struct opal_endpoint origin = {.transport = &transport};
    opal_enter(OPAL_ALL_LOCKS);
    struct osc_channel *channel = osc_channel_to(osc_peer_of(&win->core, 0));
    channel->endpoint = &origin;
    long served = 0;
    for (long round = 0; round < rounds; round++) {
        make_request(channel);
        char *message = memcpy(request_room + ROOM - osc_padded(request_bytes), request, request_bytes);
        served += osc_serve_request(&origin, message, request_bytes);
        for (int i = 0; i < GUARD_BYTES; i++)
            if ((uint8_t)low_room[REGION_BYTES + i] != GUARD || (uint8_t)high_room[i] != GUARD)
                FAIL("request %ld wrote outside the window", round);
    }
    opal_leave();
    CHECK(served > rounds / 10 && served < rounds * 9 / 10);
    MPI_Win_free(&win);
}

static void make_types(void)
{
    MPI_Type_vector(3, 1, 2, MPI_DOUBLE, &types[0]);
    MPI_Type_create_hindexed(3, (int[]){3, 1, 5}, (MPI_Aint[]){20, -7, 2}, MPI_BYTE, &types[1]);
    MPI_Type_create_hvector(2, 2, -90, types[1], &types[2]);
    for (int i = 0; i < LENGTH_OF(types); i++)
        MPI_Type_commit(&types[i]);
}

int main(int argc, char **argv)
{
    test_init();
    CHECK_EQ(argc, 2);
    long rounds = strtol(argv[1], NULL, 10);
    char *next = mmap(NULL, 9L * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char **rooms[] = {&low_room, &high_room, &request_room, &reply_room};
    for (int i = 0; i < LENGTH_OF(rooms); i++) {
        *rooms[i] = next + (2L * i + 1) * ROOM;
        CHECK_EQ(mprotect(*rooms[i], ROOM, PROT_READ | PROT_WRITE), 0);
        memset(*rooms[i], GUARD, ROOM);
    }
    make_types();

    MPI_Win win;
    char *regions[] = {low_room, high_room + GUARD_BYTES};
    for (int i = 0; i < LENGTH_OF(regions); i++) {
        MPI_Win_create(regions[i], REGION_BYTES, 1, MPI_INFO_NULL, MPI_COMM_SELF, &win);
        fuzz(win, rounds);
    }
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &win);
    for (int i = 0; i < LENGTH_OF(regions); i++)
        MPI_Win_attach(win, regions[i], REGION_BYTES);
    fuzz(win, rounds);
    for (int i = 0; i < LENGTH_OF(types); i++)
        MPI_Type_free(&types[i]);
    return test_finish();
}
