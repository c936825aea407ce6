/* The status as a table. Free text comes last on its line, so that its width cannot shift a column. */
#include <inttypes.h>
#include <stdio.h>

#include "client/scanctl/status/status.h"
#include "common/util.h"

enum { COLUMN = 13 };

static void print_amount(uint64_t amount, bool is_bytes)
{
    static const char units[] = "KMGTPE";
    if (amount == UNLIMITED) {
        printf("%*s", COLUMN, "-");
    } else if (!is_bytes || amount < KIB) {
        printf(" %*" PRIu64, COLUMN - 1, amount);
    } else {
        int power = (63 - __builtin_clzll(amount)) / 10;
        printf("%*.1f %ciB", COLUMN - 4, (double)amount / (double)((uint64_t)1 << 10 * power),
               units[power - 1]);
    }
}

static void print_time(uint64_t ns)
{
    if (ns == UNLIMITED)
        printf("no known bound");
    else if (ns < 1000000)
        printf("%.0f us", (double)ns / 1e3);
    else if (ns < SECOND)
        printf("%.1f ms", (double)ns / 1e6);
    else
        printf("%.1f s", (double)ns / 1e9);
}

static void print_engines(const Wire__Status *status)
{
    for (size_t i = 0; i < status->n_engines; i++) {
        const Wire__Engine *engine = status->engines[i];
        print_text(engine->name);
        printf(": %" PRIu64 " jobs in ", engine->jobs);
        print_time(engine->busy_ns);
        printf(", on ");
        print_text(engine->description);
        putchar('\n');
    }
    if (status->why_no_gpu) {
        printf("no GPU: ");
        print_text(status->why_no_gpu);
        putchar('\n');
    }
    const Wire__Kernels *kernels = status->kernels;
    printf("kernels: %" PRIu64 " ready, %" PRIu64 " building; %" PRIu64 " compiled, %" PRIu64 " from disk\n",
           kernels->ready, kernels->building, kernels->compiled, kernels->from_disk);
}

static void print_jobs(const Wire__Status *status)
{
    uint64_t count = latency_job_count(status->latency);
    printf("jobs: %" PRIu64 " ended, %" PRIu64 " of them failed\n", count, status->failed_jobs);
    if (count == 0)
        return;
    printf("latency: mean ");
    print_time(status->latency->sum_ns / count);
    printf(", half within ");
    print_time(latency_percentile_ns(status->latency, 50));
    printf(", 99%% within ");
    print_time(latency_percentile_ns(status->latency, 99));
    putchar('\n');
}

static void print_heading(const Wire__Status *status)
{
    printf("\n%-*s", COLUMN, "");
    for (size_t i = 0; i < status->n_quotas; i++) {
        char heading[COLUMN + 1];
        snprintf(heading, sizeof heading, " %*.*s", COLUMN - 1, COLUMN - 1, status->quotas[i]->name);
        print_text(heading);
    }
    putchar('\n');
}

static void print_quotas(const Wire__Status *status)
{
    static const char *const rows[] = {"in use", "limit", "for a user", "for a client"};
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        printf("%-*s", COLUMN, rows[row]);
        for (size_t i = 0; i < status->n_quotas; i++) {
            const Wire__Quota *quota = status->quotas[i];
            const uint64_t amounts[] = {quota->used, quota->limit, quota->user_limit, quota->client_limit};
            print_amount(amounts[row], quota->is_bytes);
        }
        putchar('\n');
    }
}

static void print_holder(const Wire__Status *status, const Wire__Holder *holder)
{
    char label[32];
    snprintf(label, sizeof label, holder->has_pid ? "  pid %" PRIu32 : "uid %" PRIu32,
             holder->has_pid ? holder->pid : holder->uid);
    printf("%-*s", COLUMN, label);
    for (size_t i = 0; i < status->n_quotas; i++)
        print_amount(holder->used[i], status->quotas[i]->is_bytes);
    if (holder->name && *holder->name) {
        printf("  ");
        print_text(holder->name);
    }
    putchar('\n');
}

void status_print_table(const Wire__Status *status)
{
    printf("scand ");
    print_text(status->version);
    printf(", up for %" PRIu64 " s\n", status->uptime_ns / SECOND);
    print_engines(status);
    print_jobs(status);
    print_heading(status);
    print_quotas(status);
    for (size_t user = 0; user < status->n_users; user++) {
        print_holder(status, status->users[user]);
        for (size_t i = 0; i < status->n_clients; i++)
            if (status->clients[i]->uid == status->users[user]->uid)
                print_holder(status, status->clients[i]);
    }
}
