/* Rows below the data, and totals that are known by their labels; totals.c knows them by their sums. A row of
 * totals has numbers like any other, and would double a sum. */
#include "client/scanctl/text/table.h"
#include "common/error.h"
#include "common/util.h"

uint64_t footer_start(const struct table *table)
{
    uint64_t rows = 0;
    if (!table->given->footer)
        return UINT64_MAX;
    for (struct cells cells = table->body; cells_next_row(&cells);)
        rows++;
    return rows - min_u64(rows, table->given->footer);
}

static bool is_word_for_totals(const struct cell *word, bool is_alone)
{
    static const char *const words[] = {
        "total",      "totals",        "subtotal", "sum",         "average",  "mean",           "overall",
        "summe",      "zwischensumme", "gesamt",   "gesamtsumme", "ergebnis", "gesamtergebnis", "insgesamt",
        "mittelwert", "sous-total",    "somme",    "moyenne",     "totale",   "totaal",         "suma",
        "summa",      "soma",          "razem",    "Итого",       "合计",     "合計",           NULL};
    static const char *const only_alone[] = {"all", "count", "anzahl", NULL};
    /* Every row comes here, so most words are ruled out by their first byte and their size. */
    static uint32_t sizes[32];
    if (!sizes['t' & 31]) {
        for (const char *const *known = words; *known; known++)
            sizes[**known & 31] |= 1U << strlen(*known);
        for (const char *const *known = only_alone; *known; known++)
            sizes[**known & 31] |= 1U << strlen(*known);
    }
    return cell_size(word) < 32 && sizes[*word->start & 31] >> cell_size(word) & 1 &&
           (cell_is_one_of(word, words) || (is_alone && cell_is_one_of(word, only_alone)));
}

/* By its first or last word, as in "Sum of all", "Grand Total:" and "North Total". */
bool footer_is_label(const struct cell *cell)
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

int footer_refuse(const struct table *table, const char *why, scand_error *err)
{
    uint64_t footer = table->given->footer;
    return table_advised(table, fail(err, SCAND_ERR_INVALID,
                                     "line %" PRIu64 " %s; give --footer %" PRIu64 " to leave it out, or %s",
                                     table->last_row.line, why, footer + 1,
                                     footer ? "if it is data, remove the rows below it and give --footer 0"
                                            : "--footer 0 if it is data"));
}

int footer_check(const struct table *table, scand_error *err)
{
    if (!table->last_row.line || !footer_may_have_totals(table))
        return 0;
    struct cells first = table_first_row(table), last = table->last_row;
    bool has_label = false, lacks_label = false, has_other_text = false;
    while (cells_next(&last) && cells_next(&first) && last.column <= table->column_count) {
        if (table->columns[last.column - 1].place)
            continue;
        has_label |= footer_is_label(&last.cell) && !footer_is_label(&first.cell);
        lacks_label |=
            last.column == 1 && !cell_size(&last.cell) && cell_size(&first.cell) && table->rows > 2;
        has_other_text |= cell_size(&last.cell) && !last.cell.is_plain;
    }
    if (!has_label && (!lacks_label || has_other_text))
        return 0;
    return footer_refuse(table, "looks like a row of totals", err);
}
