/* Plain accesses to a window under its lock. The model defines WINDOW and HAS_READ(rank). */
hidden int each_reader;

inline use_window(writes)
{
    if
    :: writes ->
        for (each_reader : 0 .. THREADS - 1) {
            plain_load(HAS_READ(each_reader))
        };
        plain_store(WINDOW, 0)
    :: else -> plain_load(WINDOW); leave_mark(HAS_READ(_pid))
    fi
}
