/* The status as one JSON object, with a line for each engine, quota, user and client. */
#include <inttypes.h>
#include <stdio.h>

#include "client/scanctl/status/status.h"

static void print_member(const char *before, const char *name, uint64_t number)
{
    printf("%s", before);
    print_quoted(name);
    if (number == UNLIMITED)
        printf(": null");
    else
        printf(": %" PRIu64, number);
}

static void begin_item(size_t index)
{
    printf(index ? ",\n    " : "\n    ");
}

static void print_engines(const Wire__Status *status)
{
    printf(",\n  \"engines\": {");
    for (size_t i = 0; i < status->n_engines; i++) {
        const Wire__Engine *engine = status->engines[i];
        begin_item(i);
        print_quoted(engine->name);
        printf(": {\"description\": ");
        print_quoted(engine->description);
        print_member(", ", "jobs", engine->jobs);
        print_member(", ", "busy_ns", engine->busy_ns);
        putchar('}');
    }
    printf("\n  },\n  \"why_no_gpu\": ");
    if (status->why_no_gpu)
        print_quoted(status->why_no_gpu);
    else
        printf("null");
    print_member(",\n  \"kernels\": {", "ready", status->kernels->ready);
    print_member(", ", "building", status->kernels->building);
    print_member(", ", "compiled", status->kernels->compiled);
    print_member(", ", "from_disk", status->kernels->from_disk);
    putchar('}');
}

static void print_jobs(const Wire__Status *status)
{
    print_member(",\n  \"jobs\": {", "ended", latency_job_count(status->latency));
    print_member(", ", "failed", status->failed_jobs);
    print_member("},\n  \"latency\": {", "sum_ns", status->latency->sum_ns);
    print_member(", ", "p50_ns", latency_percentile_ns(status->latency, 50));
    print_member(", ", "p99_ns", latency_percentile_ns(status->latency, 99));
    putchar('}');
}

static void print_quotas(const Wire__Status *status)
{
    printf(",\n  \"quotas\": {");
    for (size_t i = 0; i < status->n_quotas; i++) {
        const Wire__Quota *quota = status->quotas[i];
        begin_item(i);
        print_quoted(quota->name);
        print_member(": {", "used", quota->used);
        print_member(", ", "limit", quota->limit);
        print_member(", ", "user_limit", quota->user_limit);
        print_member(", ", "client_limit", quota->client_limit);
        putchar('}');
    }
    printf("\n  }");
}

static void print_holders(const Wire__Status *status, const char *name, Wire__Holder *const *holders,
                          size_t count)
{
    printf(",\n  \"%s\": [", name);
    for (size_t i = 0; i < count; i++) {
        const Wire__Holder *holder = holders[i];
        begin_item(i);
        print_member("{", "uid", holder->uid);
        if (holder->has_number) {
            print_member(", ", "client", holder->number);
            print_member(", ", "pid", holder->pid);
            printf(", \"name\": ");
            print_quoted(holder->name);
        }
        for (size_t quota = 0; quota < status->n_quotas; quota++)
            print_member(", ", status->quotas[quota]->name, holder->used[quota]);
        putchar('}');
    }
    printf("\n  ]");
}

void status_print_json(const Wire__Status *status)
{
    printf("{\n  \"version\": ");
    print_quoted(status->version);
    print_member(",\n  ", "uptime_ns", status->uptime_ns);
    print_engines(status);
    print_jobs(status);
    print_quotas(status);
    print_holders(status, "users", status->users, status->n_users);
    print_holders(status, "clients", status->clients, status->n_clients);
    printf("\n}\n");
}
