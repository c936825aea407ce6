#include "client/scanctl/text/notation.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* The single bytes here and among the marks are Windows' forms, which start no character of UTF-8. */
static const char *const minuses[] = {"-", "\u2212", "\u2013", "\x96", NULL};

/* The size of whichever of the words [at, end) starts with, or 0. */
static size_t starts_with(const char *at, const char *end, const char *const words[])
{
    for (; *words; words++)
        if (*at == **words && (size_t)(end - at) >= strlen(*words) && memcmp(at, *words, strlen(*words)) == 0)
            return strlen(*words);
    return 0;
}

/* Copies the digits before the decimal mark, and moves *from past them. The marks between them must be all
 * alike and in their places: 1,234,567, or India's 12,34,567. NULL if they are not. */
static char *copy_whole_part(const char **from, const char *end, char decimal, char *to)
{
    static const char *const marks[] = {",",      ".",      " ",    "'",    "\u00a0", "\u202f",
                                        "\u2009", "\u2019", "\xa0", "\x92", NULL};
    const char *at = *from, *mark = NULL;
    for (size_t size;; mark = at, at += size) {
        const char *group = at;
        while (at < end && is_digit(*at))
            *to++ = *at++;
        size = at < end && *at != decimal ? starts_with(at, end, marks) : 0;
        if (!size) {
            *from = at;
            return !mark || at - group == 3 ? to : NULL;
        }
        bool fits = mark ? memcmp(mark, at, size) == 0 && (at - group == 3 || (at - group == 2 && *at == ','))
                         : at > group && at - group <= 3 && *group != '0';
        if (!fits)
            return NULL;
    }
}

/* ---- Units ---- */

/* Takes one of the words off the cell's start or end, if it is there. */
static bool strip_word(struct cell *cell, const char *const words[], bool at_end)
{
    for (; *words; words++) {
        size_t size = strlen(*words);
        if (size <= cell_size(cell) && memcmp(at_end ? cell->end - size : cell->start, *words, size) == 0) {
            cell->start += at_end ? 0 : size, cell->end -= at_end ? size : 0;
            return true;
        }
    }
    return false;
}

static void strip_all(struct cell *cell, const char *const words[])
{
    while (strip_word(cell, words, false) || strip_word(cell, words, true))
        continue;
}

static bool strip_brackets(struct cell *cell)
{
    if (cell_size(cell) < 3 || *cell->start != '(' || cell->end[-1] != ')')
        return false;
    cell->start++, cell->end--;
    return true;
}

/* (5) and 5- are negative. Python's (1+2j) is not, nor is the Swiss 5.- for a round amount. */
static bool strip_accountants_sign(struct cell *cell)
{
    struct cell rest = *cell;
    if (!(strip_brackets(&rest) || strip_word(&rest, minuses, true)) || !cell_size(&rest) ||
        !is_digit(rest.end[-1]))
        return false;
    *cell = rest;
    return true;
}

/* Strips the unit, and a sign outside it, as in ($5). An accountant's $ - is zero. */
static struct cell without_unit(const struct cell *cell, bool *is_negated)
{
    static const char *const spaces[] = {" ", "\u00a0", "\u202f", NULL};
    static const char zero[] = "0";
    const char *const unit[] = {cell->unit, NULL};
    struct cell rest = *cell;
    bool has_minus = strip_word(&rest, minuses, false), has_brackets = !has_minus && strip_brackets(&rest);
    if (!strip_word(&rest, unit, false) && !strip_word(&rest, unit, true))
        return *cell;
    strip_all(&rest, spaces);
    if (has_minus ? !cell_size(&rest) : cell_size(&rest) == 1 && *rest.start == '-')
        rest.start = zero, rest.end = zero + 1;
    else
        *is_negated = has_minus || has_brackets;
    return rest;
}

struct cell notation_bare(const struct cell *cell, bool *is_negated)
{
    *is_negated = false;
    struct cell rest = cell->unit ? without_unit(cell, is_negated) : *cell;
    if (!*is_negated && cell_size(&rest) && !is_digit(rest.end[-1]))
        *is_negated = strip_accountants_sign(&rest);
    return rest;
}

