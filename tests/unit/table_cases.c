/* Tables that show one thing each: how they are read, or what their refusal says. */
#include <stdio.h>
#include <string.h>

#include "common/util.h"
#include "tests/unit/table_rig.h"

TEST(the_separator_is_the_one_that_makes_a_table)
{
    CHECK_CASES({"1,5;2,5\n3;4\n", "", "f64: 1.5,2.5 3,4"}, {"1,5\t2,5\n3\t4\n", "", "f64: 1.5,2.5 3,4"},
                {"1,\t2\n3,\t4\n", "", "i64: 1,2 3,4"}, {"1, 2\n3, 4\n", "", "i64: 1,2 3,4"},
                {"1 \t 2\n3    4\n", "", "i64: 1,2 3,4"}, {"1|2\n3|4\n", "", "i64: 1,2 3,4"},
                {"1,5\n2,25\n", "", "i64: 1,5 2,25"}, {"1,5\n2,25\n3\n", "--decimal ,", "f64: 1.5 2.25 3"},
                {"1,5 2,5\n3,5 4\n", "--decimal ,", "f64: 1.5,2.5 3.5,4"},
                {"a,\"1,500\"\nb,2\n", "--decimal , --column 2", "f64: 1.5 2"},
                {"1,234\n5,678\n", "--separator none --decimal .", "i64: 1234 5678"},
                {"x:1\ny:2\n", "--separator : --column 2", "i64: 1 2"},
                {"id,sizes\n1,3;5\n2,4;6\n", "--column 1", "i64: 1 2"},
                {"Bericht, 2024\nTag;Menge, kg\nMo;1,5\nDi;2,25\n", "--column 2", "f64: 1.5 2.25"},
                {"Price, in USD\n1\n2\n", "--column price,_in_usd", "i64: 1 2"},
                {"sep=,5\nb,6\n", "--column 2", "i64: 5 6"}, {"sep=;;;\n1,5;;\n", "", "f64: 1.5"},
                {"sep=;\n1,5\n2,5\n", "", "f64: 1.5 2.5"},
                {"\"sep=,\"\r\na,b\r\n1,2\r\n", "--column b", "i64: 2"}, {"1;\n2;\n", "", "i64: 1 2"},
                {"1,2,\n3,4\n", "", "i64: 1,2 3,4"}, {"a,b\n1,2,\n3,4,\n", "--column b", "i64: 2 4"},
                {"1\n2\n2,5\n", "",
                 "!line 3: '2,5' may be two numbers, but other lines have one; to read it as one number, "
                 "give --decimal"},
                {"1\n2\n3 456\n", "", "!line 3: '3 456' may be two numbers"},
                {"1;2\n3,4\n", "", "!line 2 has 1 cell, but line 1 has 2"},
                {"Menge\n1,5\n2,5\n", "--column menge", "!give --decimal ,"},
                {"Menge\n1,5\n2,5\n", "--column 1", "!line 2: '1,5' may be one number"},
                {"Menge\n1,5\n", "", "!line 2: '1,5' may be one number"},
                {"Menge\n1,5\n2,5\n", "--column 1 --separator ,", "i64: 1 2"});
}

TEST(quotes_hold_separators_line_breaks_and_quotes)
{
    CHECK_CASES(
        {"k,v\n\"a,\"\"b\"\"\r\nc\",1\n \"d\" , \"2\"\n", "--key-column k", "i64: \"a,\"\"b\"\" c\",1 d,2"},
        {"k,v\n\"a\nb\",1\nc,x\n", "--column v", "!line 4, column 'v': 'x' is not a number"},
        {"k,v\n\"a\n# b\n\n3,4\",1\n", "--column v", "i64: 1"},
        {"k\tv\n\"Big\" Al\t1\n5\" nail\t2\n", "--key-column k",
         "i64: \"\"\"Big\"\" Al\",1 \"5\"\" nail\",2"},
        {"\"New York\" 1\nRome 2\n", "--key-column 1", "i64: New York,1 Rome,2"},
        {"a,b\n1,\"2\n", "--column b", "!line 2, column 'b': '\"2' is not a number"},
        {"a,b\n\"\",\"\"\n1,2\n", "--column b", "i64: 2"},
        {"a\n1\n\"\"\n2\n", "", "!line 3: the cell is empty"});
}

