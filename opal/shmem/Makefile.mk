libmpi_la_SOURCES += opal/shmem/budget.c opal/shmem/cross_memory.c opal/shmem/heap.c opal/shmem/huge_pages.c \
    opal/shmem/mappings.c opal/shmem/move_blockers.c opal/shmem/moved_pages.c opal/shmem/moved_pages_fork.c \
    opal/shmem/page_swap.c opal/shmem/segment.c opal/shmem/segment_files.c \
    opal/shmem/mailbox.c opal/shmem/xpmem.c
