/* What the label of a row, or the name of a column, suggests about totals. totals.c does the arithmetic. */
#include "client/scanctl/text/table.h"

static bool is_word_for_totals(const struct cell *word, bool is_alone)
{
    enum { ONLY_ALONE = 3 }; /* the first few; All Saints is no total */
    static const char *const words[] = {
        "all",      "count",          "anzahl",    "total",      "totals",        "subtotal", "sum",
        "average",  "mean",           "overall",   "summe",      "zwischensumme", "gesamt",   "gesamtsumme",
        "ergebnis", "gesamtergebnis", "insgesamt", "mittelwert", "sous-total",    "somme",    "moyenne",
        "totale",   "totaal",         "suma",      "summa",      "soma",          "razem",    "Итого",
        "合计",     "合計",           NULL};
    /* Every row comes here, so most words are ruled out by their first byte and their size. */
    static uint32_t sizes[32];
    if (!sizes['t' & 31])
        for (const char *const *known = words; *known; known++)
            sizes[**known & 31] |= 1U << strlen(*known);
    return cell_size(word) < 32 && sizes[*word->start & 31] >> cell_size(word) & 1 &&
           cell_is_one_of(word, is_alone ? words : words + ONLY_ALONE);
}

/* By its first or last word, as in "Sum of all", "Grand Total:" and "North Total". */
bool label_says_total(const struct cell *cell)
{
    if (!cell_size(cell) || (is_digit(*cell->start) && is_digit(cell->end[-1])))
        return false;
    struct cell first = {.start = cell->start, .end = cell->start},
                last = {.end = cell->end - (cell->end[-1] == ':')};
    while (first.end < last.end && *first.end != ' ' && *first.end != ':')
        first.end++;
    if (first.end == last.end)
        return is_word_for_totals(&first, true);
    for (last.start = last.end; last.start > first.end && last.start[-1] != ' ';)
        last.start--;
    return is_word_for_totals(&first, false) || is_word_for_totals(&last, false);
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

bool labels_are_of_one_series(const struct cell *a, const struct cell *b)
{
    const char *in_a = a->start, *in_b = b->start;
    for (;; in_a++, in_b++) {
        in_a = skip_digits(in_a, a->end), in_b = skip_digits(in_b, b->end);
        if (in_a == a->end || in_b == b->end || *in_a != *in_b)
            break;
    }
    bool differ_in_digits = in_a == a->end && in_b == b->end && !cell_size(a) == !cell_size(b);
    return differ_in_digits || (notation_classify(a) && notation_classify(b));
}

struct label_change labels_compare(const struct table *table, struct cells row, struct cells other)
{
    struct label_change change = {0};
    bool has_new_text = false;
    while (cells_next(&row) && cells_next(&other) && row.column <= table->column_count) {
        const struct cell *ours = &row.cell, *theirs = &other.cell;
        if (table->columns[row.column - 1].place || cell_equals(ours, theirs))
            continue;
        change.says_total |= label_says_total(ours) && !label_says_total(theirs);
        change.first_is_gone |= !cell_size(ours) && row.column == 1;
        change.is_gone |= change.first_is_gone || (!cell_size(ours) && !theirs->is_plain);
        change.leaves_series |= row.line == table->last_row.line && !labels_are_of_one_series(ours, theirs);
        has_new_text |= cell_size(ours) && !ours->is_plain;
    }
    change.is_gone &= !has_new_text, change.first_is_gone &= !has_new_text;
    return change;
}
