// RUN: args=0 fails="malformed message"
// RUN: args=1 fails="malformed message"
// RUN: args=2 fails="malformed message"
// RUN: args=3 fails="malformed message"
// RUN: args=4 fails="malformed message"
// RUN: args=5 fails="malformed message"
/* A message that no correct peer sends ends the job, instead of touching memory. */
#include "check.h"

#include "ompi/base/message_tags.h"
#include "ompi/p2p/protocol.h"

int main(int argc, char **argv)
{
    test_init();
    CHECK_EQ(argc, 2);
    /* Receive 0 awaits the fragments of a long message. */
    static char data[4 * OMPI_EAGER_BYTES];
    struct ompi_offer offer = {.bytes = sizeof data};
    MPI_Request request;
    MPI_Irecv(data, sizeof data, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    opal_enter(OPAL_ALL_LOCKS);
    struct opal_endpoint *self = opal_endpoint_of(0, 0);
    opal_am_deliver(self, OMPI_AM_P2P_OFFER, &offer, sizeof offer);

    struct ompi_fragment past_the_end[2] = {{.offset = sizeof data - 8}}, unknown[2] = {{.receive_id = 1}};
    uint32_t pull_of_nothing_sent[8] = {0};
    uint64_t push_past_the_limit[16] = {[2] = OMPI_PUSHED_BYTES + 1};
    offer.bytes = 100;
    const struct {
        opal_am_tag tag;
        const void *message;
        size_t bytes;
    } cases[] = {{OMPI_AM_P2P_EAGER, &offer, 8},
                 {OMPI_AM_P2P_OFFER, &offer, sizeof offer},
                 {OMPI_AM_P2P_CONTROL, pull_of_nothing_sent, sizeof pull_of_nothing_sent},
                 {OMPI_AM_P2P_DATA, past_the_end, sizeof past_the_end},
                 {OMPI_AM_P2P_DATA, unknown, sizeof unknown},
                 {OMPI_AM_P2P_PUSH, push_past_the_limit, sizeof push_past_the_limit}},
      *chosen = &cases[atoi(argv[1])];
    opal_am_deliver(self, chosen->tag, chosen->message, chosen->bytes);
    FAIL("the message was accepted");
}
