/* What the parts of the point-to-point protocol share. */
#pragma once

#include "ompi/p2p/transfer.h"

#define OMPI_PUSHED_BYTES (256 << 10)
#define OMPI_LARGEST_FRAGMENT_BYTES 32768

/* The uses of a transport's shared words. The first is seldom written, and has a cache line to itself. */
enum { OMPI_CONGESTION_WORD, OMPI_FIRST_RACE_WORD = 8 };

void ompi_matching_init(void);
void ompi_matching_open(int vci);
void ompi_matching_close(int vci);
/* Drops an unmatched message, and gives the id of its send. Returns whether it was still there. */
bool ompi_matching_withdraw(struct opal_endpoint *from, struct ompi_envelope envelope, uint32_t number,
                            int *send_id);

/* For a message that arrives in pieces. The first returns the receive that it matches, with its status set.
 * If there is none, the second is given the message once that is whole. */
struct ompi_transfer *ompi_matching_begin(struct opal_endpoint *from, const struct ompi_offer *offer);
void ompi_matching_end(MPI_Message message);
/* Whether any receive awaits that source on that context. */
bool ompi_matching_awaits(int vci, struct ompi_envelope envelope);

void ompi_push_init(void);
/* For more than OMPI_EAGER_BYTES. False if the message has to be offered. */
bool ompi_push(const struct ompi_transfer *send, size_t bytes);
void ompi_push_free_message(MPI_Message message);
void ompi_push_close(int vci);

void ompi_rendezvous_init(void);
void ompi_rendezvous_close(int vci);
/* Moves the first `bytes` of an offer, unless they came with it, and completes the receive. */
void ompi_rendezvous_accept(struct ompi_transfer *receive, const struct ompi_offer *offer,
                            const void *attached, size_t bytes);
/* Once the receive has, or has asked for, all that it wants. */
void ompi_rendezvous_taken(struct ompi_transfer *receive, const struct ompi_offer *offer);
/* For a receive that has won the race for its message, of which the first bytes have arrived. */
void ompi_rendezvous_take_over(struct ompi_transfer *receive, int send_id, uint64_t address, size_t arrived);
/* Accounts for `amount` of what is outstanding, and completes the transfer when nothing is left. */
void ompi_transfer_settle(struct ompi_transfer *transfer, size_t amount);

/* NULL unless a message suits RDMA. `address` is 0 for a buffer with gaps. */
struct opal_rdma_memory *ompi_remote_read_expose(struct opal_endpoint *to, uint64_t address, size_t bytes);
void ompi_remote_read_withdraw(struct opal_rdma_memory *memory);
/* False if the message has to come in fragments after all. */
bool ompi_remote_read_start(struct ompi_transfer *receive, const struct ompi_offer *offer,
                            const void *packed_key, uint64_t address, size_t bytes);

void ompi_unpack_range(struct ompi_buffer buffer, size_t offset, const void *from, size_t bytes);
/* Stores or combines a part of a message. */
void ompi_receive_part(const struct ompi_transfer *receive, size_t offset, const void *data, size_t bytes);

/* Precedes a piece of a long message. */
struct ompi_fragment {
    uint64_t offset;
    int32_t receive_id;
    uint32_t race; /* from the receiver's request; 0 unless it may have taken over */
};

void ompi_send_queues_close(int vci);
/* Sends the start of a buffer as fast as the endpoint takes it, and then settles those bytes. With a `race`
 * other than 0 it stops, and settles none of them, if the receiver takes over. */
void ompi_send_queue_stream(struct ompi_transfer *send, int receive_id, uint32_t race, size_t bytes);
