/* Taking over a long message from a sender on the node that has left MPI.
 *
 * Fragments through the ring are usually quicker than cross-memory attach, but they move only while the
 * sender is in MPI, which a nonblocking send does not promise. So a receiver that has asked for them watches
 * them come, and reads the rest by attach if they stop.
 *
 * The two ends race to add 1 to a shared word: the sender once its last fragment is in the ring, and the
 * receiver before it reads. If the sender wins, its buffer is free. If the receiver wins, the buffer stays as
 * it is until the receiver says that it has taken the message, and any later fragments are dropped. The word
 * only grows, so a receiver that comes late cannot win a later message's race. A race is named by the value
 * that its winner stores. */
#pragma once

#include "ompi/p2p/transfer.h"

/* For the sender. The first returns the race for a send that has an id, or 0 if there can be none. */
uint64_t ompi_takeover_offer(const struct ompi_transfer *send);
bool ompi_takeover_has_happened(const struct ompi_transfer *send);
/* False if the receiver has won. */
bool ompi_takeover_forestall(const struct ompi_transfer *send);

/* For the receiver. The receive is watched until all has arrived, or it goes to ompi_rendezvous_take_over. */
void ompi_takeover_prepare(struct ompi_transfer *receive, const struct ompi_offer *offer);
/* What the receive's fragments are to carry, or 0 if it is not watched. */
uint32_t ompi_takeover_name(const struct ompi_transfer *receive);
void ompi_takeover_note_arrival(struct ompi_transfer *receive, size_t bytes);
void ompi_takeovers_close(int vci);
