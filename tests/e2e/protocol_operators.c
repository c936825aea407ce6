/* What the library would never say about operators. */
#include <string.h>
#include <unistd.h>

#include "tests/e2e/protocol_peer.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

static const char adding_file[] = "int combine(int a, int b) { return a + b; }";

/* With `destroys`, the same packet takes the id back. */
static void send_operator(struct peer *peer, uint64_t id, const char *source, bool destroys)
{
    Wire__CreateOperator creation = WIRE__CREATE_OPERATOR__INIT;
    creation.id = creation.operator_id = id;
    creation.file_name = "op.c";
    creation.source = (ProtobufCBinaryData){strlen(source), (uint8_t *)source};
    Wire__Request request = WIRE__REQUEST__INIT;
    request.create_operator = source[0] ? &creation : NULL;
    request.n_destroy_operators = destroys;
    request.destroy_operators = &id;
    peer_send(peer, &request, -1);
}

static void check_next_fails(struct peer *peer, const char *words)
{
    struct peer_result result = peer_result(peer);
    CHECK_ERROR(result.error, SCAND_ERR_INVALID, words);
}

static void check_job_fails(struct peer *peer, struct peer_job *job, const char *words)
{
    peer_send_job(peer, job);
    check_next_fails(peer, words);
}

TEST(an_operators_id_belongs_to_one_operator_of_one_connection)
{
    const struct daemon *daemon = daemon_shared();
    int descriptors = process_descriptor_count(daemon->pid);
    struct peer owner, peer;
    peer_open(&owner, daemon->socket);
    send_operator(&owner, 5, adding_file, false);
    peer_check_results(&owner, 5, 1);

    peer_open(&peer, daemon->socket);
    struct peer_buffer buffer = peer_buffer_create(&peer, 1, 100);
    struct peer_job job;
    peer_job_init(&job, 1, 1, 100);
    job.job.has_operator_id = true;
    job.job.operator_id = 5;
    check_job_fails(&peer, &job, "no operator 5");
    send_operator(&peer, 0, adding_file, false);
    check_next_fails(&peer, "cannot be 0");
    send_operator(&peer, 5, adding_file, true);
    peer_check_results(&peer, 5, 1);
    check_job_fails(&peer, &job, "no operator 5");
    send_operator(&peer, 5, adding_file, false);
    peer_check_results(&peer, 5, 1);
    send_operator(&peer, 5, adding_file, false);
    check_next_fails(&peer, "already has an operator 5");
    peer_send_job(&peer, &job);
    peer_check_results(&peer, 1, 1);

    job.job.has_init = true;
    job.job.init = (ProtobufCBinaryData){3, (uint8_t *)"abc"};
    check_job_fails(&peer, &job, "init has 3 bytes, but the operator's accumulator has 4");
    job.job.has_op = true;
    job.job.op = 1;
    check_job_fails(&peer, &job, "not both");
    send_operator(&peer, 6, "", true);
    peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "no operator 6 to destroy");
    peer_buffer_check(&buffer, 1);
    close(owner.socket);
    peer_check_recovered(daemon, descriptors);
}

TEST(many_wide_operators_at_once_are_all_described_or_dropped_with_their_client)
{
    enum { COUNT = 100 };
    static const char wide_file[] =
        "typedef struct { char a_name_that_is_long_enough_for_four_replies_to_fill_a_page[128]; } wide;\n"
        "wide combine(wide a, wide b) { return a; }";
    const struct daemon *daemon = daemon_shared();
    int descriptors = process_descriptor_count(daemon->pid);
    struct peer peer;
    peer_open(&peer, daemon->socket);
    for (uint64_t id = 1; id <= COUNT; id++)
        send_operator(&peer, id, wide_file, false);
    peer_check_served(daemon->socket);
    peer_check_results(&peer, 1, COUNT / 2);
    for (uint64_t id = COUNT + 1; id <= COUNT + 20; id++)
        send_operator(&peer, id, wide_file, false);
    close(peer.socket);
    peer_check_recovered(daemon, descriptors);
}