TEST(marks_in_numbers_mean_what_their_column_proves)
{
    CHECK_CASES(
        {"\"1,234\"\n\"2,5\"\n", "", "f64: 1.234 2.5"}, {"\"1,234\"\n2.5\n", "", "f64: 1234 2.5"},
        {"\"1,234\"\n\"1,234,567\"\n", "", "i64: 1234 1234567"},
        {"\"1,234\"\n\"0,125\"\n", "", "f64: 1.234 0.125"}, {"\"12,34,567\"\n", "", "i64: 1234567"},
        {"a;1.234\nb;1.234,5\n", "--column 2", "f64: 1234 1234.5"},
        {"a;1.234\nb;1.234.567\n", "--column 2", "i64: 1234 1234567"},
        {"a;1.234\nb;1.25\n", "--column 2", "f64: 1.234 1.25"},
        {"a,1.234\nb,3\n", "--column 2", "f64: 1.234 3"},
        {"1,500;1,500\n2,5;2.5\n", "", "f64: 1.5,1500 2.5,2.5"},
        {"1.200\t2,5\n3\t4\n", "--column 1", "!the point in '1.200' may mark decimals or thousands"},
        {"1.200;0.500", "", "f64: 1.2 0.5"},
        {"1 234;1\u00a0234,5\n1'234;\u22121\u202f234\n", "", "f64: 1234,1234.5 1234,-1234"},
        {"1,5E\u221203;\u00a0+2\u00a0\n", "", "f64: 0.0015 2"},
        {"x\n\"1,234\"\n5\n", "--decimal ,", "f64: 1.234 5"},
        {"x\n\"1,234\"\n5\n", "--decimal .", "i64: 1234 5"},
        {"x\n5\n\"1,234\"\n", "",
         "!line 3: the comma in '1,234' may mark decimals or thousands; to read it as one number, give "
         "--decimal"},
        {"1;2\n3;-4.500\n", "", "!line 2, column 2: the point in '-4.500' may mark decimals or thousands"},
        {"a;31.01.2024;1,234\n", "--column 3", "!may mark decimals or thousands"},
        {"a;1.5\nb;2,5\n", "--column 2", "!line 2, column 2: '2,5' is not a number with a decimal point"},
        {"1\n2\n1.5\n", "--decimal ,", "!line 3: '1.5' is not a number with a decimal comma"},
        {"1;2\n3;1,23,4\n", "", "!'1,23,4' is not a number"},
        {"1;2\n3;1 234.567,8\n", "", "!is not a number"}, {"1;2\n3;12 34\n", "", "!is not a number"},
        {"1\n[2]\n", "", "!line 2: '[2]' is not a number; write the number alone"},
        {"1\n+\u22122\n", "", "!is not a number"},
        {"1\n9223372036854775808\n", "",
         "!line 2: '9223372036854775808' does not fit i64; choose another type"},
        {"1\n9223372036854775807\n", "", "i64: 1 9223372036854775807"});
}

TEST(fortran_s_exponents_and_accountants_signs_are_read)
{
    CHECK_CASES({"1.5D+02\n2.5d1\n-1D-1\n", "", "f64: 150 25 -0.1"},
                {"a;1,5D+02\n", "--column 2", "f64: 150"}, {"1D2\n", "--type i32", "i32: 100"},
                {"1\n1D\n", "", "!is not a number"}, {"20.00\n(5.00)\n3.00-\n", "", "f64: 20 -5 -3"},
                {"1\n(2)\n3\u2212\n", "", "i64: 1 -2 -3"},
                {"k;v\na;(1.200,50)\nb;1.000,25-\n", "--column v", "f64: -1200.5 -1000.25"},
                {"1\n(-2)\n", "", "!line 2"}, {"1\n-2-\n", "", "!line 2"}, {"1\n(2)-\n", "", "!line 2"},
                {"1\n(2\n", "", "!line 2"}, {"1\n5.-\n", "", "!line 2"},
                {"a;1\nb;5,-\n", "--column 2", "!line 2"}, {"(1+2j)\n(3)\n", "--type c64", "c64: 1+2j -3+0j"},
                {"a,b\n(1),(2)\n5,6\n", "",
                 "!line 2 may number the columns; if so give --header 1-2, and if it is data, --header 1"},
                {"a,b\n(1),(2)\n5,6\n", "--header 1", "i64: -1,-2 5,6"});
}

TEST(matrix_market_and_json_are_refused_by_name)
{
    CHECK_CASES(
        {"%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 10\n", "--column 3",
         "!it is a Matrix Market file"},
        {"{\"v\": 1}\n{\"v\": 2}\n", "--column v", "!it is JSON"}, {"[1, 2, 3]", "--column 2", "!it is JSON"},
        {"\ufeff[\r\n  1,\r\n  2\r\n]\r\n", "", "!it is JSON"}, {"[[1,2],\n [3,4]]", "", "!it is JSON"},
        {"{\n\"a\": [1]}", "", "!it is JSON"}, {"[12:00] 5 [ok]\n[12:01] 6 [ok]\n", "--column 2", "i64: 5 6"},
        {"[1] 5\n[2] 6\n", "--column 2", "i64: 5 6"},
        {"{\"a\":1}\t5\n{\"a\":2}\t6\n", "--column 2", "i64: 5 6"});
}

