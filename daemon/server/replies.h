/* The packets that the daemon sends. Each function returns as packet_send does. */
#ifndef SCAND_REPLIES_H
#define SCAND_REPLIES_H

#include "daemon/server/call.h"

int reply_with_welcome(const struct connection *connection, scand_error *err);

/* Answers the first calls in the outbox, as many as one packet takes, and counts them. */
int reply_with_results(const struct connection *connection, size_t *count);

/* Answers a call with a packet of its own, and `fd` unless that is -1. A failure becomes the call's error. */
int reply_alone(struct call *call, Wire__Result *result, int fd);

int reply_with_farewell(int socket, scand_error *why);

#endif
