/* Two-phase access. The file is cut into blocks of whole stripes, which are dealt to the aggregators in turn.
 *
 * A round covers one block for each aggregator. It starts with an all-to-all, in which each rank announces
 * its share of each block, and where its next round would start. Then the ranks go through their shares piece
 * by piece: a message lists a piece's rows, and another carries their bytes, one way or the other. A fixed
 * number of pieces is open at each end, so memory depends on neither the file nor the views. */
#include "ompi/coll/coll.h"
#include "ompi/file/access.h"
#include "ompi/p2p/p2p.h"
#include "opal/base/fatal.h"

#include <stdlib.h>
#include <string.h>

#define PIECE_BYTES 131072
#define PIECE_ROWS 1000
#define OPEN_PIECES 4

enum { ROWS_TAG, BYTES_TAG };

/* Offsets count from the start of the block. */
struct rows {
    uint32_t offset, stride, length, count;
};

struct announcement {
    MPI_Offset next; /* the sender's first offset after this round; negative if it has failed */
    uint32_t first, end, bytes;
};

struct piece {
    bool open;
    MPI_Request listing, moving;
    size_t row_count, bytes, arrived;
    char *data;
    struct rows rows[PIECE_ROWS];
    char room[PIECE_BYTES];
};
_Static_assert(PIECE_ROWS * sizeof(struct rows) <= OMPI_EAGER_BYTES, "a listing is there once it is matched");

struct ompi_aggregate {
    struct ompi_access *access;
    struct ompi_agreement *failures;
    MPI_Comm comm;
    size_t block_bytes;
    int aggregators;
    const int *aggregator_ranks;
    int place;      /* ours among them, or -1 */
    int grain_bits; /* a byte of `covered` stands for this power of two of the block */

    MPI_Request announcing;
    struct announcement *told, *heard;
    MPI_Offset round_end, next_round;

    char *block, *covered;
    MPI_Offset block_offset;
    size_t first, end; /* the part of the block in use; in a read, up to the end of the file */
    size_t unserved;   /* bytes that were announced to us */
    bool unwritten;

    size_t issued;         /* bytes of the stream */
    size_t opened, closed; /* our own pieces, which close in order */
    struct piece own[OPEN_PIECES], served[OPEN_PIECES];
};

static int owner_of(const struct ompi_aggregate *self, MPI_Offset offset)
{
    return self->aggregator_ranks[offset / self->block_bytes % self->aggregators];
}

static MPI_Offset blocks_on(const struct ompi_aggregate *self, MPI_Offset offset, size_t blocks)
{
    return (MPI_Offset)OPAL_MIN((offset / self->block_bytes + blocks) * self->block_bytes, (size_t)INT64_MAX);
}

static struct ompi_party party(const struct ompi_aggregate *self, int rank, int tag)
{
    return (struct ompi_party){self->comm, rank, tag, OMPI_CHANNEL_USER};
}

static void announce(struct ompi_aggregate *self, MPI_Offset start)
{
    struct ompi_view_walk walk = self->access->walk;
    self->round_end = blocks_on(self, start, self->aggregators);
    if (self->place >= 0) {
        int ahead = (int)(start / self->block_bytes % self->aggregators);
        self->block_offset =
            blocks_on(self, start, (self->place - ahead + self->aggregators) % self->aggregators);
    }
    memset(self->told, 0, self->comm->size * sizeof *self->told);
    for (MPI_Offset next; (next = ompi_walk_peek(&walk)) < self->round_end;) {
        struct announcement *share = &self->told[owner_of(self, next)];
        MPI_Offset base = blocks_on(self, next, 0), limit = blocks_on(self, next, 1);
        share->first = next - base;
        while (ompi_walk_peek(&walk) < limit) {
            struct ompi_file_rows rows = ompi_walk_take(&walk, limit, SIZE_MAX);
            share->bytes += rows.count * rows.length;
            share->end = ompi_rows_end(rows) - base;
        }
    }
    for (int rank = 0; rank < self->comm->size; rank++)
        self->told[rank].next = self->failures->failure.error ? -1 : ompi_walk_peek(&walk);
    struct ompi_blocks told = {.first = ompi_buffer_of_bytes(self->told, sizeof *self->told)};
    struct ompi_blocks heard = {.first = ompi_buffer_of_bytes(self->heard, sizeof *self->heard)};
    ompi_coll_alltoall(self->comm, &told, &heard, &self->announcing);
    ompi_coll_make_nonblocking(self->announcing);
}