TEST(a_missing_value_is_an_error_unless_it_may_be_skipped)
{
    CHECK_CASES({"a,b\n1,2\n3,\n5,6\n", "--column b",
                 "!line 3, column 'b': the cell is empty; fill it, or pass over it with --skip-nan"},
                {"a,b\n1,2\n3,\n5,6\n", "--column a", "i64: 1 3 5"},
                {"1\r\n\r\n#N/A\r\n", "", "!line 3: '#N/A' is a missing value"},
                {"NA\n1\n#N/A\nnull\n", "--skip-nan", "i64: 0 1 0 0 gap@0 gap@2 gap@3"},
                {"a,b\nx,\ny,n/a\n", "--column 2 --skip-nan", "i64: 0 0 gap@0 gap@1"},
                {"x,\ny,2\n", "--column 2 --skip-nan", "i64: 0 2 gap@0"},
                {"1,2,\n3,4,5\n", "--skip-nan", "i64: 1,2,0 3,4,5 gap@2"},
                {"1,2,\n3,4,\n", "--skip-nan", "i64: 1,2 3,4"}, {"1\n\n2\n", "--skip-nan", "i64: 1 2"},
                {"1\n#DIV/0!\n", "--skip-nan", "!line 2: '#DIV/0!' is not a number"},
                {"1\nNA\n", "--skip-nan --type i32", "i32: 1 0 gap@1"},
                {"9007199254740993\nNA\n", "--skip-nan", "i64: 9007199254740993 0 gap@1"},
                {"NA\n1.5\nnan\n", "--skip-nan", "f64: nan 1.5 nan"},
                {"1\nNaN\n", "--skip-nan", "i64: 1 0 gap@1"}, {"1\nNaN\n", "", "f64: 1 nan"},
                {"k,v\na,1\n,2\nb,3\n", "--key-column k", "!line 3, column 'k': the key is empty"},
                {"k,v\na,1\n,2\nNA,3\n", "--key-column k --skip-nan", "i64: a,1 ,2 NA,3"});
}

TEST(more_marks_of_a_missing_value_may_be_named)
{
    CHECK_CASES({"k,v\na,***\nb,2\nc,-\n", "--column v --skip-nan --missing *** --missing -",
                 "i64: 0 2 0 gap@0 gap@2"},
                {"x\n1\n2\n", "--skip-nan --missing x", "i64: 0 1 2 gap@0"},
                {"1\n2\n-999\n-999.00\n999\n", "--skip-nan --missing -999", "i64: 1 2 0 0 999 gap@2 gap@3"},
                {"a;1,5\nb;-99,9\n", "--column 2 --skip-nan --missing -99,9", "f64: 1.5 nan"},
                {"1\n-999\n", "--missing -999",
                 "!line 2: '-999' is a missing value; fill it, or pass over it with --skip-nan"});
}

TEST(titles_and_headers_are_passed_over)
{
    CHECK_CASES(
        {"mass\n1\n2\n", "", "i64: 1 2"}, {"Week 12,Sales 2024\n1,2\n", "", "i64: 1 2"},
        {"Report\n\"\"\nrain\n1\n", "", "i64: 1"}, {"a,b,c\n1,2,3\n", "", "i64: 1 2 3"},
        {"Rain in 2024\n\nx y\n1 2\n3 4\n", "", "i64: 1,2 3,4"},
        {"2024 report,,\n,,\na,b,c\n1,2,3\n", "--column 2", "i64: 2"},
        {"My title\n1,2\n3,4\n", "", "i64: 1,2 3,4"}, {"Rain,\nday,rain\nMo,1\n", "--column rain", "i64: 1"},
        {"Rain\n\nrain\n1\n", "--column rain", "i64: 1"},
        {"Rows,1\nBy,Ann\n\nday,rain\nMo,7\n", "--column rain", "i64: 7"},
        {"Rows,1\n\nday,rain\nMo,7\n", "--column 2 --header 3", "i64: 7"},
        {"day,rain\n\nMo,7\n", "--column 2", "i64: 7"}, {",a,b\n0,1,2\n1,3,4\n", "--column 3", "i64: 2 4"},
        {"day,rain\n", "--column rain", "i64:"}, {"", "--column 2", "i64:"},
        {"", "--column rain", "!it is empty"}, {"a,b\n1,2\n", "--header 7", "!no row starts on line 7"},
        {"a,b\n1,2\n", "--header none", "!line 1, column 1: 'a' is not a number"});
}

