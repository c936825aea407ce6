#include "proto/client/status.h"

#include <unistd.h>

#include "common/error.h"
#include "common/util.h"
#include "proto/client/dial.h"

enum { PATIENCE_SECONDS = 10 };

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

static int ask(struct dialer *dialer, const char *path, scand_error *err)
{
    int socket = dial(dialer, path, err);
    if (socket < 0)
        return socket;
    Wire__GetStatus question = WIRE__GET_STATUS__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.get_status = &question;
    int status = dial_exchange(socket, &request, &dialer->packet, now_ns() + PATIENCE_SECONDS * SECOND, err);
    close(socket);
    if (status == PACKET_WOULD_BLOCK)
        return fail(err, SCAND_ERR_NO_DAEMON, "the daemon gave no status in %d s", PATIENCE_SECONDS);
    return status;
}

int status_fetch(const char *path, const Wire__Status **out, scand_error *err)
{
    static struct dialer dialer;
    dialer.for_status = true;
    int status = ask(&dialer, path, err);
    membership_end(&dialer.membership, false);
    if (status < 0)
        return status;
    const Wire__Reply *reply = (const Wire__Reply *)dialer.packet.message;
    const Wire__Result *result = reply->n_results == 1 ? reply->results[0] : NULL;
    const Wire__Error *error = result ? result->error : reply->farewell;
    if (error)
        return fail_as_told(error, err);
    if (!result || !is_sound(result->status))
        return fail(err, SCAND_ERR_PROTOCOL, "the daemon's status is malformed");
    *out = result->status;
    return 0;
}
