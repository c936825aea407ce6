/* Packets that the library would never send. Each costs its sender one request or one connection. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/e2e/protocol_peer.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

static struct daemon *server;
static int descriptors;
static struct peer peer;

static void begin(void)
{
    server = daemon_shared();
    descriptors = process_descriptor_count(server->pid);
}

static void add_unknown_field(ProtobufCMessage *message)
{
    static ProtobufCMessageUnknownField field = {99, PROTOBUF_C_WIRE_TYPE_VARINT, 1, (uint8_t *)"\1"};
    message->n_unknown_fields = 1;
    message->unknown_fields = &field;
}

static void send_hello(uint32_t version, bool has_unknown_field)
{
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.version = version;
    if (has_unknown_field)
        add_unknown_field(&hello.base);
    Wire__Request request = WIRE__REQUEST__INIT;
    request.hello = &hello;
    peer_send(&peer, &request, -1);
}

static void check_bytes_end_it(const void *bytes, size_t size, const char *words)
{
    peer_open(&peer, server->socket);
    peer_send_bytes(&peer, bytes, size, NULL, 0);
    peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, words);
}

static void check_job_fails(struct peer_job *job, int code, const char *words)
{
    peer_send_job(&peer, job);
    struct peer_result result = peer_result(&peer);
    CHECK(result.id == job->job.id, "the Result is another job's");
    CHECK_ERROR(result.error, code, words);
}

static void check_creation_fails(uint64_t name, uint32_t where, uint64_t size, int fd, const char *words)
{
    scand_error err = peer_create(&peer, name, where, size, fd);
    CHECK_ERROR(err, SCAND_ERR_INVALID, words);
}

/* The connection must have outlived its failed requests. */
static void end_with_the_connection_alive(void)
{
    peer_check_works(&peer);
    close(peer.socket);
    peer_check_recovered(server, descriptors);
}

TEST(a_malformed_or_oversized_packet_gets_a_farewell)
{
    static uint8_t bytes[PACKET_MAX_BYTES + 1];
    begin();
    check_bytes_end_it("\xff\xff\xff", 3, "malformed");
    check_bytes_end_it("\x1a\x00", 2, "malformed");        /* a job without its id */
    check_bytes_end_it("\x22\x00", 2, "asks for nothing"); /* a list of no names */
    check_bytes_end_it(bytes, sizeof bytes, "longer than the limit");

    for (size_t i = 0; i + 4 <= PACKET_MAX_BYTES; i += 4)
        memcpy(bytes + i, (uint8_t[]){0x1a, 2, 0x08, 1}, 4); /* a job with nothing but an id */
    check_bytes_end_it(bytes, (size_t)4 * (PACKET_MAX_ITEMS + 1), "65 jobs");
    check_bytes_end_it(bytes, PACKET_MAX_BYTES, "bounded size");
    peer_check_recovered(server, descriptors);
}

TEST(an_empty_packet_ends_the_connection_and_its_descriptor_is_closed)
{
    begin();
    peer_open(&peer, server->socket);
    int fd = peer_memfd(4096, 4096, F_SEAL_SHRINK);
    peer_send_bytes(&peer, "", 0, &fd, 1);
    close(fd);
    CHECK(!peer_receive(&peer), "the connection goes on");
    close(peer.socket);
    peer_check_recovered(server, descriptors);
}

TEST(a_connection_starts_with_one_hello_in_a_known_version)
{
    begin();
    peer_connect(&peer, server->socket);
    peer_destroy(&peer, 1);
    peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "must be a hello");

    peer_connect(&peer, server->socket);
    send_hello(0, false);
    peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "version 0");

    peer_open(&peer, server->socket);
    send_hello(PROTOCOL_VERSION, false);
    peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "second hello");
    peer_check_recovered(server, descriptors);
}

TEST(a_newer_client_is_welcomed_in_the_daemons_version)
{
    begin();
    peer_connect(&peer, server->socket);
    send_hello(PROTOCOL_VERSION + 1, false);
    const Wire__Reply *reply = peer_receive(&peer);
    REQUIRE(reply && reply->welcome);
    CHECK(reply->welcome->version == PROTOCOL_VERSION, "version %u", reply->welcome->version);
    CHECK(!reply->welcome->gpu_name == (test_engine() == SCAND_ENGINE_CPU), "the GPU's name is wrong");
    end_with_the_connection_alive();
}

