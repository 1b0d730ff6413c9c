/* The interface of /dev/xpmem, which is the same in the modules of HPE, NVIDIA and Los Alamos. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

#define OPAL_XPMEM_DEVICE "/dev/xpmem"
#define OPAL_XPMEM_SETTINGS "/proc/xpmem"

enum {
    OPAL_XPMEM_VERSION = _IO('x', 0), /* returns the major version times 65,536, plus the minor one */
    OPAL_XPMEM_MAKE = _IO('x', 1),
    OPAL_XPMEM_REMOVE = _IO('x', 2), /* takes a segment's address */
    OPAL_XPMEM_GET = _IO('x', 3),
    OPAL_XPMEM_RELEASE = _IO('x', 4), /* takes a permit's address, and unmaps its attachments */
    OPAL_XPMEM_ATTACH = _IO('x', 5),
};

enum { OPAL_XPMEM_MAJOR_VERSION = 2, OPAL_XPMEM_BY_MODE = 1, OPAL_XPMEM_READ_AND_WRITE = 2 };

#define OPAL_XPMEM_EVERY_ADDRESS UINT64_MAX

struct opal_xpmem_make {
    uint64_t start, bytes;
    int32_t rule;
    uint64_t mode;   /* as of a file */
    int64_t segment; /* the result */
};

struct opal_xpmem_get {
    int64_t segment;
    int32_t access, rule;
    uint64_t unused;
    int64_t permit; /* the result */
};

struct opal_xpmem_attach {
    int64_t permit;
    uint64_t offset, bytes;
    uint64_t address; /* 0, and then the result */
    int32_t unused[2];
};
