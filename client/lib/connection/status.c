#include "client/lib/connection/status.h"

#include <unistd.h>

#include "client/lib/connection/client.h"
#include "common/error.h"

enum { PATIENCE_SECONDS = 10 };

static int exchange(int socket, struct packet *packet, scand_error *err)
{
    Wire__GetStatus question = WIRE__GET_STATUS__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.get_status = &question;
    int status = packet_send(socket, &request.base, -1, err);
    if (status < 0 && status != SCAND_ERR_LOST) /* a daemon that has hung up may have said why */
        return status;

    uint64_t deadline = now_ns() + (uint64_t)PATIENCE_SECONDS * 1000000000;
    for (status = PACKET_WOULD_BLOCK; status == PACKET_WOULD_BLOCK;) {
        if (now_ns() >= deadline)
            return fail(err, SCAND_ERR_NO_DAEMON, "the daemon gave no status in %d s", PATIENCE_SECONDS);
        poll_until(socket, POLLIN, deadline);
        status = packet_receive(socket, &wire__reply__descriptor, packet, err);
        if (packet->fd >= 0)
            close(packet->fd);
    }
    return status;
}

static bool have_amounts(Wire__Holder *const *holders, size_t count, size_t quota_count)
{
    for (size_t i = 0; i < count; i++)
        if (holders[i]->n_used != quota_count)
            return false;
    return true;
}

static bool is_sound(const Wire__Status *status)
{
    return status && status->latency->n_counts == status->latency->n_bounds_ns + 1 &&
           have_amounts(status->users, status->n_users, status->n_quotas) &&
           have_amounts(status->clients, status->n_clients, status->n_quotas);
}

int status_connect(const char *path, scand_client **out, scand_error *err)
{
    return client_open(path, true, out, err);
}

int status_fetch(scand_client *client, const Wire__Status **out, scand_error *err)
{
    int status = exchange(client->channel.socket, client->channel.packet, err);
    if (status < 0)
        return status;
    const Wire__Reply *reply = (const Wire__Reply *)client->channel.packet->message;
    const Wire__Result *result = reply->n_results == 1 ? reply->results[0] : NULL;
    const Wire__Error *error = result ? result->error : reply->farewell;
    if (error)
        return fail_as_told(error, err);
    if (!result || !is_sound(result->status))
        return fail(err, SCAND_ERR_PROTOCOL, "the daemon's status is malformed");
    *out = result->status;
    return 0;
}
