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

#define GROUPS(label) "k,v\na,1\nb,4\nc,2\n" label ",7\nd,7\ne,1\nf,2\n"

TEST(footer_is_not_advised_where_it_would_leave_subtotals_in)
{
    CHECK_CASES({GROUPS("") ",10\n", "--column v", "!line 5 is the sum of other rows"},
                {GROUPS("") ",10\n", "--column v --footer 1", "!line 5 is the sum of other rows"},
                {GROUPS("") ",10\n", "--key-column k", "!line 5 is the sum of other rows"},
                {GROUPS("Total") "Total,10\n", "--column v", "!line 5 is the sum of other rows"},
                {GROUPS("Ara") "Total,17\n", "--column v", "!line 5 is the sum of other rows"},
                {"k,v\na,5\n,5\nb,3\n,3\n", "--column v", "!line 3 is the sum of other rows"},
                {"r,k,v\nN,a,1\nN,b,2\nN,,3\nS,c,4\n", "--column v", "!line 4 is the sum of other rows"},
                {"r,k,v\nN,a,1\n,b,2\n,,3\nS,c,4\n", "--column v", "!line 4 is the sum of other rows"},
                {"r,k,v\nN,a,1\nN,Total,1\nS,c,4\n", "--column v", "!line 3 is the sum of other rows"},
                {"k,v\n,3\na,1\nb,2\n", "--column v", "!line 2 is the sum of other rows"},
                {GROUPS("") ",10\n", "--column v --footer 0", "i64: 1 4 2 7 7 1 2 10"});
}

TEST(a_row_that_only_lacks_a_label_is_data)
{
    CHECK_CASES({"k,v\na,1\nb,4\n,6\nc,2\n", "--column v", "i64: 1 4 6 2"},
                {"k,v\na,1\n,1\n,1\nb,1\n", "--column v", "i64: 1 1 1 1"},
                {"v,note\n5,ok\n5,\n6,\n", "--column v", "i64: 5 5 6"},
                {"k,v\na,4\n,9\nb,2\n,8\nc,3\n,3\nd,1\n", "--column v", "i64: 4 9 2 8 3 3 1"});
}

TEST(a_last_row_that_has_its_key_and_is_no_sum_is_data)
{
    CHECK_CASES(
        {"note,k,v\nok,A,10\nok,B,7\n,A,3\n", "--column v --group-column k", "i64: A,10 B,7 A,3"},
        {"note,k,v\nok,A,10\nok,A,7\n,A,17\n", "--column v --group-column k", "!give --footer 1"},
        {"note,k,v\nok,A,10\nok,B,7\n,,3\n", "--column v --group-column k --skip-nan", "!give --footer 1"});
}

TEST(a_total_of_decimals_may_be_off_by_their_rounding_whatever_its_size)
{
    CHECK_CASES({"a,1.1\nb,4.2\nc,7.3\nAlles,12.7\n", "--column 2", "!give --footer 1"},
                {"a,101.1\nb,204.2\nc,307.3\nAlles,612.7\n", "--column 2", "!give --footer 1"},
                {"a,0.2\nb,0.4\nc,0.6\nAlles,1.3\n", "--column 2", "!give --footer 1"},
                {"a,101.1\nb,204.2\nc,307.3\nAlles,613\n", "--column 2", "!give --footer 1"},
                {"a,1.1\nb,4.2\nc,7.3\nd,12.9\n", "--column 2", "f64: 1.1 4.2 7.3 12.9"},
                {"a,10.5\nb,10.5\nc,10.5\nd,30\n", "--column 2", "f64: 10.5 10.5 10.5 30"},
                {"a,1\nb,3\nAverage,2\n", "--column 2", "!line 3 looks like a row of totals"},
                {"a,1\nb,3\nMean,2\n", "--column 2", "!line 3 looks like a row of totals"});
}

TEST(a_column_of_totals_is_found_as_a_row_is)
{
    CHECK_CASES({"a,b,Total\n1,2,3\n4,5,9\n", "--axis 1", "!column 'Total' is the sum of the others"},
                {"Total,a,b\n3,1,2\n9,4,5\n", "--axis 1", "!column 'Total'"},
                {"k,Sum,a,b\nx,3,1,2\ny,9,4,5\n", "--axis 1 --key-column k", "!column 'Sum'"},
                {"a,b,Subtotal,c\n1,2,3,8\n4,5,9,1\n", "--axis 1", "!column 'Subtotal'"},
                {"a,b,Total\n1,2,3\n4,5,8\n", "--axis 1", "!column 'Total'"},
                {"Toplam,a,b,c\n7,1,2,4\n9,4,4,1\n", "--axis 1", "!column 'Toplam'"},
                {"a,b,c,H1,d,e,f,H2\n1,4,2,7,7,1,2,10\n", "--axis 1", "!column 'H2'"},
                {"a,b,Total\n1,2,3\n4,5,9\n", "--axis 0", "i64: 1,2,3 4,5,9"},
                {"a,b,Total\n1,2,3\n4,5,9\n", "--axis 1 --footer 0", "i64: 1,2,3 4,5,9"},
                {"a,b,c\n1,2,3\n4,5,9\n", "--axis 1", "i64: 1,2,3 4,5,9"},
                {"d,a,b,c\n7,1,2,4\n8,4,4,1\n", "--axis 1", "i64: 7,1,2,4 8,4,4,1"},
                {"Total A,Total B\n2,2\n3,3\n", "--axis 1", "i64: 2,2 3,3"});
}
