/* Seeking and zipping against naive type maps, and the validator against damaged layouts. */
#include "type_model.h"

#include "ompi/datatype/datatype.h"

#define COUNT 3
#define BASE ((char *)0x100000000)

static long offsets_a[COUNT * MOST_ENTRIES * 32], offsets_b[COUNT * MOST_ENTRIES * 32];

/* Walks both from random places, in random steps, comparing addresses only. */
static void check_zip(const struct type_map *a, const struct type_map *b)
{
    long bytes_a = list_bytes(a, COUNT, offsets_a), bytes_b = list_bytes(b, COUNT, offsets_b);
    long at_a = random_in(0, bytes_a), at_b = one_in(2) ? 0 : random_in(0, bytes_b);
    struct ompi_cursor cursor_a, cursor_b;
    ompi_cursor_init(&cursor_a, a->type->layout, BASE, COUNT);
    ompi_cursor_init(&cursor_b, b->type->layout, BASE, COUNT);
    ompi_cursor_seek(&cursor_a, at_a);
    if (at_b)
        ompi_cursor_seek(&cursor_b, at_b);
    for (long left; (left = OPAL_MIN(bytes_a - at_a, bytes_b - at_b));) {
        struct ompi_stretch stretch;
        size_t most = random_in(1, left), moved = ompi_cursor_zip(&cursor_a, &cursor_b, most, &stretch);
        CHECK(moved > 0 && moved <= most && moved == stretch.rows * stretch.length);
        for (long row = 0; row < (long)stretch.rows; row++) {
            for (long i = 0; i < (long)stretch.length; i++) {
                CHECK_EQ(stretch.a - BASE + row * stretch.a_stride + i, offsets_a[at_a++]);
                CHECK_EQ(stretch.b - BASE + row * stretch.b_stride + i, offsets_b[at_b++]);
            }
        }
    }
}

static void check_walk_stays_inside(const struct ompi_layout *layout)
{
    struct ompi_cursor cursor, packed;
    ompi_cursor_init(&cursor, layout, NULL, 1);
    ompi_cursor_init_bytes(&packed, NULL, layout->size);
    for (size_t left = OPAL_MIN(layout->size, 100000); left;) {
        struct ompi_stretch stretch;
        left -= ompi_cursor_zip(&cursor, &packed, left, &stretch);
        int64_t first = (intptr_t)stretch.a, last = first + (stretch.rows - 1) * stretch.a_stride;
        CHECK(OPAL_MIN(first, last) >= layout->true_lb);
        CHECK(OPAL_MAX(first, last) <= layout->true_ub - (int64_t)stretch.length);
    }
}

/* Returns whether the damaged layout still passed for valid. */
static bool damage(const struct ompi_layout *layout)
{
    static const uint64_t extremes[] = {0, 1, -1, INT64_MAX, INT64_MIN, UINT64_C(1) << 32, UINT64_C(1) << 62};
    size_t bytes = one_in(20) ? (size_t)random_in(1, layout->bytes / 8) * 8 : layout->bytes;
    uint64_t *words = memcpy(malloc(bytes), layout, bytes);
    words[0] = bytes;
    for (int changes = random_in(1, 3); changes; changes--) {
        uint64_t *word = &words[random_in(0, bytes / 8 - 1)];
        *word =
            one_in(3) ? RANDOM_ITEM(extremes) : *word + ((uint64_t)random_in(-2, 2) << (one_in(4) ? 32 : 0));
    }
    bool valid = ompi_layout_valid(words, bytes);
    if (valid)
        check_walk_stays_inside((struct ompi_layout *)words);
    free(words);
    return valid;
}

static void regular_types_are_one_stretch(void)
{
    MPI_Datatype patch;
    MPI_Type_create_subarray(2, (int[]){100, 200}, (int[]){64, 32}, (int[]){3, 5}, MPI_ORDER_C, MPI_DOUBLE,
                             &patch);
    MPI_Type_commit(&patch);
    struct ompi_cursor rows, packed;
    struct ompi_stretch stretch;
    ompi_cursor_init(&rows, patch->layout, BASE, 1);
    ompi_cursor_init_bytes(&packed, BASE, patch->size);
    CHECK_EQ(ompi_cursor_zip(&rows, &packed, patch->size, &stretch), patch->size);
    MPI_Type_free(&patch);
}

int main(void)
{
    test_init();
    int accepted = 0, refused = 0;
    for (int seed = 1; seed <= 4000; seed++) {
        random_state = seed;
        struct type_map a, b;
        random_type(&a, (struct ingredients){NULL, 1}, 5);
        random_type(&b, (struct ingredients){&RANDOM_ITEM(elements), 8}, 3);
        check_zip(&a, &b);
        check_zip(&b, &b);
        CHECK(ompi_layout_valid(a.type->layout, a.type->layout->bytes));
        for (int i = 0; i < 25; i++)
            ++*(damage(a.type->layout) ? &accepted : &refused);
        free_map(&a), free_map(&b);
    }
    CHECK(accepted > 1000 && refused > 1000);
    regular_types_are_one_stretch();
    return test_finish();
}
