/* The sequence lock over a dynamic window's view: publish_view in ompi/mca/osc/base/regions.c, and
 * ompi_direct_in_region in ompi/win/direct.h. A thread must never use the fields of two different regions. */
#define THREADS 2
#define VERSION 0
#define FIRST 1
#define BYTES 2
#define BASE 3
#define LOCATIONS 4
#include "memory.pml"

mtype = { storing_fields, ending_the_change, first_look, loading_fields };

active proctype publisher()
{
    byte region;
    for (region : 1 .. ROUNDS) {
        store(VERSION, RELEASE, 2 * region - 1);
        store(FIRST, ORDER(storing_fields, RELEASE, RELAXED), region);
        store(BYTES, ORDER(storing_fields, RELEASE, RELAXED), region);
        store(BASE, ORDER(storing_fields, RELEASE, RELAXED), region);
        store(VERSION, ORDER(ending_the_change, RELEASE, RELAXED), 2 * region)
    }
}

active proctype user()
{
    byte before, after, first, bytes, base;
    do
    :: load(VERSION, ORDER(first_look, ACQUIRE, RELAXED), before);
        load(FIRST, ORDER(loading_fields, ACQUIRE, RELAXED), first);
        load(BYTES, ORDER(loading_fields, ACQUIRE, RELAXED), bytes);
        load(BASE, ORDER(loading_fields, ACQUIRE, RELAXED), base);
        load(VERSION, ACQUIRE, after);
        atomic {
            assert(after != (before & ~1) || (first == bytes && bytes == base));
            before = 0; after = 0; first = 0; bytes = 0; base = 0
        }
    :: break
    od
}