TEST(a_mistyped_first_row_is_not_taken_for_a_header)
{
    CHECK_CASES({"1O\n2\n", "",
                 "!line 1: '1O' is not a number; correct it, or if this line is the header, give --header"},
                {"O.5\n2\n", "", "!line 1"}, {"$5\n2\n", "", "!line 1"}, {"\u20ac5\n2\n", "", "!line 1"},
                {"12 kg\n2\n", "", "!line 1"}, {"about 1200\n2\n", "", "!line 1"}, {"-\n2\n", "", "!line 1"},
                {"word\n", "", "!line 1"}, {"about 12\n2\n", "", "!line 1"}, {"USD 12\n2\n", "", "!line 1"},
                {"Week 12\n2\n", "", "i64: 2"}, {"rain\nten\n5\n", "", "!line 2: 'ten'"},
                {"1,x\n2,5\n", "--column 2", "!line 1, column 2: 'x'"},
                {"2024-01-01,x\n2024-01-02,5\n", "--column 2", "!line 1"},
                {"Paris,x\nParis,5\n", "--key-column 1", "!line 1"},
                {"day,rain\nMo,x\nDi,5\n", "--column 2", "!line 2, column 'rain'"},
                {"day,rain\n,mm\nDi,5\n", "--column rain", "!line 2, column 'rain': 'mm'"},
                {"5\n1,2\n3,4\n", "", "!line 2 has 2 cells, but line 1 has 1"},
                {"Paris,1\nRome,2\n", "--key-column 1", "i64: Paris,1 Rome,2"},
                {"Bern,3\ncity,n\nRome,2\n", "--key-column city",
                 "!line 1 looks like data, but the header is below it, on line 2"},
                {"a,b\n1,2\na,b\n3,4\n", "--column b",
                 "!line 3, column 'b': 'b' is not a number; remove this second header"});
}

TEST(a_header_of_numbers_is_not_taken_for_data)
{
    CHECK_CASES({"land,2023,2024\nPeru,5,6\n", "--column 2024", "i64: 6"},
                {"land,2023,2024\nPeru,5,6\n", "--column 2",
                 "!line 1 may be a header, though it has numbers; if it is, give --header 1"},
                {"land,2023,2024\nPeru,5,6\n", "--column 2 --header 1", "i64: 5"},
                {"land,2023,2024\nPeru,5,6\n", "--column 2 --header none", "i64: 2023 5"},
                {"Ann,1990\nBob,1985\n", "--column 2", "i64: 1990 1985"},
                {"id,7\n1,5\n", "--column 2", "!may be a header"},
                {",0,1\n0,5,6\n", "--column 3", "!may be a header"},
                {"x,50,2\na,5,6\n", "--header 1 --column 50", "i64: 5"},
                {"x,50,2\na,5,6\n", "--header 1 --column 2", "!write '#2' for the first, or '#3'"},
                {"x,50,2\na,5,6\n", "--header 1 --column #2", "i64: 5"},
                {"5,6\n7,8\n", "--column 5", "!there is no column 5: line 1 has 2 cells"});
}

TEST(comments_are_passed_over_and_rows_that_start_like_them_are_not)
{
    CHECK_CASES({"#!x\n# a, 5\n1,2\n  #note, here\n# 3,4\n5,6\n", "", "i64: 1,2 5,6"},
                {"# x y\n1 2\n3 4\n", "--column y", "i64: 2 4"},
                {"#,name,n\n1,a,5\n", "--column n", "i64: 5"},
                {"order,n\n#1001,5\n#1002,6\n", "--key-column order", "i64: \"#1001\",5 \"#1002\",6"},
                {"k,n\n#N/A,5\nb,6\n", "--column n", "i64: 5 6"},
                {"k,s,n\n#1,paid,CHF 5\n#2,paid,CHF 6\n", "--column n --unit CHF", "i64: 5 6"},
                {"k,n\n#a,$5\n#b,$6\n", "--column n --unit $", "i64: 5 6"},
                {"k,n\na,4\n#b,5\n", "--column n", "!line 3 may be a comment or a row"});
}

TEST(a_comment_that_could_be_a_row_is_refused)
{
    CHECK_CASES(
        {"k,n\na,3\n# of orders,4\n", "--column n", "!line 3 may be a comment or a row"},
        {"k,n\n# of orders,4\n", "--column n", "!line 2 may be"},
        {"k,n\na,3\n\n# note\n#b,NA\n# note\nc,5\n", "--column n --skip-nan", "!line 5 may be"},
        {"k,n\na,3\n# of orders,4\n", "--column n --footer 1", "!line 3 may be"},
        {"# of orders,4\nreturns,3\n", "--column 2", "!line 1 may be"},
        {"k n\na 3\n# 4\n", "--column n", "!line 3 may be"},
        {"day,n\n1/2,3\n########,4\n", "--column n", "!line 3 may be"},
        {"v\n1\n########\n2\n", "", "!line 3: '########' may hide a number"},
        {"####\n####\n2\n", "", "!line 1: '####' may hide"},
        {"1,2\n###,###\n", "", "!line 2: '###' may hide"},
        {"k,n\na,3\n\"# of orders\",4\n", "--column n", "i64: 3 4"},
        {"v\n1\n####\n2\n", "--skip-nan --missing ####", "i64: 1 0 2 gap@1"},
        {"# rate,50\nk,n\na,3\n# checked, by Ann\n########\n# more,\nb,4\n", "--column n", "i64: 3 4"},
        {"#####\n# title\n#####\n1\n#\n# 5\n2\n", "", "i64: 1 2"},
        {"# rate,50\n1,2\n3,4\n", "--column 2", "i64: 2 4"},
        {"# of orders,day\n4,Mo\n5,Di\n", "--column #_of_orders", "i64: 4 5"});
}

