# Makes a manual page of a C header, which is named twice: once to find what it declares, and once to print it.
# A comment describes the declarations that follow it, up to a blank line. Names that end in _ are private.

# Reads to the end of the comment that starts on this line, and returns its text.
function read_comment(    text) {
    text = substr($0, index($0, "/*") + 3)
    while (text !~ /\*\/$/ && (getline) > 0) {
        sub(/^ *\*( |$)/, "")
        text = text "\n" $0
    }
    sub(/[ \n]*\*\/$/, "", text)
    return text
}

# Reads to the end of a declaration that takes several lines, and leaves all of it in $0.
function read_declaration(    text) {
    text = $0
    while ((sub(/ *\\$/, "", text) || text ~ /^[a-z].*\(.*,$/) && (getline) > 0)
        text = text " " trim($0)
    sub(/ SCAND_NOT_READ_\(.\)/, "", text)
    if (sub(/^static inline /, "", text))
        text = text ";"
    $0 = text
}

function print_comment(text, separator,    count, lines, i, is_code, was_code) {
    count = split(text, lines, "\n")
    for (i = 1; i <= count; i++) {
        is_code = lines[i] ~ /^    /
        if (is_code != was_code + 0)
            print is_code ? ".EX" : ".EE"
        was_code = is_code
        if (is_code)
            print literal(lines[i])
        else if (lines[i] == "")
            print separator
        else
            prose(lines[i])
    }
    if (was_code)
        print ".EE"
}

# A line may break only after a comma.
function bold(code) {
    code = literal(trim(code))
    gsub(/ +/, "\\ ", code)
    gsub(/,\\ /, ", ", code)
    return "\\fB" code "\\fR"
}

# Prints the declarations that have been gathered, and then their comment.
function flush() {
    if (declarations != "") {
        paragraph()
        printf "%s", declarations
        if (comment != "") {
            print ".RS 4"
            print_comment(comment, ".PP")
            print ".RE"
        }
    } else if (comment != "") {
        paragraph()
        print_comment(comment, ".PP")
    }
    declarations = comment = ""
}

# The lines of a long declaration after its first are indented.
function gather(code) {
    declarations = declarations ".in +8n\n.ti -8n\n" bold(code) "\n.in\n"
}

# Prints a struct or an enum, with each member's comment beneath it.
function print_members(    at) {
    flush()
    paragraph()
    print bold($0) "\n.RS 4\n.PD 0"
    while ((getline) > 0 && !/^}/) {
        at = index($0, "/*")
        if (/^ *\/\*/) {
            print ".sp\n.LP"
            print_comment(read_comment(), ".sp")
        } else if (!/^$/) {
            print ".TP 4\n" bold(at ? substr($0, 1, at - 1) : $0)
            if (at)
                print_comment(read_comment(), ".sp")
        }
    }
    print ".PD\n.RE\n" bold($0)
}

FNR == NR {
    if (/^(#define |[a-z].*[ *])scand_[a-z0-9_]*[a-z0-9]\(/ || /^} scand_/) {
        match($0, /scand_[a-z0-9_]*(\(|;)/)
        names = names ", " substr($0, RSTART, RLENGTH - 1)
    }
    next
}

# The first comment opens with "name: summary."
FNR == 1 {
    text = read_comment()
    sub(/^[^ ]* /, "", text)
    end = index(text, ".\n\n")
    begin_page(page names, substr(text, 1, end - 1))
    heading("Synopsis")
    header = FILENAME
    sub(/.*\//, "", header)
    print bold("#include <" header ">") "\n.PP"
    print literal(compiler " app.c $(pkg-config --cflags --libs " substr(page, 4) ")")
    heading("Description")
    paragraph()
    print_comment(substr(text, end + 3), ".PP")
    next
}

/^extern "C\+\+"/, /^#/ { next }
/^\{$/, /^\}$/ { next } # an inline function's body

/^\/\* ---- / { flush(); gsub(/ *(\/\*|----|\*\/) */, ""); heading($0); next }
/^\/\* clang-format / { next }
/^\/\*/ { flush(); comment = read_comment(); next }
/^$/ { flush(); next }

{ read_declaration() }

/^(typedef )?(struct|enum) .*\{$|^enum \{$/ { print_members(); next }
/^#define [a-z_]*\(/ { gather(substr($0, 1, index($0, ")"))); next }
/^#(if|else|endif|include)|^#define [A-Z_]*_H$|^extern |^}|(scand|SCAND)_[A-Za-z_]*_\(/ { next }
{ gather($0) }

END { flush(); end_page() }
