/* A refusal names an option only if that reads the table, and keeps what its numbers mean. */
#include "tests/unit/table_rig.h"

TEST(a_unit_is_advised_only_if_all_numbers_of_its_column_have_it)
{
    CHECK_CASES({"v\n700\n5k\n", "", "~--unit"}, {"v\n5k\n700\n", "", "~--unit"},
                {"v\n5k\n6k\n", "", "~--unit"}, {"k,v\na,5 kg\nb,700\n", "--column v", "~--unit"},
                {"k,v\na,5 kg\nb,700 g\n", "--column v", "~--unit"}, {"v\n3\n1O\n", "", "~--unit"},
                {"k,v\na,0\nb,5 kg\nc,\nd,6 kg\n", "--column v", "!--unit 'kg'"});
}

TEST(a_type_is_advised_only_if_it_holds_every_number)
{
    CHECK_CASES({"1\n300\n", "--type i8", "!such as --type i64"},
                {"1\n9223372036854775808\n", "", "!such as --type u64"},
                {"9223372036854775808\n-1\n", "", "!such as --type f64"},
                {"1\n2j\n", "", "!such as --type c128"}, {"1\n1e999\n", "", "~--type"},
                {"v\nTRUE\n5\n", "", "~--type"}, {"v\nTRUE\nmaybe\n1\n", "", "~--type"});
}

TEST(a_mark_or_a_separator_is_advised_only_if_it_reads_the_table)
{
    CHECK_CASES({"1\n2\n2,5\n", "", "!give --decimal , for decimals"}, {"1\n2\n2,5\n", "", "~--decimal ."},
                {"1\n2\n3,456\n", "", "!give --decimal , for decimals, or --decimal . for thousands"},
                {"1\n2\n3 456\n", "", "!give --separator none"},
                {"a;1,234;2.5\nb;5;3.5\n", "--column 2 --column 3", "~--decimal ,"},
                {"1,2,3\n4,5,6\n7\n", "", "~--"}, {"a:1\nb:2\n", "--column 2", "!give --separator ':'"},
                {"1\n2\n", "--column 2", "~--"}, {"1,2\n", "--column mass", "~--header"});
}

TEST(rows_and_cells_are_left_out_only_if_no_number_goes_with_them)
{
    CHECK_CASES(
        {"1\n2\nx\n3\n", "", "~--footer"}, {"1\n2\nby me\ntoday\n", "", "!--footer 2"},
        {"1\n2\nby me\ntoday\n", "--footer 1", "!--footer 2"},
        {"k,n\na,1\nb,1,234\n", "--column n", "~--ragged"}, {"k,n\na,1\nb\nc,3\n", "--column n", "~--ragged"},
        {"\"k\",\"v\"\n\"a\",1,234\n", "--column v", "~--"}, {"v\nten\neleven\n1\nx\n2\n", "", "~--header"},
        {"k,w\na,x\nb,y\nc,z\nd,z\ne,z\n", "", "~--"});
}

TEST(an_option_is_advised_if_the_next_fault_has_advice_too)
{
    CHECK_CASES({"a | b\n--+--\n1 | 2\n3 | 4\n(2 rows)\n", "--column b", "!--header 1-2"},
                {"a | b\n--+--\n1 | 2\n3 | 4\n(2 rows)\n", "--column b --header 1-2", "!--footer 1"},
                {"k,v\na,\"$1,200\"\nb,$5\n", "--column v", "!--unit '$'"},
                {"k,v\na,$1\nb,$5\nTotal,$6\n", "--column v", "!--unit '$'"});
}

TEST(a_mark_of_a_missing_value_is_not_taken_for_a_footer)
{
    CHECK_CASES({"k,v\na,1\nb,***\n", "--column v", "!give --missing '***' --skip-nan"},
                {"1\n-\n2\n", "", "!--missing '-'"}, {"1\n-\n2\n", "--skip-nan", "~--skip-nan"},
                {"#DIV/0!\n1\n", "", "~--"});
}
