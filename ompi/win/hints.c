#include "ompi/win/hints.h"

#include "ompi/info/info.h"
#include "opal/param/param.h"
#include "opal/shmem/segment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_ALIGNMENT 32

static const char *const orderings[] = {"rar", "raw", "war", "waw"};

static size_t get_size(MPI_Info info, const char *key, size_t fallback)
{
    const char *text = ompi_info_get(info, key);
    char *end = NULL;
    long long value = text ? strtoll(text, &end, 10) : -1;
    return value < 0 || end == text || *end ? fallback : (size_t)value;
}

size_t ompi_hints_alignment(MPI_Info info)
{
    size_t wanted = get_size(info, "mpi_minimum_memory_alignment", 0);
    bool possible = (wanted & (wanted - 1)) == 0 && wanted <= OPAL_GREATEST_ALIGNMENT;
    return possible ? OPAL_MAX(wanted, LEAST_ALIGNMENT) : LEAST_ALIGNMENT;
}

static unsigned parse_ordering(const char *text, unsigned fallback)
{
    if (strcmp(text, "none") == 0)
        return 0;
    unsigned ordering = 0;
    while (*(text += strspn(text, ", "))) {
        size_t length = strcspn(text, ", "), known = 0;
        while (known < OPAL_COUNT_OF(orderings) && (length != 3 || strncmp(text, orderings[known], 3) != 0))
            known++;
        if (known == OPAL_COUNT_OF(orderings))
            return fallback;
        ordering |= 1U << known;
        text += length;
    }
    return ordering ? ordering : fallback;
}

void ompi_hints_update(struct ompi_osc_hints *hints, MPI_Info info)
{
    hints->no_locks = ompi_info_get_bool(info, "no_locks", hints->no_locks);
    hints->same_size = ompi_info_get_bool(info, "same_size", hints->same_size);
    hints->same_disp_unit = ompi_info_get_bool(info, "same_disp_unit", hints->same_disp_unit);
    hints->granularity = get_size(info, "mpi_accumulate_granularity", hints->granularity);
    const char *ordering = ompi_info_get(info, "accumulate_ordering");
    if (ordering)
        hints->ordering = parse_ordering(ordering, hints->ordering);
    const char *ops = ompi_info_get(info, "accumulate_ops");
    if (ops && (strcmp(ops, "same_op") == 0 || strcmp(ops, "same_op_no_op") == 0))
        hints->same_op = strcmp(ops, "same_op") == 0;
}

static const char *const sharings[] = {"false", "true", "auto"};

static enum ompi_osc_sharing read_sharing(MPI_Info info)
{
    const char *key = "oriel_share_pages";
    bool is_given = ompi_info_get_bool(info, key, true) == ompi_info_get_bool(info, key, false);
    if (is_given)
        return ompi_info_get_bool(info, key, false) ? OMPI_OSC_SHARE_AT_ONCE : OMPI_OSC_SHARE_NEVER;
    enum ompi_osc_sharing sharing = 0;
    const char *text =
        strcasecmp(ompi_info_get(info, key) ?: "", "auto") == 0 ? "auto" : opal_param.osc_sm_share_pages;
    while (strcmp(text, sharings[sharing]) != 0)
        sharing++;
    return sharing;
}

void ompi_hints_read(struct ompi_osc_hints *hints, MPI_Info info)
{
    *hints =
        (struct ompi_osc_hints){.ordering = OMPI_OSC_ALL_ORDERINGS,
                                .alignment = ompi_hints_alignment(info),
                                .noncontiguous = ompi_info_get_bool(info, "alloc_shared_noncontig", false),
                                .single_intrinsic = ompi_info_get_bool(info, "acc_single_intrinsic", false),
                                .share_pages = read_sharing(info)};
    ompi_hints_update(hints, info);
}

static void set_bool(MPI_Info info, const char *key, bool value)
{
    ompi_info_set(info, key, value ? "true" : "false");
}

static void set_size(MPI_Info info, const char *key, size_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%zu", value);
    ompi_info_set(info, key, text);
}

MPI_Info ompi_hints_report(struct ompi_osc_window *window)
{
    const struct ompi_osc_hints *hints = &window->hints;
    MPI_Info info = ompi_info_new();
    char ordering[20] = ",none";
    for (size_t i = 0, used = 0; i < OPAL_COUNT_OF(orderings); i++)
        if (hints->ordering & 1U << i)
            used += snprintf(ordering + used, sizeof ordering - used, ",%s", orderings[i]);
    set_bool(info, "no_locks", hints->no_locks);
    set_bool(info, "same_size", hints->same_size);
    set_bool(info, "same_disp_unit", hints->same_disp_unit);
    ompi_info_set(info, "accumulate_ops", hints->same_op ? "same_op" : "same_op_no_op");
    ompi_info_set(info, "accumulate_ordering", ordering + 1);
    set_size(info, "mpi_accumulate_granularity", hints->granularity);
    if (window->flavor == MPI_WIN_FLAVOR_SHARED)
        set_bool(info, "alloc_shared_noncontig", hints->noncontiguous);
    if (window->flavor == MPI_WIN_FLAVOR_SHARED || window->flavor == MPI_WIN_FLAVOR_ALLOCATE)
        set_size(info, "mpi_minimum_memory_alignment", hints->alignment);
    if (window->flavor == MPI_WIN_FLAVOR_CREATE || window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        ompi_info_set(info, "oriel_share_pages", sharings[hints->share_pages]);
    ompi_info_set(info, "oriel_component", window->component);
    window->osc->describe(window, info);
    return info;
}
