/* scanctl select, take and repeat on tables of text. */
#include "tests/e2e/scanctl.h"

/* Each takes these positions from a table in printf's notation. */
#define TAKING(index, table, options) "printf '" table "' >t; echo " index " | $TAKE t --index - " options

TEST(scanctl_moves_rows_as_they_came_under_their_header)
{
    use_real_engine();
    CHECK_PRINTS(
        TAKING("1 0", "id,name,x\\r\\n007,\" a, \"\"b\"\"\",1.50\\r\\n18446744073709551617,,nan\\r\\n", ""),
        "id,name,x 18446744073709551617,,nan 007,\" a, \"\"b\"\"\",1.50");
    CHECK_PRINTS("echo 1 0 | $SELECT t --mask - --column x --column id; echo 0 0 2 | $REPEAT t --offsets - "
                 "--column name",
                 "1.50,007 \"\" \"\"");
    CHECK_PRINTS("echo 0 0 | $SELECT t --mask -", "id,name,x");
    CHECK_PRINTS(TAKING("1", "Title\\n\\nip;n\\n10.1.1.1;1\\n# a note\\n192.168.100.200;1,5\\n", ""),
                 "ip;n 192.168.100.200;1,5");
    CHECK_PRINTS(TAKING("1", "a\\tb\\n1\\t2\\n5\"\\t3\\n", "| tr '\\t' :"), "a:b 5\":3");
    CHECK_PRINTS(TAKING("0 0", "a,b\\n1,2\\n", ""), "a,b 1,2 1,2");
    CHECK_PRINTS(TAKING("0", "Ann,2\\n", ""), "Ann,2");
    CHECK_PRINTS(TAKING("1", "\"x\"\\n\"r\" 1\\n\"s\" 2\\n", "--header 1"), "\"\" \"x\" \"s\" 2");
}

TEST(scanctl_moves_columns_with_their_names)
{
    use_real_engine();
    CHECK_PRINTS(TAKING("2 0", "a,b,c\\n1,x,#f\\n2,y,e\\n", "--axis 1"), "c,a \"#f\",1 e,2");
    CHECK_PRINTS("echo 0 1 1 | $SELECT t --mask - --axis -1", "b,c x,#f y,e");
    CHECK_PRINTS("echo 0 2 2 2 | $REPEAT t --offsets - --axis 1", "a,a 1,1 2,2");
    CHECK_PRINTS("echo 4 0 | $TAKE t --index - --axis all", "y 1");
    CHECK_REFUSES("echo 3 | $TAKE t --index - --axis 1", 1, "t has 3 columns");
    CHECK_REFUSES("echo 2 | $TAKE t --index -", 1, "t has 2 rows");
}

TEST(scanctl_rewrites_no_cell_from_text_to_text)
{
    use_real_engine();
    CHECK_PRINTS(TAKING("0 1", "host;ip;load\\na;192.168.100.200;1,5\\nb;10.100.100.100;2,5\\n",
                        "--column load --column ip"),
                 "1,5;192.168.100.200 2,5;10.100.100.100");
    CHECK_REFUSES("echo 0 >i; $TAKE t --index i --decimal ,", 1, "--decimal says how to read numbers");
    CHECK_REFUSES("$TAKE t --index i --unit kg", 1, "--unit says how to read numbers");
    CHECK_REFUSES("$TAKE t --index i --type f32", 1, "--type says how to read numbers");
    CHECK_REFUSES("$TAKE t --index i --missing -", 1, "--missing says how to read numbers");
    CHECK_PRINTS("$TAKE t --index i --column load --decimal , --type f32 -o r.npy; $SCAN r.npy", "1.5");
    CHECK_PRINTS("echo 'bool keep(double x) { return x > 2; }' >op.c; $SELECT t --op-file op.c --column load "
                 "--decimal ,",
                 "2,5");
    CHECK_PRINTS(TAKING("0 1 2 3 4", "k,x\\na,1D5\\nb,(020)\\nc,612 123 456\\nd,\"101,102\"\\nTotal,+1\\n",
                        "--column x"),
                 "1D5 (020) 612 123 456 \"101,102\" +1");
    CHECK_REFUSES(TAKING("0", "1\\n2\\n2,5\\n", ""), 1, "give --separator none");
    CHECK_REFUSES(TAKING("0", "x\\n1,5\\n2,5\\n", "--column x"), 1, "give --separator none");
}

