/* Whether two accesses break MPI's rules, and what to say if they do. */
#pragma once

#include "ompi/checker/history.h"

/* At least one writes, and at least one belongs to a one-sided operation. */
static inline bool check_roles_conflict(enum check_role a, enum check_role b)
{
    return (a % 2 || b % 2) && (a < CHECK_LOAD || b < CHECK_LOAD);
}

/* For accesses whose roles conflict. Reports them and returns true if they do too. */
bool check_judge(struct check_access *earlier, const struct check_access *later);