TEST(a_spreadsheet_s_error_is_never_a_comment_in_any_language)
{
    static const char *const errors[] = {"#ZAHL!",
                                         "#BEZUG!",
                                         "#NOM?",
                                         "#VALEUR!",
                                         "#¡DIV/0!",
                                         "#N/D",
                                         "#N/B",
                                         "#ЗНАЧ!",
                                         "#YOK",
                                         "#HIÁNYZIK",
                                         "#N/A Invalid Security"};
    static const struct table_case places[] = {{"v\n1\n%s\n3\n", "", "!line 3"},
                                               {"v\n1\n%s\n", "--skip-nan", "!line 3"},
                                               {"%s\n1\n3\n", "", "!line 1"},
                                               {"# v\n%s\n3\n", "", "!line 2"},
                                               {"v,k\n1,a\n%s,b\n3,c\n", "--column v", "!line 3"},
                                               {"%s,a\n1,b\n", "--column 1", "!line 1"},
                                               {"a,%s\nb,1\n", "--column 2", "!line 1"},
                                               {"k,v\na,1\n#b,%s\nc,3\n", "--column v", "!line 3"}};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        for (size_t j = 0; j < COUNT_OF(places); j++) {
            char text[128];
            const char *hole = strchr(places[j].text, '%');
            sprintf(text, "%.*s%s%s", (int)(hole - places[j].text), places[j].text, errors[i], hole + 2);
            CHECK_CASES({text, places[j].options, places[j].want});
        }
    }
    CHECK_CASES({"v\n1\n#Error\n", "", "!line 3: '#Error' may hide a number"},
                {"k,v\na,1\n#b,\nc,3\n", "--column v", "!line 3 may be a comment or a row"},
                {"k,v\na,1\n#b,-\nc,3\n", "--column v", "!line 3 may be a comment or a row"},
                {"1\n#N/D\n#YOK\n", "--skip-nan --missing #N/D --missing #YOK", "i64: 1 0 0 gap@1 gap@2"},
                {"k,v\n#BEZUG!,1\n#NV,2\nb,3\n", "--column v", "i64: 1 2 3"});
}

TEST(comments_that_could_be_no_row_stay_comments)
{
    CHECK_CASES({"v\n1\n# a note\n#a note\n## NOTE\n# N/D\n3\n", "", "i64: 1 3"},
                {"#x\n1\n3\n", "", "i64: 1 3"}, {"#Time\n1\n3\n", "", "i64: 1 3"},
                {"#TIME\n1\n3\n", "--column time", "i64: 1 3"},
                {"#TIME VALUE\n1 2\n3 4\n", "--column 1", "i64: 1 3"},
                {"#DATA\n1 2\n#second block\n3 4\n#END\n", "", "i64: 1,2 3,4"});
}

TEST(a_formula_is_not_taken_for_a_header)
{
    CHECK_CASES({"=B1*2\n1\n3\n", "", "!line 1: '=B1*2' is not a number"}, {"=PI()\n1\n", "", "!line 1"},
                {"+B1\n1\n", "", "!line 1"}, {"@SUM(B1:B9)\n1\n", "", "!line 1"},
                {"a,=B2\nb,1\n", "--column 2", "!line 1"}, {"=B1*2\n1\n3\n", "--header 1", "i64: 1 3"},
                {"@time,+/-,a=b\n1,2,3\n", "", "i64: 1 2 3"}, {"== Rain ==\n\n1\n", "", "i64: 1"});
}

