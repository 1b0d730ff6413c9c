#include "ompi/file/lustre.h"

#include "opal/base/fatal.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

/* The numbers and the structure are those of lustre_user.h. */
#define LUSTRE_TYPE 0x0bd00bd0
#define SET_STRIPE _IOW('f', 154, long)
#define GET_STRIPE _IOW('f', 155, long)
#define PLAIN_LAYOUT 0x0bd10bd0
#define POOL_LAYOUT 0x0bd30bd0
#define RAID0_PATTERN 1
#define ANY_FIRST_TARGET 0xffff
#define STRIPE_GRAIN_BYTES 65536
#define MOST_STRIPES 2000

struct user_layout {
    uint32_t magic, pattern;
    uint64_t object[2];
    uint32_t stripe_bytes;
    uint16_t stripe_count, first_target;
};

/* Both ioctls write to their argument, and may follow it with as much as an extended attribute holds. */
#define ROOM_BYTES 65536

static bool is_on_lustre(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && (uint32_t)system.f_type == LUSTRE_TYPE;
}

static bool ask(int fd, unsigned long request, struct user_layout *layout)
{
    struct user_layout *room = opal_calloc(1, ROOM_BYTES);
    *room = *layout;
    bool worked = ioctl(fd, request, room) == 0;
    *layout = *room;
    free(room);
    return worked;
}

bool ompi_lustre_set_layout(int fd, struct ompi_file_layout wanted)
{
    if (!is_on_lustre(fd))
        return true;
    bool is_possible = wanted.stripe_bytes % STRIPE_GRAIN_BYTES == 0 && wanted.stripe_bytes <= UINT32_MAX;
    struct user_layout layout = {.magic = PLAIN_LAYOUT,
                                 .pattern = RAID0_PATTERN,
                                 .stripe_bytes = is_possible ? wanted.stripe_bytes : 0,
                                 .stripe_count = (uint16_t)OPAL_MIN(wanted.stripe_count, MOST_STRIPES),
                                 .first_target = ANY_FIRST_TARGET};
    /* A plain layout of defaults would replace the folder's own, which may be a progressive one. */
    return (layout.stripe_bytes || layout.stripe_count) && ask(fd, SET_STRIPE, &layout);
}

struct ompi_file_layout ompi_lustre_layout(int fd)
{
    struct user_layout layout = {.magic = PLAIN_LAYOUT};
    if (!is_on_lustre(fd) || !ask(fd, GET_STRIPE, &layout) ||
        (layout.magic != PLAIN_LAYOUT && layout.magic != POOL_LAYOUT))
        return (struct ompi_file_layout){0};
    /* A part that has no objects yet still shows its request for all targets. */
    return (struct ompi_file_layout){layout.stripe_bytes, layout.stripe_count > MOST_STRIPES
                                                              ? OMPI_EVERY_STORAGE_TARGET
                                                              : layout.stripe_count};
}
