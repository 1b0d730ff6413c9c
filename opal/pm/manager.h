/* What each kind of launcher gives opal/pm. */
#pragma once

#include "opal/pm/pm.h"

struct opal_manager {
    /* Fills opal_job, apart from `board` and `seat`. */
    void (*join)(void);
    void (*exchange)(const void *card, size_t bytes);
    size_t (*card)(int rank, char card[OPAL_CARD_BYTES]);
    /* Optional. */
    void (*leave)(void);
    void (*abort)(int status);
};

/* Our own mpirun, or no launcher at all. */
extern const struct opal_manager opal_manager_native;

/* The value of a variable that the launcher must have set to a number from 0 up. */
int opal_pm_number_from(const char *variable);