TEST(scanctl_does_not_cut_a_table_of_words_where_it_finds_numbers)
{
    use_real_engine();
    CHECK_PRINTS(TAKING("1", "name,phone number\\nAnn,555 1234\\nBo,555 9876\\n", "--column 2"), "555 9876");
    CHECK_PRINTS("echo 1 | $TAKE t --index - --column name", "Bo");
    CHECK_REFUSES("$REDUCE t --column 2", 1, "line 2, column 'phone number': '555 1234' is not a number");
    CHECK_PRINTS(TAKING("1", "name,tel\\nAnn,+47 22 33\\nBo,+47 44 55\\n", "--header 1"),
                 "name,tel Bo,+47 44 55");
    CHECK_PRINTS(TAKING("1", "name\\tphone number\\nAnn\\t555 1234\\nBo\\t555 9876\\n", "--column 2"),
                 "555 9876");
    CHECK_PRINTS(TAKING("1", "name|road\\nAnn|High,5\\nBo|Low,7\\n", "--column road"), "Low,7");
    CHECK_PRINTS(TAKING("0", "name,tags\\nAnn,a;b\\nBo,c\\n", "--column tags"), "a;b");
    CHECK_REFUSES(TAKING("1", "Ann,555 1234\\nBo,555 9876\\n", "--column 2"), 1,
                  "may be separated by ',' or by spaces");
    CHECK_REFUSES("$REDUCE t --column 2", 1, "give --separator ',' or --separator space");
    CHECK_PRINTS("$REDUCE t --column 2 --separator space", "11110");
    CHECK_PRINTS("printf 'who n\\nDoe,J 5\\nRoe,K 6\\n' | $REDUCE --column n", "11");
    CHECK_REFUSES("printf 'last,first n\\nDoe,J 5\\nRoe,K 6\\n' | $REDUCE --column 2", 1,
                  "'J 5' is not a number");
    CHECK_PRINTS("printf '1 2\\t3 4\\n4 5\\t6 7\\n' | $REDUCE --axis 0", "5 7 9 11");
    CHECK_PRINTS(TAKING("1", "k,phone number\\na,555 1234\\nb,555 9876\\na note\\n", "--column 2 --footer 1"),
                 "555 9876");
    CHECK_REFUSES(TAKING("1", "k,phone number\\na,555 1234\\nb,555 9876,x\\n", "--column 2"), 1,
                  "line 3 has 3 cells");
}

TEST(scanctl_keeps_whole_rows_by_a_test_of_some_columns)
{
    use_real_engine();
    CHECK_REFUSES(
        "printf 'name,age,id\\nAnn,31,007\\nBo,,1\\nCy,4.5e1,2\\n' >t; echo 'bool keep(int x) { "
        "return x >= 18; }' >op.c;"
        "$SELECT t --op-file op.c --test-column age -o t",
        1, "line 3, column 'age': the cell is empty; fill it, or have the operator take it as a double");
    CHECK_PRINTS("sed -i s/int/double/ op.c; $SELECT t --op-file op.c --column age --positions", "0 2");
    CHECK_REFUSES("$SELECT t --op-file op.c --column age -o r.npy", 1, "the cell is empty");
    CHECK_PRINTS("echo 'typedef struct { int id; float age; } T; bool keep(T x) { return x.id == 1 && x.age "
                 "!= x.age; }' >gap.c;"
                 "$SELECT t --op-file gap.c --test-column id --test-column age",
                 "name,age,id Bo,,1");
    CHECK_PRINTS("$SELECT t --op-file op.c --test-column age -o t; cat t",
                 "name,age,id Ann,31,007 Cy,4.5e1,2");
    CHECK_REFUSES("$SELECT t --mask m --test-column age", 2, "is for the keep of --op-file");
    CHECK_REFUSES("$SELECT t --op-file op.c --test-column age --column id", 2, "keeps whole rows");
    CHECK_REFUSES("$SELECT t --op-file op.c --test-column age -o r.npy", 2, "writes rows as text");
}