bool notation_allows_unit(const char *unit)
{
    return !strchr("0123456789.,+-() ", *unit);
}

bool notation_find_unit(const struct cell *cell, char unit[UNIT_MAX])
{
    static const char *const others[] = {" ", "\u00a0", "\u202f", "(", ")", "-", "\u2212", "\u2013", NULL};
    struct cell before = {.start = cell->start, .end = cell->start},
                after = {.start = cell->end, .end = cell->end};
    while (before.end < cell->end && !is_digit(*before.end))
        before.end++;
    while (after.start > before.end && !is_digit(after.start[-1]))
        after.start--;
    strip_all(&before, others);
    strip_all(&after, others);
    cell_copy(cell_size(&before) ? &before : &after, unit, UNIT_MAX);
    struct cell trial = *cell;
    trial.unit = unit;
    return notation_allows_unit(unit) && !strchr(unit, '\n') && notation_classify(&trial);
}

/* ---- Numbers ---- */

int notation_truth(const struct cell *cell)
{
    static const char *const falses[] = {"false", "falsch", "faux", NULL}, *const trues[] = {"true", "wahr",
                                                                                             "vrai", NULL};
    return cell_is_one_of(cell, trues) ? 1 : cell_is_one_of(cell, falses) ? 0 : -1;
}

/* The cell that `room` holds up to `end`. */
static struct cell rewritten(const char *room, char *end)
{
    *end = 0;
    struct cell number = {.start = room, .end = end};
    cell_lex(&number);
    return number;
}

struct cell notation_rewrite(const struct cell *cell, char decimal, char room[NOTATION_MAX])
{
    const struct cell no_number = {.start = cell->start, .end = cell->start};
    if (cell_size(cell) >= NOTATION_MAX)
        return decimal == '.' || !cell_has(cell, '.') ? *cell : no_number;
    if (cell->takes_truths && notation_truth(cell) >= 0)
        return rewritten(room, stpcpy(room, notation_truth(cell) ? "1" : "0"));
    bool is_negated;
    struct cell bare = notation_bare(cell, &is_negated);
    const char *at = bare.start, *end = bare.end;
    size_t sign = starts_with(at, end, minuses);
    *room = '-';
    if (!is_negated) /* a second sign stays, and makes it no number */
        at += sign ? sign : at < end && *at == '+' && at[1] != '-' && at[1] != '+';
    char *to = copy_whole_part(&at, end, decimal, room + (sign || is_negated));
    if (!to)
        return no_number;
    for (; at < end; at++) {
        if (*at == '.' && decimal != '.')
            return no_number;
        size_t minus = to > room && (to[-1] == 'e' || to[-1] == 'E') ? starts_with(at, end, minuses) : 0;
        bool is_fortran_exponent = *at == 'd' || *at == 'D';
        *to++ = (char)(minus ? '-' : *at == decimal ? '.' : is_fortran_exponent ? 'e' : *at);
        at += minus ? minus - 1 : 0;
    }
    return rewritten(room, to);
}

/* What the cell shows if that is the decimal mark; 0 if it is then not a number. */
static unsigned classify_as(const struct cell *cell, char decimal)
{
    char room[NOTATION_MAX];
    struct cell number = notation_rewrite(cell, decimal, room);
    if (number.is_plain || number_is_integer(number.start, number.end))
        return SEEN_NUMBER;
    return number_is_spelt(number.start, number.end) ? SEEN_NUMBER | SEEN_FLOAT : 0;
}

