// RUN: ranks=1
/* Random nested datatypes against their naive type maps: size, bounds, elements, pack, unpack and copy. */
#include "type_model.h"

#define MOST_COUNT 3
#define MOST_BYTES (MOST_COUNT * MOST_ENTRIES * 32)

static long offsets[MOST_BYTES];

static void check_measures(const struct type_map *map)
{
    long bytes = list_bytes(map, 1, offsets), low = bytes ? offsets[0] : 0, high = low;
    for (long i = 0; i < bytes; i++) {
        low = offsets[i] < low ? offsets[i] : low;
        high = offsets[i] >= high ? offsets[i] + 1 : high;
    }
    MPI_Count type_size, lb, extent;
    MPI_Type_size_c(map->type, &type_size);
    CHECK_EQ(type_size, bytes);
    MPI_Type_get_extent_c(map->type, &lb, &extent);
    CHECK_EQ(lb, map->lb);
    CHECK_EQ(extent, map_extent(map));
    MPI_Type_get_true_extent_c(map->type, &lb, &extent);
    CHECK_EQ(lb, low);
    CHECK_EQ(extent, high - low);
}

static void check_elements(const struct type_map *map)
{
    int bytes = 0, expected = 0, counted;
    for (int i = 0, prefix = map->length ? random_in(0, 2 * map->length) : 0; i < prefix; i++) {
        const struct element *element = map->entries[i % map->length].element;
        bytes += format_bytes[element->first] + format_bytes[element->second];
        expected += element->family == PAIR ? 2 : 1;
    }
    MPI_Status status = {0};
    MPI_Status_set_elements(&status, MPI_BYTE, bytes);
    MPI_Get_elements(&status, map->type, &counted);
    CHECK_EQ(counted, expected);
    MPI_Status_set_elements(&status, map->type, expected);
    MPI_Get_count(&status, MPI_BYTE, &counted);
    CHECK_EQ(counted, bytes);
}

static void check_data(const struct type_map *map, int count)
{
    static char packed[MOST_BYTES];
    long bytes = list_bytes(map, count, offsets), low = 0, high = 1;
    for (long i = 0; i < bytes; i++) {
        low = offsets[i] < low ? offsets[i] : low;
        high = offsets[i] >= high ? offsets[i] + 1 : high;
    }
    if (high - low > 1 << 18)
        return;
    char *source = malloc(high - low), *actual = calloc(high - low, 1), *expected = calloc(high - low, 1);
    for (long i = 0; i < bytes; i++)
        expected[offsets[i] - low] = source[offsets[i] - low] = random_in(1, 127);

    int position = 0;
    MPI_Pack(source - low, count, map->type, packed, sizeof packed, &position, MPI_COMM_SELF);
    CHECK_EQ(position, bytes);
    for (long i = 0; i < bytes; i++)
        CHECK_EQ(packed[i], source[offsets[i] - low]);
    position = 0;
    MPI_Unpack(packed, bytes, &position, actual - low, count, map->type, MPI_COMM_SELF);
    CHECK(memcmp(actual, expected, high - low) == 0);
    memset(actual, 0, high - low);
    MPI_Allgather(source - low, count, map->type, actual - low, count, map->type, MPI_COMM_SELF);
    CHECK(memcmp(actual, expected, high - low) == 0);
    free(source), free(actual), free(expected);
}

int main(void)
{
    test_init();
    for (int seed = 1; seed <= 8000; seed++) {
        random_state = seed;
        struct type_map map;
        random_type(&map, (struct ingredients){one_in(2) ? NULL : &RANDOM_ITEM(elements), one_in(2) ? 1 : 8},
                    5);
        check_measures(&map);
        check_elements(&map);
        check_data(&map, random_in(0, MOST_COUNT));
        free_map(&map);
    }
    return test_finish();
}
