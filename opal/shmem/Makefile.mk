libmpi_la_SOURCES += opal/shmem/budget.c opal/shmem/cross_memory.c opal/shmem/heap.c \
    opal/shmem/moved_pages.c opal/shmem/route.c opal/shmem/segment.c
