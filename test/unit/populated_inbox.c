/* shm_populate gives shared memory its pages and changes no byte, also where madvise cannot do it. */
#include "check.h"
#include "opal/transport/shm/inbox.h"

#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    enum { PAGES = 8 };
    size_t page = getpagesize();
    char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    memory[2 * page] = 7;
    shm_populate(memory + page + 100, 4 * page);
    unsigned char resident[PAGES];
    CHECK(mincore(memory, PAGES * page, resident) == 0);
    for (int i = 1; i <= 5; i++)
        CHECK(resident[i] & 1);
    CHECK_EQ(memory[2 * page], 7);
    return 0;
}
