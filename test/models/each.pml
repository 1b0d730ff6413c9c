/* Counts with the process's own variable `other`. */
#define FOR_EACH(step) do :: other < RANKS -> step; other++ :: else -> other = 0; break od
