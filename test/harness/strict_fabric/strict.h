/* A libfabric provider for tests, which imposes another provider's rules on `tcp`, and aborts on any breach.
 *
 * TEST_FABRIC names the rules, and FI_PROVIDER_PATH the folder of this library. It opens the objects of
 * `tcp`, and replaces entries in their tables. It also does what the rules allow and `tcp` never would: it
 * delays and reorders operations and completions, reads buffers late, and refuses calls at random. */
#pragma once

#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

struct rules {
    const char *name, *provider;
    int mr_mode, optional_mr_mode;
    uint64_t mode;
    size_t inject_size, max_msg_size, most_regions, most_outstanding;
    bool orders_sends;
    enum { HAS_DESCRIPTOR, REFUSES_DESCRIPTOR, HIDES_DESCRIPTOR } waiting;
};
extern const struct rules *rules;

struct region {
    struct fid_mr fid;
    struct domain *domain;
    struct fid_mr *real; /* NULL until it is enabled */
    char *start;
    size_t bytes;
    uint64_t access, key;
    bool is_bound;
    int transfers, receives; /* that use it */
    struct region *next;
};

#define MOST_HELD 2048

/* It has one queue and one endpoint. */
struct domain {
    struct fid_domain *fid;
    struct fid_ep *ep;
    int mr_mode;
    atomic_bool is_entered;
    unsigned seed;
    struct region *regions;
    size_t region_count, outstanding;
    struct operation *unsent[MOST_HELD], *unreported[MOST_HELD];
    LIST_HEAD(, operation) receives;
    size_t unsent_count, unreported_count;

    struct tables {
        struct fi_ops domain_fid, ep_fid, cq_fid;
        struct fi_ops_domain domain;
        struct fi_ops_mr mr;
        struct fi_ops_cq cq;
        struct fi_ops_msg msg;
        struct fi_ops_rma rma;
    } ours, real;
};
#define DOMAIN_OF(table, member) ((struct domain *)((char *)(table)-offsetof(struct domain, ours.member)))

_Noreturn void breach(const char *what);
#define REQUIRE(condition, what) ((condition) ? (void)0 : breach(what))

/* Under FI_THREAD_DOMAIN the caller keeps its threads apart. */
struct domain *enter(struct domain *domain);
void leave(struct domain **domain);
#define ENTER(name, value) struct domain *name __attribute__((cleanup(leave), unused)) = enter(value)

/* regions.c */
void impose_on_regions(struct domain *domain);
/* NULL if local buffers need no region. */
struct region *region_for(struct domain *domain, void *descriptor, const void *buffer, size_t bytes,
                          uint64_t access);
uint64_t offset_in_region(const struct domain *domain, uint64_t key, uint64_t address);

/* transfers.c */
void impose_on_transfers(struct domain *domain);
void impose_on_completions(struct domain *domain);
void drop_operations(struct domain *domain);