/* False if a rank has failed. */
static bool begin_round(struct ompi_aggregate *self)
{
    self->next_round = INT64_MAX;
    self->first = self->block_bytes;
    self->end = 0;
    for (const struct announcement *share = self->heard; share < self->heard + self->comm->size; share++) {
        self->next_round = OPAL_MIN(self->next_round, share->next);
        self->unserved += share->bytes;
        if (share->bytes) {
            self->first = OPAL_MIN(self->first, share->first);
            self->end = OPAL_MAX(self->end, share->end);
        }
    }
    if (self->next_round < 0 || self->unserved == 0)
        return self->next_round >= 0;
    size_t bytes = self->end - self->first;
    if ((self->unwritten = self->access->writing)) {
        memset(self->covered + (self->first >> self->grain_bits), false, bytes >> self->grain_bits);
    } else {
        ompi_agreement_note(self->failures,
                            ompi_posix_read(&self->access->file->descriptor, self->block + self->first, bytes,
                                            self->block_offset + (MPI_Offset)self->first, &bytes));
        self->end = self->first + bytes;
    }
    return true;
}

/* Writes each run that some rank has covered, and nothing between them. */
static int write_block(const struct ompi_aggregate *self)
{
    int rc = MPI_SUCCESS, bits = self->grain_bits;
    const char *end = self->covered + (self->end >> bits), *run = self->covered + (self->first >> bits);
    for (const char *gap; rc == MPI_SUCCESS && (run = memchr(run, true, end - run)); run = gap) {
        gap = memchr(run, false, end - run) ?: end;
        size_t offset = (run - self->covered) << bits;
        rc = ompi_posix_write(&self->access->file->descriptor, self->block + offset, (gap - run) << bits,
                              self->block_offset + (MPI_Offset)offset);
    }
    return rc;
}

static void cover(struct ompi_aggregate *self, struct rows rows)
{
    char *mark = self->covered + (rows.offset >> self->grain_bits);
    size_t length = rows.length >> self->grain_bits, stride = rows.stride >> self->grain_bits;
    if (length == 1)
        for (size_t i = 0; i < rows.count; i++)
            mark[i * stride] = true;
    else
        for (size_t i = 0; i < rows.count; i++)
            memset(mark + i * stride, true, length);
}

static void put_in_block(struct ompi_aggregate *self, const struct piece *piece)
{
    const char *from = piece->data;
    for (const struct rows *rows = piece->rows; rows < piece->rows + piece->row_count; rows++) {
        if (from != self->block + rows->offset)
            ompi_copy_rows(self->block + rows->offset, from, rows->length, rows->count, rows->stride,
                           rows->length);
        cover(self, *rows);
        from += (size_t)rows->count * rows->length;
    }
}

/* Returns the bytes that lie before the end of the file. */
static size_t get_from_block(const struct ompi_aggregate *self, const struct piece *piece)
{
    size_t bytes = 0;
    for (const struct rows *rows = piece->rows; rows < piece->rows + piece->row_count; rows++)
        bytes +=
            ompi_rows_pack(piece->data + bytes,
                           (struct ompi_file_rows){rows->offset, rows->stride, rows->length, rows->count},
                           self->block, 0, (MPI_Offset)self->end);
    return bytes;
}