TEST(a_lone_line_that_may_be_one_number_is_not_cut)
{
    CHECK_CASES({"1,234.50\n", "", "!line 1: '1,234.50' may be one number; if so give --separator none"},
                {"1.234,50", "", "!may be one number"}, {"1 234,50", "", "!may be one number"},
                {"1 234.50", "", "!may be one number"}, {"-1,234,567", "", "!may be one number"},
                {"1,5", "", "!may be one number"}, {"$1,234.50", "--unit $", "!may be one number"},
                {"1,234.50", "--header none", "!may be one number"},
                {"Sales\n\n1,234.50\n# net\nby me\n", "--footer 1", "!line 3: '1,234.50' may be one number"},
                {"1,234.50", "--separator none", "f64: 1234.5"},
                {"1,234.50", "--separator ,", "f64: 1 234.5"}, {"sep=,\n1,234.50", "", "f64: 1 234.5"},
                {"a,b\n1,234.50", "", "f64: 1 234.5"}, {"1,234.50", "--column 2", "f64: 234.5"},
                {"1,234.50", "--key-column 1", "f64: 1,234.5"}, {"1,5", "--decimal ,", "f64: 1.5"},
                {"1, 234", "", "i64: 1 234"}, {"1,2,3", "", "i64: 1 2 3"},
                {"100 200 300", "", "i64: 100 200 300"});
}

TEST(rows_of_another_width_and_footers_are_refused)
{
    CHECK_CASES({"\n1 2\n3 4\n5\n", "", "!line 4 has 1 cell, but line 2 has 2"},
                {"1,2\n3,4,5\n", "", "!line 2 has 3 cells, but line 1 has 2"},
                {"1,2,\n3,4,5\n6,7\n", "", "!line 3 has 2 cells, but line 2 has 3"},
                {"k,n,note\na,1,\nb,1,234,\n", "--column n",
                 "!line 3 has 4 cells, but line 2 has 3; give every row as many, and quote"},
                {"a,b,c\n1,2,3\n4,5\n", "--column a", "!line 3 has 2 cells"},
                {"a,b,\n1,2\n", "--column 3 --header 1", "!line 2 has 2 cells"},
                {"k,n\na,1\nb,2\nSource: me\n", "--column n", "!leave out the last rows with --footer"},
                {"k,n\na,1\nb,2\nSource: me\n", "--column n --footer 1", "i64: 1 2"},
                {"k,n\na,1\nb,2\nGrand Total:,3\n", "--column n",
                 "!line 4 looks like a row of totals; give --footer 1"},
                {"k,n\na,1\nb,2\n,3\n", "--column n", "!line 4 looks like a row of totals"},
                {"k,n\na,1\nb,2\nSUM,3\nby me\n", "--column n --footer 1", "!give --footer 2"},
                {"k,n\nShell,1\nTotal,2\n", "--key-column k --footer 0", "i64: Shell,1 Total,2"},
                {"k,n\na,1\nb,2\nAll,3\n", "--column n", "!line 4 looks like"},
                {"k;n\na;1\na;2\na Ergebnis;3\n", "--column n", "!line 4 looks like"},
                {"k,n\na,1\nAll Saints,2\n", "--column n", "i64: 1 2"},
                {"k,n\nSpring,1\nSummer,2\n", "--column n", "i64: 1 2"},
                {"1\n2\n3\n4\n", "--footer 2", "i64: 1 2"}, {"1\n2\n", "--footer 9", "i64:"});
}

TEST(columns_are_found_by_name_or_by_number)
{
    CHECK_CASES(
        {"Day, GRÖSSE ,\"Rain\nin mm\"\nMo,1,2\n", "--column rain_in_mm --column _grösse", "i64: 2,1"},
        {"Tag;Gr\xf6\xdf"
         "e\nM\xe4rz;1\n",
         "--column GRÖßE --key-column 1", "i64: M\xe4rz,1"},
        {"GRÖSSE\n1\n", "--column größe", "i64: 1"},
        {"zip,n\n007,1\n7,2\n", "--key-column zip", "i64: 007,1 7,2"},
        {"a,b\n1,2\n", "--key-column a --column a", "i64: 1,1"},
        {"day,mass\n1,2\n", "--column weight", "!there is no column 'weight'; line 1 has: day, mass"},
        {"day,mass\n1,2\n", "--column mas", "!(did you mean 'mass'?)"},
        {"day,mass\nMo,2\n", "--column 3", "!there is no column '3'; line 1 has: day, mass"},
        {"day,mass\n1,2\n", "--column 0", "!there is no column '0'"},
        {"1,2\n", "--column mass", "!no header was found; give a number from 1 to 2"},
        {"a,b,A\n1,2,3\n", "--column a", "!columns 1 and 3 are both named 'a'; choose one by its number"},
        {"a,b,A\n1,2,3\n", "--column b", "i64: 2"},
        {"a,b\n1,2\n", "--column b --column 2", "!names column 2 twice"},
        {"day,mass\nMo,2\nDi,3\n", "",
         "!'Mo' is not a number; choose a column of numbers with --column: mass"},
        {"k\na\nb\n", "--key-column k", "!no column but that of the keys"});
}

