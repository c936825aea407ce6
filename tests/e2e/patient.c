#include "tests/e2e/patient.h"

#include <limits.h>

#include "tests/e2e/protocol_peer.h"
#include "tests/support/process.h"

static struct holdings holdings_of(const struct patient *patient)
{
    pid_t pid = patient->daemon->pid;
    return (struct holdings){process_descriptor_count(pid), process_mapping_count(pid, "/memfd:"),
                             patient->faults->driver_holdings};
}

struct faults *faults_offer(const struct faults *faults)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/faults-XXXXXX", test_folder());
    int fd = mkstemp(path);
    REQUIRE(fd >= 0 && write(fd, faults, sizeof *faults) == sizeof *faults && close(fd) == 0);
    struct faults *page = faults_map(path);
    REQUIRE(page);
    setenv("SCAND_SIM_FAULTS", path, 1);
    return page;
}

struct patient patient_try_start(const char *engine, const struct faults *faults, int *status)
{
    struct patient patient = {.faults = faults_offer(faults)};
    patient.daemon = daemon_try_start(
        (const char *[]){"--pin-limit", "256K", "--threads", "2", engine ? "--engine" : NULL, engine, NULL},
        status);
    unsetenv("SCAND_SIM_FAULTS");
    return patient;
}

struct patient patient_start(const char *engine)
{
    struct patient patient = patient_try_start(engine, &(struct faults){0}, NULL);
    /* The least of a few looks, since the first connection and a kernel's file take a moment to close. */
    patient.at_rest = holdings_of(&patient);
    for (int look = 0; look < 10; look++) {
        usleep(2000);
        struct holdings now = holdings_of(&patient);
        patient.at_rest.descriptors = (long)min_u64(patient.at_rest.descriptors, now.descriptors);
        patient.at_rest.memfd_mappings = (long)min_u64(patient.at_rest.memfd_mappings, now.memfd_mappings);
    }
    return patient;
}

void patient_stop(struct patient *patient)
{
    daemon_stop_latest();
    munmap(patient->faults, sizeof *patient->faults);
}

static bool serves(const struct daemon *daemon, scand_error *err)
{
    const size_t count = 100;
    scand_client *client;
    if (scand_connect(daemon->socket, &client, err) < 0)
        return false;
    int32_t *x = random_ints(client, 2 * count), *y = x + count;
    scand_job job = sum_job(0, x, y, count);
    job.engine = scand_gpu_name(client) ? SCAND_ENGINE_GPU : SCAND_ENGINE_CPU;
    bool is_right = scand_run(client, &job, NULL, err) == 0 && is_running_sum(x, y, count);
    scand_disconnect(client);
    return is_right;
}

static bool is_at_rest(const struct patient *patient, struct holdings *now)
{
    *now = holdings_of(patient);
    /* A real GPU's driver opens descriptors of its own as it goes. */
    return (test_has_real_gpu() || now->descriptors <= patient->at_rest.descriptors) &&
           now->memfd_mappings <= patient->at_rest.memfd_mappings &&
           now->in_driver == patient->at_rest.in_driver;
}

void patient_await_rest(const struct patient *patient, const char *after)
{
    struct holdings now, then = patient->at_rest;
    bool has_recovered = false;
    CHECK_SOON(has_recovered || (has_recovered = is_at_rest(patient, &now)),
               "after %s the daemon has %+ld descriptors, %+ld mappings and %+ld things in the driver", after,
               now.descriptors - then.descriptors, now.memfd_mappings - then.memfd_mappings,
               now.in_driver - then.in_driver);
    if (!has_recovered)
        test_abandon();
}

void patient_check_recovered(const struct patient *patient, const char *after)
{
    scand_error err = {.message = "a wrong sum"};
    if (!CHECK(serves(patient->daemon, &err), "after %s: %s\n%s", after, err.message,
               daemon_log(patient->daemon)))
        test_abandon();
    patient_await_rest(patient, after);
}