static void list_rows(struct ompi_aggregate *self, struct piece *piece, MPI_Offset next)
{
    struct ompi_view_walk *walk = &self->access->walk;
    MPI_Offset base = blocks_on(self, next, 0), limit = blocks_on(self, next, 1);
    piece->row_count = piece->bytes = 0;
    while (piece->row_count < PIECE_ROWS && piece->bytes < PIECE_BYTES && ompi_walk_peek(walk) < limit) {
        /* Cutting a row within a grain would leave the grain's mark to the other part. */
        size_t room = (PIECE_BYTES - piece->bytes) >> self->grain_bits << self->grain_bits;
        struct ompi_file_rows rows = ompi_walk_take(walk, limit, room);
        piece->rows[piece->row_count++] =
            (struct rows){rows.offset - base, rows.count > 1 ? rows.stride : 0, rows.length, rows.count};
        piece->bytes += rows.count * rows.length;
    }
}

/* A write whose conversion has failed sends no bytes, and so covers nothing. */
static void open_own(struct ompi_aggregate *self, struct piece *piece, MPI_Offset next)
{
    struct ompi_stream *stream = &self->access->stream;
    bool writing = self->access->writing;
    list_rows(self, piece, next);
    piece->data = stream->direct ? stream->direct + self->issued : piece->room;
    self->issued += piece->bytes;
    int rc = writing && !stream->direct ? ompi_stream_take(stream, piece->room, piece->bytes) : MPI_SUCCESS;
    ompi_agreement_note(self->failures, rc);
    piece->arrived = rc == MPI_SUCCESS ? piece->bytes : 0;
    int owner = owner_of(self, next);
    if (owner == self->comm->rank) {
        if (!writing)
            piece->arrived = get_from_block(self, piece);
        else if (piece->arrived)
            put_in_block(self, piece);
        self->unserved -= piece->bytes;
        return;
    }
    struct ompi_buffer data = ompi_buffer_of_bytes(piece->data, piece->arrived);
    ompi_p2p_send_request(ompi_buffer_of_bytes(piece->rows, piece->row_count * sizeof *piece->rows),
                          party(self, owner, ROWS_TAG), OMPI_SEND_STANDARD, false, &piece->listing);
    if (writing)
        ompi_p2p_send_request(data, party(self, owner, BYTES_TAG), OMPI_SEND_SYNCHRONOUS, false,
                              &piece->moving);
    else
        piece->moving = ompi_p2p_receive_request(data, party(self, owner, BYTES_TAG), false);
}

static bool has_moved(struct piece *piece, bool receiving)
{
    if (receiving && piece->moving && piece->moving->complete)
        piece->arrived = OMPI_STATUS_BYTES(&piece->moving->status);
    return ompi_request_reap(&piece->moving) && ompi_request_reap(&piece->listing);
}

static int advance_own(struct ompi_aggregate *self)
{
    struct ompi_access *access = self->access;
    int work = 0;
    for (;; work++) {
        struct piece *oldest = &self->own[self->closed % OPEN_PIECES];
        MPI_Offset next = ompi_walk_peek(&access->walk);
        if (self->closed < self->opened && has_moved(oldest, !access->writing)) {
            if (!access->writing && !access->stream.direct)
                ompi_agreement_note(self->failures,
                                    ompi_stream_give(&access->stream, oldest->room, oldest->arrived));
            access->moved += oldest->arrived;
            self->closed++;
        } else if (self->opened - self->closed < OPEN_PIECES && next < self->round_end) {
            open_own(self, &self->own[self->opened++ % OPEN_PIECES], next);
        } else {
            return work;
        }
    }
}

