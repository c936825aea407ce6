/* Things that a legal client may do, and that must harm no other. The soak test does them too. */
#ifndef SCAND_TEST_RUDENESS_H
#define SCAND_TEST_RUDENESS_H

#include "tests/e2e/protocol_peer.h"

/* To the hard one. */
void raise_descriptor_limit(void);

/* A loopback socket whose last close waits, for up to a minute, until `reader` is closed. */
struct lingerer {
    int fd, reader;
};

struct lingerer lingerer_create(void);

/* Asks for a host buffer, with these descriptors, and waits for no answer. */
void peer_send_descriptors(struct peer *peer, const int *fds, size_t count);

/* An operator on doubles that calls pow so many times, a multiple of 50. Good until the next call of either.
 */
enum { VERY_COSTLY = 7500 };
const char *costly_source(int calls);

/* 2 KB that become 9,500 operations, and differ for each number. */
const char *bulky_source(unsigned number);

/* It folds one double 2^40 times. The second cancels each client's, and disconnects them. */
void endless_job_start(scand_client *client, const scand_op *op, uint32_t engine);
void endless_jobs_end(scand_client *const *clients, size_t count);

/* Makes device buffers until not even a page is to be had, and returns their bytes. Unless `kept` is NULL, it
 * gets the buffers and then a NULL. */
enum { MOST_TAKEN = 256 };
uint64_t take_all_memory(scand_client *client, uint32_t where, scand_buffer *kept[MOST_TAKEN + 1]);

#endif