unsigned notation_classify_any(const struct cell *cell)
{
    struct plain_number plain;
    if (plain_number_lex_with(cell->start, ',', &plain) == cell->end)
        return notation_classify_plain(cell, &plain, SEEN_COMMA, PROVES_COMMA);
    unsigned marks = 0;
    struct cell bare = notation_bare(cell, &(bool){0});
    for (const char *at = bare.start; at < bare.end; at++)
        marks |= *at == '.' ? SEEN_POINT : *at == ',' ? SEEN_COMMA : 0;
    unsigned point = classify_as(cell, '.'), comma = marks ? classify_as(cell, ',') : point;
    if (!point && !comma)
        return 0;
    return marks | point | comma | (!comma ? PROVES_POINT : !point ? PROVES_COMMA : 0);
}

char notation_decimal(unsigned evidence, bool points_are_ambiguous)
{
    if (evidence & (PROVES_POINT | PROVES_COMMA))
        return evidence & PROVES_POINT ? '.' : ',';
    return evidence & SEEN_COMMA || (evidence & SEEN_POINT && points_are_ambiguous) ? 0 : '.';
}

/* A mark such as -999 stands for -999.0 too. */
static bool is_number_in(const struct cell *cell, const char *const marks[])
{
    double value, mark;
    if (!cell->is_plain || number_parse(cell->start, cell->end, SCAND_F64, &value, NULL) < 0 ||
        fabs(value) >= 0x1p53)
        return false;
    for (; *marks; marks++)
        if (number_parse(*marks, strchr(*marks, 0), SCAND_F64, &mark, NULL) == 0 && mark == value)
            return true;
    return false;
}

bool notation_is_missing(const struct cell *cell)
{
    static const char *const words[] = {"NA", "N/A", "#N/A", "#NV", "<NA>", "null", "None", "\\N", NULL};
    return !cell_size(cell) || (!is_digit(cell->end[-1]) && cell_is_one_of(cell, words)) ||
           (cell->missing && (cell_is_one_of(cell, cell->missing) || is_number_in(cell, cell->missing)));
}

bool notation_is_nan(const struct cell *cell)
{
    return cell_size(cell) && !is_digit(cell->end[-1]) &&
           cell_is_one_of(cell, (const char *[]){"nan", "-nan", NULL});
}

/* "about 2.5" and "USD 1200" do; "Week 12" and "Sales 2024" do not. */
static bool ends_in_amount(const struct cell *cell)
{
    const char *space = memrchr(cell->start, ' ', cell_size(cell));
    if (!space || cell->end - space <= 3 || !is_digit(cell->end[-1]))
        return false;
    struct cell last = {.start = space + 1, .end = cell->end};
    cell_lex(&last);
    return notation_classify(&last) && !notation_is_year(&last);
}

/* =B1, +B1 and @SUM(B1:B9) are; the names @time and +/-, and a rule of ====, are not. */
static bool is_formula(const struct cell *cell)
{
    return strchr("=+-@", *cell->start) && cell->start[1] != *cell->start &&
           (*cell->start == '=' || notation_has_digit(cell));
}

bool notation_is_year(const struct cell *cell)
{
    return cell->is_plain && cell_size(cell) == 4 && !cell->plain.places && cell->plain.digits >= 1900 &&
           cell->plain.digits <= 2100;
}

bool notation_is_value_like(const struct cell *cell)
{
    if (!cell_size(cell))
        return false;
    if (notation_classify(cell) || notation_is_missing(cell) || sheet_error_size(cell->start) ||
        ends_in_amount(cell) || is_formula(cell))
        return true;
    /* A name has a letter before its first digit. O and l do not count, being common typos for 0 and 1. */
    static const char *const signs[] = {"\u2212", "\u2013", "\u20ac", "\u00a3", "\u00a5", "\u2248", NULL};
    for (const char *at = cell->start; at < cell->end; at++) {
        size_t sign = starts_with(at, cell->end, signs);
        if (is_digit(*at) || strncmp(at, "\uff10", 2) == 0) /* full-width digits start alike */
            return true;
        if (sign)
            at += sign - 1;
        else if ((unsigned char)*at >= 0xc0 || *at == '_' ||
                 (isalpha((unsigned char)*at) && !strchr("Ol", *at)))
            return false;
    }
    return strspn(cell->start, "-?.") >= cell_size(cell);
}