TEST(scanctl_keeps_a_header_that_is_written_as_a_comment)
{
    use_real_engine();
    CHECK_PRINTS(TAKING("1", "#id,name,a\\n1,Ann,2\\n2,Bo,3\\n", ""), "#id,name,a 2,Bo,3");
    CHECK_PRINTS("echo 1 0 >i; $TAKE t --index i --axis 1", "#name,id Ann,1 Bo,2");
    CHECK_PRINTS("$TAKE t --index i --header 1 -o t; cat t", "#id,name,a 2,Bo,3 1,Ann,2");
    CHECK_PRINTS("$TAKE t --index i --header none; $REDUCE t --header 1 --column a", "1,Ann,2 2,Bo,3 5");
    CHECK_PRINTS(TAKING("1", "# a note\\n# x y\\n1 2\\n3 4\\n", ""), "3 4");
    CHECK_PRINTS("$TAKE t --index i --header 2", "# x y 3 4 1 2");
    CHECK_REFUSES("$TAKE t --index i --header 2 -o t", 1, "would lose its comments");
    CHECK_REFUSES(TAKING("0", "#k,v\\n#a,b\\nc,d\\n", "--header 1"), 1, "line 2 may be a comment or a row");
}

TEST(scanctl_says_what_a_mask_holds)
{
    use_real_engine();
    CHECK_REFUSES("seq 3 >v; printf 'yes\\nno\\nyes\\n' >m; $SELECT v --mask m", 1,
                  "m: it has words, such as 'no'; a mask holds true and false, or numbers");
    CHECK_REFUSES("$TAKE v --index m", 1, "m: it has words, such as 'no'; write numbers");
    CHECK_REFUSES("echo y n y | $SELECT v --mask -", 1, "'y' is not a number; a mask holds true and false");
    CHECK_REFUSES("printf '1\\nno\\n1\\n' | $SELECT v --mask -", 1,
                  "line 2: 'no' is not a number; a mask holds");
}

TEST(scanctl_loses_no_cell_on_its_way_to_a_binary_file)
{
    use_real_engine();
    CHECK_REFUSES(TAKING("0", "k,x\\na,1\\nb,2\\n", "-o r.npy"), 1,
                  "line 2, column 'k': 'a' is not a number");
    CHECK_REFUSES(TAKING("0", "id,x\\n9007199254740993,0.5\\n", "-o r.npy"), 1,
                  "t: line 2, column 'id': '9007199254740993' would be rounded to f64");
    CHECK_PRINTS("echo 0 >i; $TAKE t --index i --column id -o r.npy; $SCAN r.npy", "9007199254740993");
    CHECK_PRINTS("$TAKE t --index i --type f64 -o r.npy; $TAKE r.npy --index i", "9007199254740992,0.5");
    CHECK_REFUSES(TAKING("0", "1\\n9007199254740993\\nnan\\n", "-o r.npy"), 1,
                  "line 2: '9007199254740993' would be rounded");
}

TEST(scanctl_does_not_guess_the_header_of_a_table_of_words)
{
    use_real_engine();
    CHECK_REFUSES(TAKING("0", "Ann\\nBo\\nCy\\n", ""), 1, "t: line 1 may be a header or a row of text");
    CHECK_PRINTS("echo 1 >i; $TAKE t --index i --header none; $TAKE t --index i --header 1", "Bo Ann Cy");
    CHECK_REFUSES(TAKING("0", "Ann\\nBo\\n5\\n", ""), 1, "line 2 may belong to the header");
    CHECK_REFUSES(TAKING("0", "land,2023,2024\\nPeru,5,6\\n", ""), 1, "may be a header or a row");
    CHECK_REFUSES(TAKING("0", "1st,2nd\\n5,6\\n", ""), 1, "may be a header or a row");
    CHECK_REFUSES(TAKING("0", "t,x\\n-,m\\n5,6\\n", ""), 1,
                  "line 2 may belong to the header; if so give --header 1-2");
    CHECK_REFUSES("$TAKE t --index i --column x", 1, "line 2 may belong to the header");
    CHECK_PRINTS("echo 0 | $TAKE t --index - --header 1-2", "t,x 5,6");
    CHECK_REFUSES(TAKING("0", "k,v\\n--,--\\na,b\\n", "--column k"), 1, "line 2 may belong to the header");
    CHECK_REFUSES(TAKING("0", "k,x\\na,5\\nk,x\\nb,6\\n", ""), 1, "remove this second header");
    CHECK_REFUSES(TAKING("0", "Rome\\nFlat 5\\nFlat 6\\n", ""), 1, "may be a header or a row");
    CHECK_REFUSES(TAKING("0", "Rome\\nFlat 5\\nFlat 6\\n", "--header none"), 1, "line 2 has 2 cells");
    CHECK_PRINTS(TAKING("0", "Ann,5\\nBo,6\\n", ""), "Ann,5");
}

