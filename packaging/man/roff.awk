# Turns plain text into roff. help.awk and header.awk build on it.

function trim(text) {
    sub(/^ +/, "", text)
    sub(/ +$/, "", text)
    return text
}

# Text that is to appear exactly as it is.
function literal(text,    i, c, out) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        out = out (c == "\\" ? "\\e" : c == "-" ? "\\-" : c == "'" ? "\\(aq" : c == "~" ? "\\(ti" : \
                   c == "^" ? "\\(ha" : c == "\"" ? "\\(dq" : c)
    }
    return (out ~ /^\./ ? "\\&" : "") out
}

# The same, with each match of `pattern` in `font`. A match must start a word, and loses its backquotes.
function marked(text, pattern, font,    out, word) {
    while (match(text, pattern)) {
        word = substr(text, RSTART, RLENGTH)
        out = out literal(substr(text, 1, RSTART - 1))
        text = substr(text, RSTART + RLENGTH)
        if (out ~ /[A-Za-z0-9]$/)
            out = out literal(word)
        else if (gsub(/`/, "", word))
            out = out "\\fI" literal(word) "\\fR"
        else
            out = out "\\f" font literal(word) "\\fR"
    }
    return out literal(text)
}

function prose(text) {
    print marked(trim(text), "`[^`]*`|--[a-z][a-z-]*|(scand|SCAND)_[A-Za-z0-9_]*", "B")
}

function begin_page(names, summary) {
    print ".TH " toupper(page) " " section " " date " \"scand " version "\""
    print ".nr HY 0\n.nh\n.ad l\n.ss 12 0\n.SH NAME\n" literal(names) " \\- " literal(summary)
}

# A paragraph's break, which a heading makes by itself.
function paragraph() {
    if (!is_after_heading)
        print ".PP"
    is_after_heading = 0
}

function heading(text) {
    title = toupper(text)
    print ".SH " literal(title)
    is_after_heading = 1
}

# An entry in a list. What is printed next describes it.
function item(tag) {
    print ".TP\n" tag
    is_after_heading = 0
}

function end_page(    count, pages, i) {
    heading("See also")
    count = split(see_also, pages, " ")
    for (i = 1; i <= count; i++) {
        sub(/\./, " (", pages[i])
        print ".BR " literal(pages[i]) ")" (i < count ? "," : "")
    }
    print ".PP\nThe manual starts at\n.IR @DOCDIR@/README.md ."
}
