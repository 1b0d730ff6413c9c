/* MPI_Dims_create: a search for the factorization whose largest and smallest factors differ least. */
#include "ompi/errhandler/errhandler.h"
#include "ompi/topo/topo.h"

#include <limits.h>
#include <string.h>

/* No int has more factors above 1, or more divisors. */
#define MOST_FACTORS 31
#define MOST_DIVISORS 1600

struct search {
    int divisors[MOST_DIVISORS], divisor_count; /* ascending */
    int wanted;
    int trial[MOST_FACTORS], best[MOST_FACTORS]; /* descending */
    int best_spread;
};

static bool power_reaches(long base, int exponent, long goal)
{
    long power = 1;
    while (exponent-- > 0 && power < goal)
        power *= base;
    return power >= goal;
}

/* Decides between answers with the same spread. */
static bool has_larger_tail(const struct search *search)
{
    int last = search->wanted - 1;
    while (last > 0 && search->trial[last] == search->best[last])
        last--;
    return search->trial[last] > search->best[last];
}

static void extend(struct search *search, int placed, int rest)
{
    if (placed == search->wanted) {
        int spread = search->trial[0] - search->trial[placed - 1];
        if (spread < search->best_spread || has_larger_tail(search))
            memcpy(search->best, search->trial, sizeof search->best);
        search->best_spread = spread;
        return;
    }
    int largest = placed ? search->trial[placed - 1] : rest;
    for (int i = 0; i < search->divisor_count && search->divisors[i] <= largest; i++) {
        int factor = search->trial[placed] = search->divisors[i];
        if (rest % factor == 0 && search->trial[0] - factor <= search->best_spread &&
            power_reaches(factor, search->wanted - placed, rest))
            extend(search, placed + 1, rest / factor);
    }
}

static void factorize(struct search *search, int number)
{
    for (int divisor = 1; divisor <= number / divisor; divisor++)
        if (number % divisor == 0)
            search->divisors[search->divisor_count++] = divisor;
    for (int i = search->divisor_count - 1; i >= 0; i--)
        if (number / search->divisors[i] != search->divisors[i])
            search->divisors[search->divisor_count++] = number / search->divisors[i];
    extend(search, 0, number);
}

int ompi_dims_create(int nodes, int ndims, int dims[])
{
    if (nodes < 1)
        return ompi_fail(MPI_ERR_DIMS, "nnodes is %d, but must be 1 or more", nodes);
    int rest = nodes, unset = 0;
    for (int d = 0; d < ndims; d++) {
        if (dims[d] < 0 || (dims[d] && rest % dims[d]))
            return ompi_fail(MPI_ERR_DIMS, "dims[%d] is %d, which no grid of %d nodes can have", d, dims[d],
                             nodes);
        rest /= OPAL_MAX(dims[d], 1);
        unset += dims[d] == 0;
    }
    if (unset == 0)
        return rest == 1 ? MPI_SUCCESS
                         : ompi_fail(MPI_ERR_DIMS, "the given dimensions hold %d nodes, not %d", nodes / rest,
                                     nodes);
    struct search search = {.wanted = OPAL_MIN(unset, MOST_FACTORS), .best_spread = INT_MAX};
    factorize(&search, rest);
    for (int d = 0, next = 0; d < ndims; d++)
        if (dims[d] == 0)
            dims[d] = next < search.wanted ? search.best[next++] : 1;
    return MPI_SUCCESS;
}