TEST(scanctl_keeps_the_rows_of_an_input_and_its_mask_in_step)
{
    use_real_engine();
    CHECK_PRINTS(
        "printf 'x\\n5\\n\\n6\\n# a note\\n7\\n' >t; printf '# kept\\n0\\n1\\n1\\n' | $SELECT t --mask -",
        "x 6 7");
    CHECK_REFUSES("echo 0 0 1 1 >m; $SELECT t --mask m", 1, "m: it has 4 values, but t has 3 elements");
    CHECK_PRINTS("printf 'keep\\n1\\n\\n0\\n1\\n' >m; $SELECT t --mask m", "x 5 7");
    CHECK_REFUSES("printf '1\\n0\\n\\n1\\n' >m; $SELECT t --mask m", 1,
                  "m: it and t have blank lines in different places, so line 2 may not belong to line 4");
    CHECK_REFUSES("printf '1\\nNA\\n1\\n' >m; $SELECT t --mask m", 1, "m: line 2: 'NA' is a missing value");
    CHECK_REFUSES(TAKING("1", "k,x\\na,1\\n# b,2\\nc,3\\n", ""), 1, "line 3 may be a comment or a row");
}

TEST(scanctl_moves_no_formula_into_a_spreadsheet_unless_asked)
{
    use_real_engine();
    CHECK_PRINTS(TAKING("0 1 2", "n,s\\n-inf,=1+2\\n2,-5%%\\n3,a;@b\\n", "2>notes"),
                 "n,s -inf,'=1+2 2,-5% 3,\"a;@b\"");
    CHECK_PRINTS("seq 0 2 | $TAKE t --index - --column s 2>notes", "'=1+2 -5% \"a;@b\"");
    CHECK_PRINTS("seq 0 2 | $TAKE t --index - --verbatim | cmp - t", "");
    CHECK_PRINTS(TAKING("0", "n;s\\n1;\"=A;B\"\\n", "2>notes"), "n;s 1;\"'=A;B\"");
}

TEST(a_move_writes_over_nothing_that_it_would_lose)
{
    use_real_engine();
    CHECK_REFUSES("printf 'k,x\\na,1\\nb,2\\n' >t; echo 0 1 >m; $SELECT t --mask m -o m", 1,
                  "m: it is the file of --mask");
    CHECK_REFUSES("$SELECT --mask m --positions -o m", 1, "m: it is the file of --mask");
    CHECK_REFUSES("ln -s m link; $TAKE t --index - -o link <m", 1, "the file of --index");
    CHECK_REFUSES("echo 0 1 2 >o; $REPEAT t --offsets o -o o", 1, "the file of --offsets");
    CHECK_REFUSES("$SELECT t --mask m --column x -o t", 1, "would lose its other columns");
    CHECK_REFUSES("$SELECT t --mask m --positions -o t", 1, "would lose its values");
    CHECK_REFUSES("$TAKE t --index m --axis all -o t", 1, "would lose its header");
    CHECK_REFUSES("echo 0 | $TAKE t --index - --header 1-2 -o t", 1, "would lose its");
    CHECK_REFUSES("echo 5 >i; $TAKE t --index - -o t <i", 1, "too large");
    CHECK_REFUSES("false | $TAKE t --index - -o t", 1, "t: it is the input, and --index comes from a pipe");
    CHECK_REFUSES("echo 0 | $TAKE t --index /dev/stdin -o t", 1, "--index comes from a pipe");
    CHECK_REFUSES(": >i; $TAKE t --index i -o t", 1, "t: it is the input, and --index is empty");
    CHECK_PRINTS("cat m; $SELECT t --mask m -o t; cat t", "0 1 k,x b,2");
}
