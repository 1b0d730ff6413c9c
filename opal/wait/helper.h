/* Helper threads, which serve one-sided requests while the application computes. */
#pragma once

#include <pthread.h>

/* Starts a thread that takes no signals and is free of the rank's core binding. Enables the guard. */
pthread_t opal_helper_spawn(void *(*body)(void *));
/* Lets go of the guard while it waits. */
void opal_helper_join(pthread_t thread);

/* The helper that sleeps on our seat's helper bell. Both calls may be repeated. */
void opal_helper_start(void);
void opal_helper_stop(void);