TEST(a_unit_beside_the_numbers_is_passed_over_only_when_it_is_named)
{
    CHECK_CASES({"k,v\na,$5.00\nb,\"$1,200.50\"\nc,7\n", "--column v --unit $", "f64: 5 1200.5 7"},
                {"-$1\n$-2\n($3)\n$(4)\n\u2212$5\n $ -  \n", "--unit $", "i64: -1 -2 -3 -4 -5 0"},
                {"a;1.200,50 €\nb;(2,00)\u00a0€\nc; -   € \n", "--column 2 --unit €", "f64: 1200.5 -2 0"},
                {"a;Fr. 1'005\nb;Fr. 2\n", "--column 2 --unit Fr.", "i64: 1005 2"},
                {"CHF 5\nCHF 6\n", "--unit CHF", "i64: 5 6"}, {"5%\n12.5 %\n", "--unit %", "f64: 5 12.5"},
                {"Preis\n5,25 €\n1,50 €\n", "--unit € --decimal ,", "f64: 5.25 1.5"},
                {"k,v\n$1,$2\n", "--key-column k --unit $", "i64: $1,2"},
                {"5%\n6%\n", "",
                 "!line 1: '5%' is not a number; correct it, or read it without its unit with --unit '%'"},
                {"k,v\na,(CHF 5.00)\n", "--column v", "!--unit 'CHF'"},
                {"k,v\na,CHF 5.00\nb,CHF 6.00\n", "--column v", "!--unit 'CHF'"},
                {"a;€ 5,25\nb;€ 1,50\n", "--column 2", "!--unit '€'"},
                {"$1\n€2\n", "--unit $", "!line 2: '€2' is not a number; its unit is not that of --unit"},
                {"$1\n-$-2\n", "--unit $", "!line 2"}, {"$1\n($+2)\n", "--unit $", "!line 2"},
                {"$1\n$\n", "--unit $", "!line 2"}, {"$1\n(2)\n$3-\n", "--unit $", "i64: 1 -2 -3"},
                {"$1\n$2$\n", "--unit $", "!line 2"},
                {"\"$1,200\"\n$5\n", "--unit $", "!may mark decimals or thousands"});
}

TEST(true_and_false_are_numbers_only_as_bool)
{
    CHECK_CASES({"True\nFALSE\n1\n", "--type bool", "bool: 1 0 1"},
                {"k;ok\na;WAHR\nb;\"FAUX\"\n", "--column ok --type bool", "bool: 1 0"},
                {"true,pred\n5,6\n", "--column 1", "i64: 5"},
                {"ok\nTrue\nFalse\n", "",
                 "!line 2: 'True' is not a number; to read such words as 1 and 0, give --type bool"});
}

TEST(bytes_stay_as_they_are_unless_an_encoding_is_named)
{
    CHECK_CASES({"k;v\nZürich;1\nb\x81;2\n", "--key-column k", "i64: Zürich,1 b\x81,2"},
                {"k;v\n\xcc\xe8\xf0;1\n", "--key-column k --encoding windows-1251", "i64: Мир,1"},
                {"a;1\xa0"
                 "234,50 \x80\n",
                 "--column 2 --encoding windows-1252 --unit €", "f64: 1234.5"},
                {"k;v\na;1\xa0"
                 "234,50\nb;1\xa0"
                 "000,25\n",
                 "--column 2", "f64: 1234.5 1000.25"},
                {"\x80"
                 "5\n6\n",
                 "", "!line 1"},
                {"1\n\xff\n", "--encoding utf-8", "!after 2 bytes it is cut off, or not utf-8"},
                {"\ufeffa,1\n\ufeffa,2\n", "--key-column 1", "i64: a,1 a,2"});
}

TEST(a_header_may_have_several_lines_or_too_few_names)
{
    CHECK_CASES(
        {"t,v\ns,m\n1,2\n", "--column v", "!belongs to the header, give --header 1-2"},
        {"t,v\ns,m\n1,2\n", "--column v --header 1-2", "i64: 2"},
        {"a | b\n--+--\n1 | 2\n3 | 4\n", "--column b", "!give --header 1-2"},
        {"| a | b |\n|---|---|\n| 1 | 2 |\n", "--column b", "!give --header 1-2"},
        {"a | b\n--+--\n1 | 2\n3 | 4\n(2 rows)\n", "--column b --header 1-2 --footer 1", "i64: 2 4"},
        {"\"x\" \"y\"\n\"1\" 5 7\n\"2\" 6 8\n", "--column x", "i64: 5 6"},
        {"\"x\"\t\"y\"\n\"1\"\t5\t\n\"2\"\t6\t\n", "--column y", "i64: 5 6"},
        {"x\ty\ng\t5\t7\n", "--column x", "!if the first column has no name, give --header none"},
        {"x\ty\ng\t5\t7\n", "--column 2 --header none", "i64: 5"},
        {"\"k\",\"v\"\n\"a\",1,234\n", "--column v", "!line 2 has 3 cells"},
        {"k,v\na,1,234\nb,2,345\n", "--column 2", "!line 2: '1,234' may be one number; if so quote it"},
        {"a,b\n1,5,2,5\n", "--column 2", "!line 2: '1,5' may be one number"},
        {"v\n1 234 567\n2 500 000\n", "--column 1",
         "!'1 234 567' may be one number; if so give --separator none"},
        {"v\n1 234\n2 500\n", "--column v", "!give --separator none"},
        {"Title\n1,2,3\n4,5,6\n", "--column 1", "i64: 1 4"});
}

