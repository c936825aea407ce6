/* For the tests of limits and of the status: what the daemon says that its clients hold. */
#ifndef SCAND_TEST_ACCOUNTS_H
#define SCAND_TEST_ACCOUNTS_H

#include <sys/stat.h>

#include "tests/e2e/library.h"
#include "tests/e2e/protocol_peer.h"

/* Good until the peer's next packet. */
static inline const Wire__Status *peer_status(struct peer *peer)
{
    Wire__GetStatus question = WIRE__GET_STATUS__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.get_status = &question;
    peer_send(peer, &request, -1);
    const Wire__Reply *reply = peer_receive(peer);
    REQUIRE(reply && reply->n_results == 1 && reply->results[0]->status);
    return reply->results[0]->status;
}

/* By all clients. */
static inline uint64_t peer_sees_used(struct peer *peer, const char *quota)
{
    const Wire__Status *status = peer_status(peer);
    for (size_t i = 0; i < status->n_quotas; i++)
        if (strcmp(status->quotas[i]->name, quota) == 0)
            return status->quotas[i]->used;
    test_failed(__FILE__, __LINE__, "there is no quota %s", quota);
    test_abandon();
}

/* Connects as another user. With `open` for peer_connect or peer_open. */
static inline void peer_as(uid_t uid, void (*open)(struct peer *, const char *), struct peer *peer,
                           const struct daemon *daemon)
{
    REQUIRE(chmod(daemon->folder, 0711) == 0 && chmod(daemon->socket, 0666) == 0);
    REQUIRE(seteuid(uid) == 0);
    open(peer, daemon->socket);
    REQUIRE(seteuid(0) == 0);
    prctl(PR_SET_DUMPABLE, 1); /* as it was; LeakSanitizer needs that */
}

enum { ALICE = 60001, BOB = 60002 };

static inline void skip_unless_on_cpu(void)
{
    if (test_engine() != SCAND_ENGINE_CPU)
        test_skip("it is the same for every engine");
}

static inline void skip_unless_users_can_change(void)
{
    if (geteuid() != 0 || seteuid(BOB) != 0)
        test_skip("only root can connect as other users");
    REQUIRE(seteuid(0) == 0);
}

#endif
