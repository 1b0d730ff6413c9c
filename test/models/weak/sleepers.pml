/* ompi/mca/osc/base/sleepers.c, for one control block. The model defines SLEEPERS and BELL(rank), and its
 * threads have the variables `bits` and `other`. */
inline join_sleepers()
{
    update_when(true, SLEEPERS, SEQ_CST, NEWEST(SLEEPERS) | 1 << _pid);
    fence()
}

inline wake_sleepers()
{
    load(SLEEPERS, SEQ_CST, bits);
    if
    :: bits -> update(SLEEPERS, SEQ_CST, 0, bits)
    :: else
    fi;
    do
    :: !bits -> other = 0; break
    :: atomic { bits && !(bits & 1) -> bits = bits >> 1; other++ }
    :: bits & 1 -> ring(BELL(other)); bits--
    od
}
