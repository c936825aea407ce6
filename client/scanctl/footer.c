/* Rows below the data. A row of totals has numbers like any other, and would double a sum. */
#include "client/scanctl/table.h"
#include "common/error.h"
#include "common/util.h"

uint64_t footer_start(const struct table *table)
{
    uint64_t rows = 0;
    if (!table->told->footer)
        return UINT64_MAX;
    for (struct cells cells = table->body; cells_next_row(&cells);)
        rows++;
    return rows - min_u64(rows, table->told->footer);
}

/* By its first word, as in "Total:" or "Sum of all". */
static bool is_label_of_totals(struct cell cell)
{
    static const char *const words[] = {
        "total",  "totals",      "subtotal",       "sum",       "average", "mean",   "overall", "summe",
        "gesamt", "gesamtsumme", "gesamtergebnis", "insgesamt", "totale",  "totaal", "somme",   "suma",
        "summa",  "soma",        "razem",          "Итого",     "合计",    "合計",   NULL};
    if (cell_size(&cell) > 6 && strncasecmp(cell.start, "grand ", 6) == 0)
        cell.start += 6;
    const char *end = cell.end;
    for (cell.end = cell.start; cell.end < end && *cell.end != ' ' && *cell.end != ':';)
        cell.end++;
    return cell_is_one_of(&cell, words);
}

int footer_check(const struct table *table, struct cells last, scand_error *err)
{
    const struct table_options *told = table->told;
    if (table->rows < 2 || !table->options->table || (told->has_footer && !told->footer))
        return 0;
    struct cells first = table->body;
    bool has_label = false, lacks_label = false, has_other_text = false;
    cells_next_row(&first);
    while (cells_next(&last) && cells_next(&first) && last.column <= table->column_count) {
        if (table->columns[last.column - 1].place)
            continue;
        has_label |= is_label_of_totals(last.cell) && !is_label_of_totals(first.cell);
        lacks_label |=
            last.column == 1 && !cell_size(&last.cell) && cell_size(&first.cell) && table->rows > 2;
        has_other_text |= cell_size(&last.cell) && !last.cell.is_plain;
    }
    if (!has_label && (!lacks_label || has_other_text))
        return 0;
    return fail(err, SCAND_ERR_INVALID,
                "line %" PRIu64 " looks like a row of totals; give --footer %" PRIu64 " to leave it out%s",
                last.line, told->footer + 1, told->footer ? "" : ", or --footer 0 if it is data");
}
