/* A rank's POSIX threads count as one strand, but OpenMP's may order themselves with these. */
#include "ompi/tools/instrument/wrap.h"

SYNCHRONIZES(pthread_mutex_lock)
SYNCHRONIZES(pthread_mutex_trylock)
SYNCHRONIZES(pthread_mutex_unlock)
SYNCHRONIZES(pthread_cond_wait)
SYNCHRONIZES(pthread_cond_timedwait)
SYNCHRONIZES(pthread_barrier_wait)
SYNCHRONIZES(pthread_spin_lock)
SYNCHRONIZES(pthread_spin_unlock)
SYNCHRONIZES(pthread_rwlock_rdlock)
SYNCHRONIZES(pthread_rwlock_wrlock)
SYNCHRONIZES(pthread_rwlock_unlock)
SYNCHRONIZES(sem_wait)
SYNCHRONIZES(sem_post)