static bool open_served(struct ompi_aggregate *self, struct piece *piece)
{
    MPI_Message message;
    MPI_Status status = OMPI_STATUS_EMPTY;
    if (!ompi_p2p_probe(party(self, MPI_ANY_SOURCE, ROWS_TAG), &message, &status))
        return false;
    piece->listing = ompi_p2p_receive_matched(ompi_buffer_of_bytes(piece->rows, sizeof piece->rows), message);
    piece->row_count = OMPI_STATUS_BYTES(&status) / sizeof *piece->rows;
    piece->bytes = 0;
    for (size_t i = 0; i < piece->row_count; i++)
        piece->bytes += (size_t)piece->rows[i].count * piece->rows[i].length;
    piece->data = piece->room;
    struct ompi_party client = party(self, status.MPI_SOURCE, BYTES_TAG);
    if (self->access->writing) {
        if (piece->row_count == 1 && piece->rows->count == 1)
            piece->data = self->block + piece->rows->offset;
        piece->moving =
            ompi_p2p_receive_request(ompi_buffer_of_bytes(piece->data, piece->bytes), client, false);
    } else {
        ompi_p2p_send_request(ompi_buffer_of_bytes(piece->room, get_from_block(self, piece)), client,
                              OMPI_SEND_STANDARD, false, &piece->moving);
    }
    return piece->open = true;
}

static int advance_served(struct ompi_aggregate *self)
{
    int work = 0;
    for (struct piece *piece = self->served; piece < self->served + OPEN_PIECES && self->unserved; piece++) {
        while (piece->open || (open_served(self, piece) && ++work)) {
            if (!has_moved(piece, self->access->writing))
                break;
            if (self->access->writing && piece->arrived)
                put_in_block(self, piece);
            self->unserved -= piece->bytes;
            piece->open = false;
            work++;
        }
    }
    return work;
}

struct ompi_aggregate *ompi_aggregate_start(struct ompi_access *access, struct ompi_agreement *failures,
                                            MPI_Offset lowest, uint64_t grain)
{
    MPI_File file = access->file;
    struct ompi_aggregate *self = opal_malloc(sizeof *self);
    memset(self, 0, offsetof(struct ompi_aggregate, own));
    for (int i = 0; i < OPEN_PIECES; i++) {
        memset(&self->own[i], 0, offsetof(struct piece, rows));
        memset(&self->served[i], 0, offsetof(struct piece, rows));
    }
    self->access = access;
    self->failures = failures;
    self->comm = file->comm;
    self->block_bytes = ompi_file_block_bytes(file);
    self->grain_bits = __builtin_ctzll(grain | self->block_bytes | PIECE_BYTES);
    self->aggregators = file->hints.aggregators;
    self->aggregator_ranks = ompi_file_aggregators(file);
    self->place = -1;
    for (int place = 0; place < self->aggregators; place++)
        if (self->aggregator_ranks[place] == self->comm->rank)
            self->place = place;
    self->told = opal_malloc(2 * sizeof *self->told * self->comm->size);
    self->heard = self->told + self->comm->size;
    size_t bytes = self->block_bytes + (access->writing ? self->block_bytes >> self->grain_bits : 0);
    if (self->place >= 0 && (self->block = malloc(bytes)))
        self->covered = self->block + self->block_bytes;
    else if (self->place >= 0)
        ompi_agreement_note(failures,
                            ompi_fail(MPI_ERR_NO_MEM, "no memory for a file buffer of %zu bytes", bytes));
    announce(self, lowest);
    return self;
}

/* True when the round is over for us. */
static bool advance_round(struct ompi_aggregate *self, int *work)
{
    *work += advance_own(self) + advance_served(self);
    if (self->unserved || self->closed < self->opened ||
        ompi_walk_peek(&self->access->walk) < self->round_end)
        return false;
    if (self->unwritten)
        ompi_agreement_note(self->failures, write_block(self));
    self->unwritten = false;
    return true;
}

bool ompi_aggregate_advance(struct ompi_aggregate *self, int *work)
{
    for (;;) {
        if (self->announcing) {
            if (!ompi_request_reap(&self->announcing))
                return false;
            ++*work;
            if (!begin_round(self))
                break;
        }
        if (!advance_round(self, work))
            return false;
        if (self->next_round == INT64_MAX)
            break;
        announce(self, self->next_round);
    }
    free(self->block);
    free(self->told);
    free(self);
    return true;
}

MPI_Request ompi_aggregate_pending(const struct ompi_aggregate *self)
{
    return self->announcing
               ?: self->closed < self->opened ? self->own[self->closed % OPEN_PIECES].moving
                                              : NULL;
}