TEST(ragged_rows_need_only_the_chosen_columns)
{
    CHECK_CASES({"RSS CMD\n10 sh\n20 ls -l x\n30\n", "--column rss --ragged", "i64: 10 20 30"},
                {"10 a,1\n20 b c\n30 d e f\n", "--column 1 --ragged", "i64: 10 20 30"},
                {"10 a b\n20 c\n30 d\n", "--column 1 --ragged", "i64: 10 20 30"},
                {"RSS CMD\n10 sh\n20 ls -l x\n", "--column rss", "!give --ragged"},
                {"a 1\nb\nc 3\n", "--column 2 --ragged", "!line 2 has 1 cell"},
                {"1,a\n2\n3,c\n", "--column 1 --key-column 2 --ragged", "!line 2 has 1 cell"},
                {"total 12\n-rw 1 me us 100 x\n-rw 1 me us 200 y\n", "--column 5", "i64: 100 200"},
                {"total 12\n-rw 1 me us 100 x\n-rw 1 me us 200 y\n", "--column 2", "!line 2 has 6 cells"});
}

TEST(keys_and_names_that_look_the_same_are_the_same)
{
    CHECK_CASES(
        {"k,n\nM\u00e1laga,1\nMa\u0301laga,2\n", "--key-column k", "i64: M\u00e1laga,1 M\u00e1laga,2"},
        {"k,n\n\u1112\u1161\u11ab,1\n\ud55c,2\n", "--key-column k",
         "i64: \u1112\u1161\u11ab,1 \u1112\u1161\u11ab,2"},
        {"k,n\nLe Mans,1\nb,2\nLe\u00a0Ma\u00adns \u200b,3\n", "--key-column k",
         "i64: Le Mans,1 b,2 Le Mans,3"},
        {"k,n\nO'Hare-1,1\nO\u2019Hare\u20111,2\n", "--key-column k", "i64: O'Hare-1,1 O'Hare-1,2"},
        {"k,n\nm2,1\nm\u00b2,2\nM2,3\nm\u0301,4\n", "--key-column k", "i64: m2,1 m\u00b2,2 M2,3 m\u0301,4"},
        {"k,n\n\u00b5 fin,1\n\u03bc \ufb01\uff4e,2\n", "--key-column k", "i64: \u00b5 fin,1 \u00b5 fin,2"},
        {"k,quantite\u0301\na,1\n", "--column quantit\u00e9", "i64: 1"},
        {"k,\u200bQUANTIT\u00c9\na,1\n", "--column quantite\u0301", "i64: 1"},
        {"k,F\u0130YAT\na,1\n", "--column fiyat", "i64: 1"},
        {"\u00e9,e\u0301\n1,2\n", "--column \u00e9", "!columns 1 and 2 are both named"},
        {"k,n\nStra\u00dfe,1\nb,2\nSTRASSE,3\nB,4\n", "--key-column k --ignore-case",
         "i64: Stra\u00dfe,1 b,2 Stra\u00dfe,3 b,4"});
}

TEST(a_key_that_a_spreadsheet_would_run_stays_text)
{
    CHECK_CASES({"k,n\n=1+2,1\n@a,2\n+A1,3\n-2+3,4\n-inf,5\n", "--key-column k",
                 "i64: '=1+2,1 '@a,2 '+A1,3 '-2+3,4 '-inf,5"},
                {"k,n\n\"=F(1,\"\"a\"\")\",1\n\"\t=A1\",2\na;=A1,3\n", "--key-column k",
                 "i64: \"'=F(1,\"\"a\"\")\",1 '=A1,2 \"a;=A1\",3"},
                {"k;n\n-5;1\n+1e-3;2\n-0,25;3\n-;4\na=b;5\n", "--key-column k",
                 "i64: -5,1 +1e-3,2 \"-0,25\",3 -,4 a=b,5"},
                {"k,n\n=1+2,1\n@a,2\n", "--key-column k --verbatim", "i64: =1+2,1 @a,2"});
}
