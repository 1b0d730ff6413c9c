/* Copies and combines between random typed buffers, whole and in pieces, against their type maps. */
#include "type_model.h"

#include "ompi/op/op.h"

#define MOST_BYTES 40000
#define ARENA (1 << 20)

/* A typed buffer, and the offset of each of its packed bytes from the middle of an arena. */
struct side {
    struct type_map map;
    int count;
    long bytes, low, high, offsets[MOST_BYTES];
};

static struct side to, from;
static unsigned char source[ARENA], target[ARENA], expected[ARENA];
static int indexed_types;

static void make_index_list(struct type_map *map, const struct element *element)
{
    struct type_map part;
    map_element(&part, element);
    *map = (struct type_map){.derived = true, .alignment = 1};
    int longest = random_in(1, 9), count = random_in(4, MOST_ENTRIES / longest);
    int lengths[MOST_ENTRIES], indices[MOST_ENTRIES], spread = one_in(3) ? 40 : 4000;
    bool one_length = one_in(2), ascending = one_in(3);
    for (int i = 0; i < count; i++) {
        lengths[i] = one_length ? longest : random_in(0, longest);
        indices[i] = random_in(-spread, spread);
        /* Now and then a row starts inside the one before. */
        if (ascending && i)
            indices[i] = indices[i - 1] + lengths[i - 1] + (one_in(100) ? -1 : random_in(0, 3));
        place(map, &part, indices[i] * map_extent(&part), lengths[i]);
    }
    MPI_Type_indexed(count, lengths, indices, element->type, &map->type);
    MPI_Type_commit(&map->type);
}

/* Returns whether the buffer fits the arena. */
static bool measure(struct side *side)
{
    long size = (long)side->map.type->size;
    side->count = size ? random_in(1, one_in(3) ? 3 : OPAL_MIN(MOST_BYTES / size, 700)) : 1;
    side->bytes = list_bytes(&side->map, side->count, side->offsets);
    side->low = side->high = 0;
    for (long i = 0; i < side->bytes; i++) {
        side->low = OPAL_MIN(side->low, side->offsets[i] - 64);
        side->high = OPAL_MAX(side->high, side->offsets[i] + 64);
    }
    return side->low >= -ARENA / 2 && side->high < ARENA / 2;
}

static void draw(struct side *side, const struct element *element)
{
    for (;; free_map(&side->map)) {
        if (one_in(3))
            make_index_list(&side->map, element ? element : &RANDOM_ITEM(elements));
        else
            random_type(&side->map, (struct ingredients){element, element ? extent_of(element) : 1}, 3);
        if (measure(side))
            break;
    }
    indexed_types += side->bytes && ompi_layout_root(side->map.type->layout)->length == OMPI_INDEXED;
}

/* As many bytes as the other side has, in one run. */
static void make_dense(struct side *side, long bytes, const struct element *element)
{
    map_element(&side->map, element ? element : &elements[0]);
    side->count = (int)(bytes / (long)side->map.type->size);
    side->bytes = list_bytes(&side->map, side->count, side->offsets);
    side->low = -64;
    side->high = bytes + 64;
}

static struct ompi_buffer buffer_in(unsigned char *arena, const struct side *side)
{
    return ompi_buffer_of(arena + ARENA / 2, side->count, side->map.type);
}

static void transfer_in_pieces(ompi_kernel *kernel, long bytes, long unit)
{
    struct ompi_cursor writer, reader;
    ompi_buffer_cursor(buffer_in(target, &to), &writer);
    ompi_buffer_cursor(buffer_in(source, &from), &reader);
    for (long done = 0, step; done < bytes; done += step) {
        step = unit * random_in(1, (bytes - done) / unit);
        if (one_in(3))
            ompi_cursor_seek(one_in(2) ? &writer : &reader, done);
        ompi_cursor_combine(kernel, to.map.type->kind, &writer, &reader, step);
    }
}

