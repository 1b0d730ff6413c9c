/* The rules of registration. `tcp` wants offsets, so a key of ours holds the address of its region. */
#include "strict.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SERIAL_BITS 16
#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)

static int enable(struct region *region)
{
    struct domain *domain = region->domain;
    int error = domain->real.mr.reg(&domain->fid->fid, region->start, region->bytes, region->access, 0,
                                    region->key, 0, &region->real, NULL);
    if (!error) {
        region->fid.key = region->key;
        region->fid.mem_desc = region;
    }
    return error;
}

static int bind_region(struct fid *fid, struct fid *ep, uint64_t flags)
{
    struct region *region = (struct region *)fid;
    ENTER(domain, region->domain);
    REQUIRE(domain->mr_mode & FI_MR_ENDPOINT, "a region is bound without FI_MR_ENDPOINT");
    REQUIRE(domain->ep && ep == &domain->ep->fid && !flags && !region->is_bound, "a region is bound wrongly");
    region->is_bound = true;
    return 0;
}

static int control_region(struct fid *fid, int command, void *argument)
{
    (void)argument;
    struct region *region = (struct region *)fid;
    ENTER(domain, region->domain);
    REQUIRE(command == FI_ENABLE && region->is_bound && !region->real,
            "a region is enabled before it is bound");
    return enable(region);
}

static int close_region(struct fid *fid)
{
    struct region *region = (struct region *)fid;
    ENTER(domain, region->domain);
    REQUIRE(!region->transfers && (!region->receives || region->is_bound),
            "a region closes while it is in use");
    if (region->real)
        fi_close(&region->real->fid);
    struct region **link = &domain->regions;
    while (*link != region)
        link = &(*link)->next;
    *link = region->next;
    domain->region_count--;
    free(region);
    return 0;
}

static bool is_mapped(const char *start, size_t bytes)
{
    size_t skew = (uintptr_t)start % getpagesize();
    return msync((char *)start - skew, bytes + skew, MS_ASYNC) == 0;
}

static int register_region(struct fid *fid, const void *start, size_t bytes, uint64_t access, uint64_t offset,
                           uint64_t requested_key, uint64_t flags, struct fid_mr **result, void *context)
{
    static struct fi_ops table = {sizeof table, .close = close_region, .bind = bind_region,
                                  .control = control_region};
    static atomic_ushort serial;
    ENTER(domain, DOMAIN_OF(((struct fid_domain *)fid)->mr, mr));
    REQUIRE(bytes && !offset && !flags, "a region is empty, or has an offset or flags");
    if ((domain->mr_mode & FI_MR_ALLOCATED) && !is_mapped(start, bytes))
        return -FI_EFAULT;
    /* A buffer for one transfer may meet the limit on locked memory. */
    bool is_for_one_transfer = !(access & (REMOTE_ACCESS | FI_RECV));
    if (domain->region_count == rules->most_regions ||
        (is_for_one_transfer && rand_r(&domain->seed) % 4 == 0))
        return -FI_ENOMEM;
    struct region *region = malloc(sizeof *region);
    *region = (struct region){.fid = {{FI_CLASS_MR, context, &table}, .key = FI_KEY_NOTAVAIL},
                              .domain = domain,
                              .start = (char *)start,
                              .bytes = bytes,
                              .access = access,
                              .key = domain->mr_mode & FI_MR_PROV_KEY
                                         ? (uintptr_t)start << SERIAL_BITS | atomic_fetch_add(&serial, 1)
                                         : requested_key,
                              .next = domain->regions};
    int error = domain->mr_mode & FI_MR_ENDPOINT ? 0 : enable(region);
    if (error) {
        free(region);
        return error;
    }
    domain->regions = region;
    domain->region_count++;
    *result = &region->fid;
    return 0;
}

void impose_on_regions(struct domain *domain)
{
    domain->real.mr = *domain->fid->mr;
    domain->ours.mr = (struct fi_ops_mr){sizeof(struct fi_ops_mr), .reg = register_region};
    domain->fid->mr = &domain->ours.mr;
}

struct region *region_for(struct domain *domain, void *descriptor, const void *buffer, size_t bytes,
                          uint64_t access)
{
    if (!descriptor && !(domain->mr_mode & FI_MR_LOCAL))
        return NULL;
    struct region *region = domain->regions;
    while (region && region != descriptor)
        region = region->next;
    REQUIRE(region && region->real, "a local buffer has no region of this domain");
    REQUIRE((const char *)buffer >= region->start &&
                (const char *)buffer + bytes <= region->start + region->bytes,
            "a local buffer lies outside its region");
    REQUIRE(region->access & access, "a local buffer's region does not allow that access");
    return region;
}

uint64_t offset_in_region(const struct domain *domain, uint64_t key, uint64_t address)
{
    REQUIRE(key != FI_KEY_NOTAVAIL, "a key was read before its region was enabled");
    if (!(domain->mr_mode & FI_MR_VIRT_ADDR))
        return address;
    REQUIRE(address >= key >> SERIAL_BITS, "an offset stands where an address should");
    return address - (key >> SERIAL_BITS);
}