TEST(an_unknown_field_outside_a_request_gets_a_farewell_and_nothing_is_obeyed)
{
    begin();
    peer_connect(&peer, server->socket);
    send_hello(PROTOCOL_VERSION, true);
    peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "unknown field 99 in Hello");

    peer_open(&peer, server->socket);
    struct peer_buffer buffer = peer_buffer_create(&peer, 1, 100);
    struct peer_job job;
    peer_job_init(&job, 7, 1, 100);
    Wire__Request request = WIRE__REQUEST__INIT;
    request.n_jobs = 1;
    request.jobs = &(Wire__Job *){&job.job};
    add_unknown_field(&request.base);
    peer_send(&peer, &request, -1);
    peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "unknown field 99 in Request");
    peer_buffer_check(&buffer, 0);
    peer_check_recovered(server, descriptors);
}

TEST(an_unknown_field_in_a_job_or_a_creation_fails_that_request)
{
    begin();
    peer_open(&peer, server->socket);
    struct peer_buffer buffer = peer_buffer_create(&peer, 1, 100);
    struct peer_job job;
    Wire__Array **arrays[] = {&job.job.input, &job.job.output, &job.job.totals, &job.job.carries,
                              &job.job.carry_out};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        peer_job_init(&job, i, 1, 100);
        Wire__Array array = job.array;
        add_unknown_field(&array.base);
        *arrays[i] = &array;
        check_job_fails(&job, SCAND_ERR_PROTOCOL, "unknown field 99 in Array");
    }
    peer_job_init(&job, 7, 1, 100);
    add_unknown_field(&job.job.base);
    check_job_fails(&job, SCAND_ERR_PROTOCOL, "unknown field 99 in Job");
    peer_buffer_check(&buffer, 0);

    Wire__CreateBuffer creation = WIRE__CREATE_BUFFER__INIT;
    creation.buffer = 2;
    add_unknown_field(&creation.base);
    Wire__Request request = WIRE__REQUEST__INIT;
    request.create_buffer = &creation;
    int fd = peer_memfd(0, 0, F_SEAL_SHRINK);
    peer_send(&peer, &request, fd);
    close(fd);
    struct peer_result result = peer_result(&peer);
    CHECK_ERROR(result.error, SCAND_ERR_PROTOCOL, "unknown field 99 in CreateBuffer");
    end_with_the_connection_alive();
}

TEST(a_list_of_fields_that_is_too_long_or_names_what_is_unknown_fails_that_job)
{
    begin();
    peer_open(&peer, server->socket);
    struct peer_buffer buffer = peer_buffer_create(&peer, 1, 100);
    struct peer_job job;
    peer_job_init(&job, 7, 1, 100);
    Wire__Array stranger = job.array;
    stranger.buffer = 404;
    Wire__FieldArray field = WIRE__FIELD_ARRAY__INIT, *list[SCAND_MAX_FIELDS + 1];
    field.array = field.index = &job.array;
    Wire__FieldArray last = field;
    for (size_t i = 0; i < COUNT_OF(list); i++)
        list[i] = i == SCAND_MAX_FIELDS - 1 ? &last : &field;
    job.job.input_fields = job.job.output_fields = list;
    job.job.n_input_fields = SCAND_MAX_FIELDS;
    job.job.n_output_fields = SCAND_MAX_FIELDS + 1;
    check_job_fails(&job, SCAND_ERR_INVALID, "out_field_count is 17: the limit is 16");
    job.job.n_output_fields = SCAND_MAX_FIELDS;
    check_job_fails(&job, SCAND_ERR_INVALID, "in_fields take the place of in");
    last.index = &stranger;
    check_job_fails(&job, SCAND_ERR_INVALID, "in_fields[15].index: this connection has no buffer 404");
    add_unknown_field(&last.base);
    check_job_fails(&job, SCAND_ERR_PROTOCOL, "unknown field 99 in FieldArray");
    peer_buffer_check(&buffer, 0);
    end_with_the_connection_alive();
}

