libmpi_la_SOURCES += ompi/mca/osc/base/active.c ompi/mca/osc/base/apply.c ompi/mca/osc/base/bulk.c \
    ompi/mca/osc/base/channel.c ompi/mca/osc/base/create.c ompi/mca/osc/base/describe.c \
    ompi/mca/osc/base/encode.c ompi/mca/osc/base/entries.c ompi/mca/osc/base/explain.c \
    ompi/mca/osc/base/framework.c ompi/mca/osc/base/passive.c ompi/mca/osc/base/reach_in.c \
    ompi/mca/osc/base/region_tree.c ompi/mca/osc/base/regions.c ompi/mca/osc/base/select.c \
    ompi/mca/osc/base/serve.c ompi/mca/osc/base/transfer.c ompi/mca/osc/pt2pt/pt2pt.c ompi/mca/osc/sm/sm.c

libmpi_la_SOURCES += ompi/mca/osc/check/accesses.c ompi/mca/osc/check/check.c ompi/mca/osc/check/clock.c \
    ompi/mca/osc/check/conflicts.c ompi/mca/osc/check/exchange.c ompi/mca/osc/check/findings.c \
    ompi/mca/osc/check/history.c ompi/mca/osc/check/layer.c ompi/mca/osc/check/operations.c \
    ompi/mca/osc/check/shadow.c ompi/mca/osc/check/sites.c

if WITH_UCX
libmpi_la_SOURCES += ompi/mca/osc/ucx/atomics.c ompi/mca/osc/ucx/keys.c ompi/mca/osc/ucx/rma.c \
    ompi/mca/osc/ucx/ucx.c
endif
