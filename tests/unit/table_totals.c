/* Totals among the data, whatever they are called. */
#include "tests/unit/table_rig.h"

#define SHOPS "shop,n\nA,10\nB,20\nC,5\n"

TEST(a_last_row_that_is_the_sum_of_those_above_needs_footer)
{
    CHECK_CASES(
        {SHOPS "Toplam,35\n", "--column n", "!line 5 is the sum of the rows above it; give --footer 1"},
        {SHOPS "Toplam,35\n", "--key-column shop --type f32", "!give --footer 1"},
        {SHOPS "Toplam,35\nby me\n", "--column n --footer 1", "!give --footer 2"},
        {SHOPS "Toplam,35\n", "--column n --footer 1", "i64: 10 20 5"},
        {SHOPS "Toplam,35\n", "--column n --footer 0", "i64: 10 20 5 35"},
        {SHOPS "D,\nToplam,35\n", "--column n --skip-nan", "!give --footer 1"},
        {"1,10\n2,0\n3,-15\nYht.,-5\n", "--column 2", "!give --footer 1"},
        {"a,1,x\nb,2,x\nc,4,x\n,7,y\n", "--column 2", "!give --footer 1"},
        {"a;0,1\nb;0,2\nc;0,4\nd;0,7\n", "--column 2", "!give --footer 1"},
        {"a,33.3\nb,33.3\nc,33.3\nd,100.0\n", "--column 2", "!give --footer 1"},
        {"a,1,5\nb,2,7\nc,4,9\nd,7,7\n", "--key-column 1", "!give --footer 1"});
}

TEST(a_last_row_that_is_no_such_sum_is_data)
{
    CHECK_CASES(
        {SHOPS "D,36\n", "--column n", "i64: 10 20 5 36"}, {"a,1\nb,2\nc,3\n", "--column 2", "i64: 1 2 3"},
        {"a,1000\nb,2000\nc,500\nd,3501\n", "--column 2", "i64: 1000 2000 500 3501"},
        {"a,0.1\nb,0.2\nc,0.1\nd,0.5\n", "--column 2", "f64: 0.1 0.2 0.1 0.5"},
        {"1\n2\n3\n6\n", "", "i64: 1 2 3 6"}, {"1,1\n2,2\n3,3\n4,6\n", "--column 2", "i64: 1 2 3 6"},
        {"Q1,1\nQ2,2\nQ3,3\nQ4,6\n", "--column 2", "i64: 1 2 3 6"},
        {"a,1\na,2\nb,3\nb,6\n", "--column 2", "i64: 1 2 3 6"},
        {"a,0\nb,0\nc,0\nd,0\n", "--column 2", "i64: 0 0 0 0"},
        {"a,0\nb,1\nc,0\nd,1\n", "--column 2", "i64: 0 1 0 1"},
        {"a,1,5,1\nb,2,7,1\nc,4,9,1\nd,7,7,1\n", "--key-column 1", "i64: a,1,5,1 b,2,7,1 c,4,9,1 d,7,7,1"});
}

TEST(totals_further_up_are_refused_where_the_arithmetic_shows_them)
{
    CHECK_CASES(
        {SHOPS "Ara,35\nD,1\nE,2\nF,4\nAra,7\n", "--column n", "!line 5 is the sum of other rows"},
        {SHOPS "Ara,35\nD,1\nE,2\nAra,3\nToplam,38\n", "--column n", "!line 5 is the sum of other rows"},
        {SHOPS "Net,35\nTax,7\nGross,42\n", "--column n", "!line 5 is the sum of other rows"},
        {SHOPS "Subtotal,35\nD,1\n", "--column n", "!line 5 is the sum of other rows"},
        {"k,n\nTotal,30\nA,10\nB,20\n", "--column n", "!line 2 is the sum of other rows"},
        {SHOPS "Subtotal,35\nD,1\n", "--column n --footer 0", "i64: 10 20 5 35 1"},
        {SHOPS "D,35\nE,1\n", "--column n", "i64: 10 20 5 35 1"},
        {SHOPS "Total,8\nE,1\n", "--column n", "i64: 10 20 5 8 1"});
}
