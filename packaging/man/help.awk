# Makes a manual page of a program's --help. It knows the usage, "Headings:", entries that are indented by two
# spaces and have two more before their text, examples, and the exit status. All else is prose.

function enter(new_state) {
    if (state == "example")
        print ".EE"
    state = new_state
}

function arguments(text) {
    return marked(text, "[A-Z][A-Z_]*", "I")
}

function synopsis(text,    command) {
    match(text, /^[a-z]+( [a-z]+)*/)
    command = substr(text, 1, RLENGTH)
    text = substr(text, RLENGTH + 1)
    paragraph()
    print "\\fB" command "\\fR" arguments(text)
}

function tag(text) {
    text = arguments(text)
    gsub(/\\fR/, "\\fB", text)
    return "\\fB" text "\\fR"
}

NR == 1 {
    begin_page(page, summary)
    heading("Synopsis")
    enter("usage")
    sub(/^Usage:/, " ")
}

state == "usage" && /^ / { synopsis(trim($0)); next }
state == "usage" { heading("Description"); enter("") }

/^$/ { enter(""); next }

state == "" && /^[A-Z].*:$/ && length($0) < 50 {
    heading(substr($0, 1, length($0) - 1))
    if (/^Example/) {
        print ".EX"
        enter("example")
    }
    has_options = 1
    next
}

state == "example" { print literal(substr($0, 3)); next }

/^  [^ ]/ {
    if (!has_options++)
        heading("Options")
    entry = substr($0, 3)
    gap = index(entry "  ", "  ")
    item(tag(substr(entry, 1, gap - 1)))
    if (gap < length(entry))
        prose(substr(entry, gap))
    enter("entry")
    next
}

state == "entry" && /^   / { prose($0); next }

/^[A-Z]+ is one of:/ { paragraph(); print arguments($0); enter(""); next }

{
    at = index($0, "Exit status: ")
    if (at != 1) {
        if (title ~ /^EXAMPLE/)
            heading("Notes")
        if (state != "prose")
            paragraph()
        prose(at ? substr($0, 1, at - 1) : $0)
    }
    if (at) {
        heading("Exit status")
        paragraph()
        prose(substr($0, at + length("Exit status: ")))
    }
    enter("prose")
}

END { enter(""); end_page() }
