// RUN: ranks=1,3
/* external32 has the standard's bytes, packed or in a file, and a registered representation has its own. */
#include "check.h"

static void check_packed(MPI_Datatype type, const void *value, const char *hex)
{
    unsigned char packed[64], back[64] = {0};
    char text[129] = "";
    MPI_Aint position = 0, needed, unpacked = 0;
    MPI_Pack_external_size("external32", 1, type, &needed);
    MPI_Pack_external("external32", value, 1, type, packed, needed, &position);
    for (MPI_Aint i = 0; i < position; i++)
        sprintf(text + 2 * i, "%02x", packed[i]);
    CHECK_STR(text, hex);
    MPI_Unpack_external("external32", packed, needed, &unpacked, back, 1, type);
    int bytes;
    MPI_Type_size(type, &bytes);
    CHECK(unpacked == needed &&
          (type == MPI_LONG_DOUBLE ? memcmp(back, value, 10) : memcmp(back, value, bytes)) == 0);
    CHECK_CLASS(MPI_Pack_external("external32", value, 1, type, packed, needed - 1, &(MPI_Aint){0}),
                MPI_ERR_TRUNCATE);
}

static void values_have_the_standards_bytes(void)
{
    check_packed(MPI_SHORT, &(short){0x1234}, "1234");
    check_packed(MPI_LONG, &(long){-2}, "fffffffe");
    check_packed(MPI_UNSIGNED_LONG, &(unsigned long){0xfffffffe}, "fffffffe");
    check_packed(MPI_WCHAR, L"\x20ac", "20ac");
    check_packed(MPI_DOUBLE, &(double){1.5}, "3ff8000000000000");
    check_packed(MPI_LONG_DOUBLE, &(long double){-1.5}, "bfff8000000000000000000000000000");
    check_packed(MPI_C_FLOAT_COMPLEX, (float[]){1, -2}, "3f800000c0000000");
    check_packed(MPI_2INT, (int[]){1, 2}, "0000000100000002");
    CHECK_CLASS(MPI_Pack_external_size("native", 1, MPI_INT, &(MPI_Aint){0}), MPI_ERR_UNSUPPORTED_DATAREP);
}

enum { COUNT = 40000 };

/* Longs are stored in `width` bytes, most significant first, with the ranks' interleaved. */
static void check_stored_longs(const char *datarep, int width)
{
    static long values[COUNT];
    static unsigned char stored[COUNT * 4];
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, datarep, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_Datatype interleaved;
    MPI_Type_vector(COUNT, 1, size, MPI_LONG, &interleaved);
    MPI_Type_commit(&interleaved);
    MPI_File_set_view(file, (MPI_Offset)rank * width, MPI_LONG, interleaved, datarep, MPI_INFO_NULL);
    MPI_Aint extent;
    MPI_File_get_type_extent(file, interleaved, &extent);
    CHECK_EQ(extent, ((COUNT - 1) * size + 1) * width);
    for (int i = 0; i < COUNT; i++)
        values[i] = i * size + rank;
    MPI_File_write_all(file, values, COUNT, MPI_LONG, MPI_STATUS_IGNORE);
    memset(values, 0, sizeof values);
    MPI_Status status;
    MPI_File_read_at_all(file, 0, values, COUNT, MPI_LONG, &status);
    int got;
    MPI_Get_count(&status, MPI_LONG, &got);
    CHECK_EQ(got, COUNT);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_File_read(file, stored, COUNT * width, MPI_BYTE, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQ(values[i], i * size + rank);
        for (int byte = 0; byte < width; byte++)
            CHECK_EQ(stored[i * width + byte], i >> 8 * (width - 1 - byte) & 0xff);
    }
    MPI_Type_free(&interleaved);
    MPI_File_close(&file);
}

static int three_bytes(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    (void)state;
    *extent = 3;
    return type == MPI_LONG ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int store(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset first, void *refusing)
{
    CHECK(type == MPI_LONG);
    for (int i = 0; i < 3 * count; i++)
        ((unsigned char *)stored)[i] = ((long *)user)[first + i / 3] >> 8 * (2 - i % 3);
    return refusing ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static int load(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset first, void *state)
{
    (void)state;
    CHECK(type == MPI_LONG);
    const unsigned char *bytes = stored;
    for (int i = 0; i < count; i++, bytes += 3)
        ((long *)user)[first + i] = bytes[0] << 16 | bytes[1] << 8 | bytes[2];
    return MPI_SUCCESS;
}

static void a_failed_conversion_fails_every_rank(void)
{
    MPI_File file;
    MPI_Register_datarep("refusing", load, store, three_bytes, rank == 0 ? &file : NULL);
    MPI_File_open(MPI_COMM_WORLD, "refused", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_LONG, MPI_LONG, "unknown", MPI_INFO_NULL),
                MPI_ERR_UNSUPPORTED_DATAREP);
    MPI_File_set_view(file, 0, MPI_LONG, MPI_LONG, "refusing", MPI_INFO_NULL);
    CHECK_CLASS(MPI_File_write_at_all(file, rank, &(long){1}, 1, MPI_LONG, MPI_STATUS_IGNORE),
                MPI_ERR_CONVERSION);
    MPI_File_close(&file);
}

int main(void)
{
    test_init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    values_have_the_standards_bytes();
    CHECK_CLASS(MPI_Register_datarep("narrow", load, store, three_bytes, NULL), MPI_SUCCESS);
    CHECK_CLASS(MPI_Register_datarep("narrow", load, store, three_bytes, NULL), MPI_ERR_DUP_DATAREP);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    check_stored_longs("external32", 4);
    check_stored_longs("narrow", 3);
    a_failed_conversion_fails_every_rank();
    return test_finish();
}
