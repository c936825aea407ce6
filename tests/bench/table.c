/* The results: a table on standard output, and the same as CSV, in bench.csv at the top of the build. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "tests/bench/bench.h"

enum { WAIT_LIMIT_US = 50 };

/* From best to worst: a line has the worst of its targets'. */
enum verdict { NO_TARGET, MET, SKIPPED, MISSED, FAILED, VERDICT_LIMIT };

static const char *const verdict_names[VERDICT_LIMIT] = {"no target", "met", "skipped", "MISSED", "FAILED"};
static unsigned verdict_counts[VERDICT_LIMIT];
static FILE *csv;

/* ---- Verdicts ---- */

struct judgement {
    enum verdict verdict;
    char text[128];
};

__attribute__((format(printf, 3, 4))) static void judge(struct judgement *judgement, enum verdict verdict,
                                                        const char *format, ...)
{
    char target[32], *end = strchr(judgement->text, 0);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(target, sizeof target, format, arguments);
    va_end(arguments);
    sprintf(end, "%s%s: %s", *judgement->text ? "; " : "", target, verdict_names[verdict]);
    if (verdict > judgement->verdict)
        judgement->verdict = verdict;
}

static enum verdict met_if(bool condition)
{
    return condition ? MET : MISSED;
}

static struct judgement judge_row(const struct row *row, double share, double speed_up)
{
    struct judgement judgement = {0};
    struct target target = row->target;
    if (target.share != 0)
        judge(&judgement, share == 0 ? SKIPPED : met_if(share >= target.share), "share %.2f", target.share);
    if (target.speed_up != 0)
        judge(&judgement, speed_up == 0 ? SKIPPED : met_if(speed_up >= target.speed_up), "speed-up %.2f",
              target.speed_up);
    if (row->wait_ns != 0)
        judge(&judgement, met_if(row->wait_ns <= WAIT_LIMIT_US * 1e3), "wait %d us", WAIT_LIMIT_US);
    return judgement;
}

static struct judgement judge_figure(const struct figure *figure)
{
    struct judgement judgement = {0};
    if (figure->value == 0 && !figure->may_be_zero)
        judgement.verdict = FAILED;
    else if (figure->at_least != 0)
        judge(&judgement, met_if(figure->value >= figure->at_least), "at least %.1f", figure->at_least);
    else if (figure->at_most != 0)
        judge(&judgement, met_if(figure->value <= figure->at_most), "at most %.1f", figure->at_most);
    return judgement;
}

/* Ends the table's line. */
static void conclude(struct judgement *judgement)
{
    static unsigned faults_shown;
    if (fault_count != faults_shown)
        *judgement = (struct judgement){.verdict = FAILED};
    faults_shown = fault_count;
    verdict_counts[judgement->verdict]++;
    printf("  %s\n", *judgement->text ? judgement->text : verdict_names[judgement->verdict]);
}

/* ---- CSV ---- */

struct entry {
    const char *name, *job, *unit;
    double value, share;
    const char *rival;
    double rival_value, rival_share;
    const char *note;
};

static void write_text(const char *text, char ending)
{
    putc('"', csv);
    for (; text && *text; text++)
        fprintf(csv, *text == '"' ? "\"%c" : "%c", *text);
    fprintf(csv, "\"%c", ending);
}

static void write_number(double value, bool is_there)
{
    if (is_there)
        fprintf(csv, "%.6g", value);
    putc(',', csv);
}

static void write_entry(const struct entry *entry, const struct judgement *judgement)
{
    const char *const words[] = {gpu_name, entry->name, entry->job, entry->unit};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        write_text(words[i], ',');
    write_number(entry->value, entry->unit && judgement->verdict != FAILED);
    write_number(entry->share, entry->share != 0);
    write_text(entry->rival, ',');
    write_number(entry->rival_value, entry->rival_value != 0);
    write_number(entry->rival_share, entry->rival_share != 0);
    write_text(entry->note, ',');
    write_text(judgement->text, ',');
    write_text(verdict_names[judgement->verdict], '\n');
    if (fflush(csv) != 0)
        die("cannot write bench.csv: %m");
}

/* ---- Lines ---- */

void print_heading(void)
{
    if (!(csv = fopen(beside_us("../bench.csv"), "we")))
        die("cannot write %s: %m", beside_us("../bench.csv"));
    fprintf(csv, "gpu,row,job,unit,value,share,rival,rival_value,rival_share,note,targets,verdict\n");
    printf("\n%-4s %-40s %9s %5s  %-15s %9s %5s %8s %7s  %s\n", "", "job", "ours, us", "share", "rival", "us",
           "share", "speed-up", "wait us", "target");
}

bool row_offer_rival(struct row *row, const char *rival, double ns)
{
    if (row->rival_ns != 0 && ns >= row->rival_ns)
        return false;
    snprintf(row->rival, sizeof row->rival, "%s", rival);
    row->rival_ns = ns;
    return true;
}

/* A column that is empty for 0. */
static void print_cell(int width, int decimals, double value)
{
    if (value != 0)
        printf(" %*.*f", width, decimals, value);
    else
        printf(" %*s", width, "");
}

void print_row(const struct row *row)
{
    struct entry entry = {row->name,
                          row->job,
                          "us",
                          row->ours_ns / 1e3,
                          ratio(row->copy_ns, row->ours_ns),
                          row->rival,
                          row->rival_ns / 1e3,
                          .rival_share = ratio(row->copy_ns, row->rival_ns)};
    double speed_up = ratio(row->rival_ns, row->ours_ns);
    printf("%-4s %-40s", row->name, row->job);
    print_cell(9, entry.value < 1e6, entry.value);
    print_cell(5, 3, entry.share);
    printf("  %-15s", row->rival);
    print_cell(9, entry.rival_value < 1e6, entry.rival_value);
    print_cell(5, 3, entry.rival_share);
    print_cell(8, 3, speed_up);
    print_cell(7, 1, row->wait_ns / 1e3);

    struct judgement judgement = judge_row(row, entry.share, speed_up);
    conclude(&judgement);
    write_entry(&entry, &judgement);
}

void print_figure(const struct figure *figure)
{
    printf("%-4s %-40s %9.1f %-5s  %-48s", figure->name, figure->job, figure->value, figure->unit,
           figure->note);
    struct judgement judgement = judge_figure(figure);
    conclude(&judgement);
    write_entry(&(struct entry){figure->name, figure->job, figure->unit, figure->value, .note = figure->note},
                &judgement);
}

void print_skipped(const char *name, const char *reason)
{
    printf("%-4s %-106s", name, reason);
    struct judgement judgement = {.verdict = SKIPPED};
    conclude(&judgement);
    write_entry(&(struct entry){name, .note = reason}, &judgement);
}

void print_summary(void)
{
    printf("\nLines with targets: %u met, %u missed, %u skipped, %u failed.\n", verdict_counts[MET],
           verdict_counts[MISSED], verdict_counts[SKIPPED], verdict_counts[FAILED]);
}
