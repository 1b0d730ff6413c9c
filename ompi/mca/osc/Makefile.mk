libmpi_la_SOURCES += ompi/mca/osc/framework.c
libmpi_la_SOURCES += ompi/mca/osc/base/delegate.c ompi/mca/osc/base/xpmem.c
libmpi_la_SOURCES += ompi/mca/osc/base/active.c ompi/mca/osc/base/apply.c ompi/mca/osc/base/create.c \
    ompi/mca/osc/base/explain.c ompi/mca/osc/base/faults.c ompi/mca/osc/base/fence.c \
    ompi/mca/osc/base/flag_tree.c ompi/mca/osc/base/lifetime.c ompi/mca/osc/base/locality.c \
    ompi/mca/osc/base/lock_all.c ompi/mca/osc/base/notify.c ompi/mca/osc/base/passive.c \
    ompi/mca/osc/base/peers.c ompi/mca/osc/base/region_mappings.c ompi/mca/osc/base/region_tree.c \
    ompi/mca/osc/base/regions.c ompi/mca/osc/base/reservations.c ompi/mca/osc/base/routes.c \
    ompi/mca/osc/base/node_block.c ompi/mca/osc/base/sleepers.c ompi/mca/osc/base/stripes.c
libmpi_la_SOURCES += ompi/mca/osc/pt2pt/channel.c ompi/mca/osc/pt2pt/encode.c ompi/mca/osc/pt2pt/entries.c \
    ompi/mca/osc/pt2pt/pt2pt.c ompi/mca/osc/pt2pt/serve.c ompi/mca/osc/pt2pt/synchronize.c \
    ompi/mca/osc/pt2pt/shortcuts.c ompi/mca/osc/pt2pt/staging.c
libmpi_la_SOURCES += ompi/mca/osc/sm/attach.c ompi/mca/osc/sm/bulk.c ompi/mca/osc/sm/memory.c \
    ompi/mca/osc/sm/moving.c ompi/mca/osc/sm/route.c ompi/mca/osc/sm/sm.c ompi/mca/osc/sm/synchronize.c \
    ompi/mca/osc/sm/zeroes.c
libmpi_la_SOURCES += ompi/mca/osc/base/rdma/atomics.c ompi/mca/osc/base/rdma/keys.c \
    ompi/mca/osc/base/rdma/route.c ompi/mca/osc/base/rdma/window.c
libmpi_la_SOURCES += ompi/mca/osc/ofi/ofi.c ompi/mca/osc/ucx/ucx.c