/* With no element, a copy. A sum of integers is the same in any order, even where the target overlaps. */
static void check_transfer(const struct element *element)
{
    long bytes = OPAL_MIN(to.bytes, from.bytes), unit = element ? format_bytes[element->first] : 1;
    unsigned char *want = expected + ARENA / 2, *got = target + ARENA / 2;
    const unsigned char *data = source + ARENA / 2;
    memcpy(got + to.low, data + to.low, to.high - to.low);
    memcpy(want + to.low, data + to.low, to.high - to.low);
    for (long i = 0; i < bytes; i += unit) {
        uint64_t old = 0, operand = 0;
        memcpy(&old, want + to.offsets[i], element ? unit : 0);
        memcpy(&operand, data + from.offsets[i], unit);
        memcpy(want + to.offsets[i], &(uint64_t){old + operand}, unit);
    }
    ompi_kernel *kernel = element ? MPI_SUM->kernel[element->type->kind] : ompi_copy_rows;
    if (one_in(2))
        transfer_in_pieces(kernel, bytes, unit);
    else if (bytes && one_in(2))
        ompi_buffer_apply(kernel, buffer_in(target, &to), buffer_in(source, &from));
    else
        ompi_typed_apply(kernel, (struct ompi_buffer[]){buffer_in(target, &to)},
                         (struct ompi_buffer[]){buffer_in(source, &from)});
    CHECK(memcmp(got + to.low, want + to.low, to.high - to.low) == 0);
}

static void check_unpacking_rows(void)
{
    unsigned char *want = expected + ARENA / 2, *got = target + ARENA / 2;
    memset(got + to.low, 0, to.high - to.low);
    memset(want + to.low, 0, to.high - to.low);
    struct ompi_cursor writer;
    ompi_buffer_cursor(buffer_in(target, &to), &writer);
    for (long done = 0; done < to.bytes;) {
        long longest = one_in(2) ? 8 : 200, length = random_in(1, OPAL_MIN(to.bytes - done, longest));
        long rows = random_in(1, (to.bytes - done) / length), stride = length * random_in(-3, 3);
        const unsigned char *first = source + ARENA / 2;
        ompi_cursor_unpack_rows(&writer, (const char *)first, length, rows, stride);
        for (long i = 0; i < rows * length; i++)
            want[to.offsets[done++]] = first[i / length * stride + i % length];
    }
    CHECK(memcmp(got + to.low, want + to.low, to.high - to.low) == 0);
}

static bool overlaps_itself(const struct side *side)
{
    unsigned char *seen = expected + ARENA / 2;
    memset(seen + side->low, 0, side->high - side->low);
    for (long i = 0; i < side->bytes; i++)
        if (seen[side->offsets[i]]++)
            return true;
    return false;
}

int main(void)
{
    test_init();
    for (long i = 0; i < ARENA; i++)
        source[i] = random_bits();
    int copies = 0;
    for (int seed = 1; seed <= 5000; seed++) {
        random_state = seed;
        const struct element *integer = one_in(2) ? &elements[random_in(0, 7)] : NULL;
        enum { ALIKE, DENSE_FROM, DENSE_TO, UNLIKE } pairing = random_in(ALIKE, UNLIKE);
        bool alike = pairing == ALIKE;
        draw(pairing == DENSE_TO ? &from : &to, integer);
        if (alike)
            from = to;
        else if (pairing == DENSE_FROM)
            make_dense(&from, to.bytes, integer);
        else if (pairing == DENSE_TO)
            make_dense(&to, from.bytes, integer);
        else
            draw(&from, integer);
        if (integer)
            check_transfer(integer);
        if (!overlaps_itself(&to)) {
            check_transfer(NULL);
            check_unpacking_rows();
            copies++;
        }
        free_map(&to.map);
        if (!alike)
            free_map(&from.map);
    }
    CHECK(copies > 1000 && indexed_types > 1000);
    return test_finish();
}
