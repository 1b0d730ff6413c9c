/* A seeded generator that gives the same numbers on every rank and machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static _Thread_local uint64_t random_state;

/* SplitMix64. */
static inline uint64_t random_bits(void)
{
    uint64_t bits = random_state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Both ends included. */
static inline long random_in(long low, long high)
{
    return low + (long)(random_bits() % (uint64_t)(high - low + 1));
}

static inline bool one_in(int chances)
{
    return random_in(1, chances) == 1;
}

#define LENGTH_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define RANDOM_ITEM(array) ((array)[random_in(0, LENGTH_OF(array) - 1)])
