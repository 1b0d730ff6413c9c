/* What /proc says of threads and processes. Whatever cannot be read counts as running. */
#pragma once

#include "opal/base/compiler.h"

#include <sys/types.h>

/* Of every thread that the library starts. */
#define OPAL_HELPER_NAME "oriel-helper"

/* Tell the threads that libraries start during MPI_Init from the program's. */
void opal_threads_before_init(void);
void opal_threads_after_init(void);

/* Whether each of the application's threads, bar those given, sleeps until another of its threads wakes
 * it. Adds to `activity` a number that changes if any of them runs. */
bool opal_other_threads_are_parked(const pid_t *known, int count, uint64_t *activity);

/* 0 if it is unknown. */
pid_t opal_process_parent(pid_t pid);
bool opal_process_descends_from(pid_t process, pid_t ancestor);
bool opal_process_is_stopped(pid_t pid);
/* Whether it catches or blocks the signal. */
bool opal_process_expects_signal(pid_t pid, int number);
