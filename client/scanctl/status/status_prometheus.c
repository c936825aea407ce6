/* The status in Prometheus's text format. The daemon's strings appear only as the values of labels. */
#include <inttypes.h>
#include <stdio.h>

#include "client/scanctl/status/status.h"
#include "common/util.h"

static void declare(const char *metric, const char *type, const char *help)
{
    printf("# HELP scand_%s %s\n# TYPE scand_%s %s\n", metric, help, metric, type);
}

/* More labels may follow, and then the closing brace. */
static void begin_sample(const char *metric, const char *label, const char *text)
{
    printf("scand_%s{%s=", metric, label);
    print_quoted(text);
}

static void print_sample(const char *metric, const char *label, const char *text, uint64_t value)
{
    begin_sample(metric, label, text);
    printf("} %" PRIu64 "\n", value);
}

static double seconds(uint64_t ns)
{
    return (double)ns / 1e9;
}

static void print_engines(const Wire__Status *status)
{
    declare("engine_info", "gauge", "The engines that the daemon has.");
    for (size_t i = 0; i < status->n_engines; i++) {
        begin_sample("engine_info", "engine", status->engines[i]->name);
        printf(",description=");
        print_quoted(status->engines[i]->description);
        printf("} 1\n");
    }
    declare("engine_jobs_total", "counter", "Jobs that reached the engine.");
    for (size_t i = 0; i < status->n_engines; i++)
        print_sample("engine_jobs_total", "engine", status->engines[i]->name, status->engines[i]->jobs);
    declare("engine_busy_seconds_total", "counter", "The engine's time on those jobs.");
    for (size_t i = 0; i < status->n_engines; i++) {
        begin_sample("engine_busy_seconds_total", "engine", status->engines[i]->name);
        printf("} %.9f\n", seconds(status->engines[i]->busy_ns));
    }
    declare("no_gpu_info", "gauge", "Why the daemon has no GPU.");
    if (status->why_no_gpu)
        print_sample("no_gpu_info", "reason", status->why_no_gpu, 1);
}

static void print_kernels(const Wire__Kernels *kernels)
{
    declare("kernels", "gauge", "Kernels in the pool.");
    print_sample("kernels", "state", "ready", kernels->ready);
    print_sample("kernels", "state", "building", kernels->building);
    declare("kernel_builds_total", "counter", "Kernels that were added to the pool.");
    print_sample("kernel_builds_total", "source", "compiler", kernels->compiled);
    print_sample("kernel_builds_total", "source", "disk", kernels->from_disk);
}

static void print_jobs(const Wire__Status *status)
{
    const Wire__Latency *latency = status->latency;
    declare("failed_jobs_total", "counter", "Jobs that were refused, failed or were cancelled.");
    printf("scand_failed_jobs_total %" PRIu64 "\n", status->failed_jobs);
    declare("job_latency_seconds", "histogram", "From the reading of a job until its result is ready.");
    uint64_t seen = 0, count = latency_job_count(latency);
    for (size_t i = 0; i < latency->n_bounds_ns; i++) {
        seen += latency->counts[i];
        printf("scand_job_latency_seconds_bucket{le=\"%.9g\"} %" PRIu64 "\n", seconds(latency->bounds_ns[i]),
               seen);
    }
    print_sample("job_latency_seconds_bucket", "le", "+Inf", count);
    printf("scand_job_latency_seconds_sum %.9f\n", seconds(latency->sum_ns));
    printf("scand_job_latency_seconds_count %" PRIu64 "\n", count);
}

static void print_quotas(const Wire__Status *status)
{
    static const char *const scopes[] = {"daemon", "user", "client"};
    declare("used", "gauge", "What all clients hold.");
    for (size_t i = 0; i < status->n_quotas; i++)
        print_sample("used", "quota", status->quotas[i]->name, status->quotas[i]->used);
    declare("limit", "gauge", "What they may hold, where there is a limit.");
    for (size_t i = 0; i < status->n_quotas; i++) {
        const Wire__Quota *quota = status->quotas[i];
        const uint64_t limits[] = {quota->limit, quota->user_limit, quota->client_limit};
        for (size_t scope = 0; scope < COUNT_OF(scopes); scope++) {
            if (limits[scope] == UNLIMITED)
                continue;
            begin_sample("limit", "quota", quota->name);
            printf(",scope=\"%s\"} %" PRIu64 "\n", scopes[scope], limits[scope]);
        }
    }
}

static void print_holder(const Wire__Status *status, const char *metric, const Wire__Holder *holder)
{
    for (size_t i = 0; i < status->n_quotas; i++) {
        begin_sample(metric, "quota", status->quotas[i]->name);
        printf(",uid=\"%" PRIu32 "\"", holder->uid);
        if (holder->has_number) {
            printf(",client=\"%" PRIu64 "\",pid=\"%" PRIu32 "\",name=", holder->number, holder->pid);
            print_quoted(holder->name);
        }
        printf("} %" PRIu64 "\n", holder->used[i]);
    }
}

void status_print_prometheus(const Wire__Status *status)
{
    declare("info", "gauge", "The daemon's version.");
    print_sample("info", "version", status->version, 1);
    declare("uptime_seconds", "gauge", "How long the daemon has been serving.");
    printf("scand_uptime_seconds %.3f\n", seconds(status->uptime_ns));
    print_engines(status);
    print_kernels(status->kernels);
    print_jobs(status);
    print_quotas(status);
    declare("user_used", "gauge", "What a user holds.");
    for (size_t i = 0; i < status->n_users; i++)
        print_holder(status, "user_used", status->users[i]);
    declare("client_used", "gauge", "What a connection holds.");
    for (size_t i = 0; i < status->n_clients; i++)
        print_holder(status, "client_used", status->clients[i]);
}