TEST(an_unfit_descriptor_is_refused_and_closed_and_its_name_stays_free)
{
    begin();
    peer_open(&peer, server->socket);
    check_creation_fails(1, SCAND_HOST, MIB, peer_memfd(MIB, MIB, F_SEAL_GROW), "F_SEAL_SHRINK");
    check_creation_fails(1, SCAND_HOST, MIB + 1, peer_memfd(MIB, MIB, F_SEAL_SHRINK), "of only 1048576");
    check_creation_fails(1, SCAND_HOST, UINT64_MAX, peer_memfd(MIB, MIB, F_SEAL_SHRINK), "of only 1048576");
    check_creation_fails(1, SCAND_HOST, MIB, peer_memfd(MIB, MIB, F_SEAL_SHRINK | F_SEAL_WRITE), "writing");
    check_creation_fails(1, SCAND_HOST, 64 * MIB, peer_memfd(64 * MIB, MIB, F_SEAL_SHRINK), "holes");
    check_creation_fails(1, SCAND_HOST, 0, open("/dev/null", O_RDWR | O_CLOEXEC), "not a memfd");
    check_creation_fails(1, SCAND_HOST, MIB, -1, "without a descriptor");
    check_creation_fails(1, SCAND_DEVICE, MIB, peer_memfd(MIB, MIB, F_SEAL_SHRINK), "takes no descriptor");
    check_creation_fails(1, 3, MIB, -1, "is 3");
    CHECK(peer_create(&peer, 1, SCAND_HOST, 0, peer_memfd(0, 0, F_SEAL_SHRINK)).code == 0,
          "the name is taken");
    end_with_the_connection_alive();
}

TEST(stray_and_surplus_descriptors_get_a_farewell_and_are_closed)
{
    begin();
    int fd = peer_memfd(4096, 4096, F_SEAL_SHRINK);
    const int copies[] = {fd, fd, fd, fd, fd, fd, fd, fd};
    peer_open(&peer, server->socket);
    peer_send_bytes(&peer, "\x20\x01", 2, copies, 1); /* destroys buffer 1 */
    peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "creates no buffer");

    for (size_t count = 2; count <= COUNT_OF(copies); count *= 2) {
        peer_open(&peer, server->socket);
        peer_send_bytes(&peer, "\x12\x08\x08\x01\x10\x01\x18\x00\x20\x01", 10, copies,
                        count); /* creates it */
        peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "not several");
    }
    close(fd);
    peer_check_recovered(server, descriptors);
}

TEST(a_buffers_name_belongs_to_one_buffer_of_one_connection)
{
    begin();
    struct peer owner;
    peer_open(&owner, server->socket);
    struct peer_buffer theirs = peer_buffer_create(&owner, 5, 100);

    peer_open(&peer, server->socket);
    struct peer_job job;
    peer_job_init(&job, 1, 5, 100);
    check_job_fails(&job, SCAND_ERR_INVALID, "no buffer 5");
    struct peer_buffer ours = peer_buffer_create(&peer, 5, 100);
    check_creation_fails(5, SCAND_DEVICE, 400, -1, "already has a buffer 5");
    check_creation_fails(0, SCAND_DEVICE, 400, -1, "cannot be 0");
    peer_send_scans(&peer, &ours, 2, 1);
    peer_check_results(&peer, 2, 1);
    peer_destroy(&peer, 5);
    check_job_fails(&job, SCAND_ERR_INVALID, "no buffer 5");
    peer_destroy(&peer, 5);
    peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "no buffer 5 to destroy");
    peer_buffer_check(&ours, 1);

    peer_send_scans(&owner, &theirs, 0, 2);
    peer_check_results(&owner, 0, 2);
    peer_buffer_check(&theirs, 2);
    close(owner.socket);
    peer_check_recovered(server, descriptors);
}

TEST(jobs_before_a_bad_packet_are_answered_in_order_before_the_farewell)
{
    begin();
    peer_open(&peer, server->socket);
    struct peer_buffer buffer = peer_buffer_create(&peer, 1, peer_slow_count());
    struct peer_job refused;
    peer_job_init(&refused, 2, 404, 1);
    peer_send_scans(&peer, &buffer, 0, 2);
    peer_send_job(&peer, &refused);
    peer_send_scans(&peer, &buffer, 3, 1);
    peer_send_bytes(&peer, "\xff", 1, NULL, 0);

    peer_check_results(&peer, 0, 2);
    struct peer_result result = peer_result(&peer);
    CHECK_ERROR(result.error, SCAND_ERR_INVALID, "no buffer 404");
    peer_check_results(&peer, 3, 1);
    peer_check_farewell(&peer, SCAND_ERR_PROTOCOL, "malformed");
    peer_buffer_check(&buffer, 3);
    peer_check_recovered(server, descriptors);
}
