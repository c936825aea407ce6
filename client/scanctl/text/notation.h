/* Numbers as people write them: with a decimal point or comma, marks between thousands, a typographic
 * or an accountant's minus, or Fortran's exponent. 1,234 can be read in two ways, so each cell gives
 * evidence, and its column is read as that proves.
 */
#ifndef SCANCTL_NOTATION_H
#define SCANCTL_NOTATION_H

#include "client/scanctl/text/cells.h"

/* What a cell shows about its notation. A column's evidence is the OR of its cells'. */
enum evidence {
    SEEN_NUMBER = 1 << 0,
    SEEN_POINT = 1 << 1,
    SEEN_COMMA = 1 << 2,
    SEEN_FLOAT = 1 << 3,   /* an exponent, nan or inf: no integer, whatever the marks mean */
    PROVES_POINT = 1 << 4, /* it is a number only if the decimal mark is a point */
    PROVES_COMMA = 1 << 5,
};

/* Returns the cell's evidence, which is 0 if it is not a number. */
unsigned notation_classify_any(const struct cell *cell);

/* For a cell that is this plain number, with a mark whose SEEN_ and PROVES_ are given. */
static inline unsigned notation_classify_plain(const struct cell *cell, const struct plain_number *number,
                                               unsigned seen, unsigned proves)
{
    if (!number->places)
        return SEEN_NUMBER;
    const char *first = cell->start + number->negative;
    bool may_be_thousands = number->places == 3 && cell->end - first <= 7 && *first > '0';
    return SEEN_NUMBER | seen | (may_be_thousands ? 0 : proves);
}

static inline unsigned notation_classify(const struct cell *cell)
{
    return cell->is_plain ? notation_classify_plain(cell, &cell->plain, SEEN_POINT, PROVES_POINT)
                          : notation_classify_any(cell);
}

/* The decimal mark that the evidence leaves, or 0 if it allows both. Unless there is reason to doubt it, the
 * point in 1.200 needs no proof. */
char notation_decimal(unsigned evidence, bool points_are_ambiguous);

/* Whether all the numbers that gave the evidence are written as integers. */
static inline bool notation_is_whole(unsigned evidence, char decimal)
{
    return !(evidence & (SEEN_FLOAT | (decimal == ',' ? SEEN_COMMA : SEEN_POINT)));
}

enum { NOTATION_MAX = 512 };

/* Returns the cell as number_parse takes it, in `room` if that differs. Marks that are out of place with
 * this decimal mark make it one that is no number. */
struct cell notation_rewrite(const struct cell *cell, char decimal, char room[NOTATION_MAX]);

/* The cell without its `unit`, and without a sign that is outside that or is written as accountants do. */
struct cell notation_bare(const struct cell *cell, bool *is_negated);

/* Whether it cannot be taken for the start of a number, or for its sign. */
bool notation_allows_unit(const char *unit);

enum { UNIT_MAX = 24 };

/* Whether some unit would make the cell a number. */
bool notation_find_unit(const struct cell *cell, char unit[UNIT_MAX]);

/* 1 for TRUE and its like, 0 for FALSE, and otherwise -1. */
int notation_truth(const struct cell *cell);

/* Whether the cell is empty, or says NA or the like. */
bool notation_is_missing(const struct cell *cell);

bool notation_is_nan(const struct cell *cell);

static inline bool notation_has_digit(const struct cell *cell)
{
    return strcspn(cell->start, "0123456789") < cell_size(cell);
}

bool notation_is_year(const struct cell *cell);

/* Whether the cell was meant for a value, however badly, and not for a name: 12 kg, $5, 1O, ca. 2.5, #REF!,
 * =B1 or NA. */
bool notation_is_value_like(const struct cell *cell);

#endif
