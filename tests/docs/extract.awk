# Takes the fenced blocks out of a page of the manual; tests/docs/run says how they are written.
# For the block at line N it writes N.code and N.want in the current folder, and prints "N LANGUAGE [WHY IT IS SKIPPED]".

function save(suffix, content) {
    printf "%s", content >(start suffix)
    close(start suffix)
}

# What comments say is printed.
function claims(code,    lines, count, i, said) {
    count = split(code, lines, "\n")
    for (i = 1; i <= count; i++)
        if (sub(/^.*(#|!|\/\*) prints /, "", lines[i])) {
            sub(/\*\/ *$/, "", lines[i])
            said = said lines[i] "\n"
        }
    return said
}

function as_program(code) {
    if (language == "c" && code !~ /main\(/ && code ~ /\n[a-z0-9_ ]+ combine\(/)
        language = "operator"
    else if (language == "c" && code !~ /main\(/)
        return "#include <assert.h>\n#include <scand.h>\n#include <stdio.h>\n#include <stdlib.h>\n" \
            "scand_error err;\nint main(void)\n{\n{" code "}\nfputs(err.message, stderr);\n}\n"
    else if (language == "fortran" && code !~ /\nprogram /)
        return "use, intrinsic :: iso_c_binding\nuse, intrinsic :: iso_fortran_env\nuse scand\nimplicit none" code "end\n"
    return code
}

function finish(    code, want) {
    if (language == "" && commands before != "")
        language = "session"
    code = "\n" before (language == "session" ? commands : shown) after
    want = (language == "session" ? replies : "") claims(code)
    # Commands may change the machine, so they run only if the page asks for that.
    if (language ~ /^(sh|session)$/ && want why == "" && !is_marked)
        language = "unmarked"
    save(".want", want)
    save(".code", as_program(code))
    print start, (language == "" ? "unnamed" : language), why
    start = is_marked = before = after = why = shown = commands = replies = ""
}

start && /^ *```$/ { finish(); next }

start {
    line = substr($0, indent)
    shown = shown line "\n"
    if (line ~ /^\$ / || (commands ~ /[\\|]\n$/ && sub(/^> /, "", line) + 1))
        commands = commands (line ~ /^\$ / ? substr(line, 3) : line) "\n"
    else
        replies = replies line "\n"
    next
}

/^ *```/ {
    start = FNR
    indent = index($0, "`")
    language = substr($0, indent + 3)
    sub(/^console$/, "", language)
    next
}

/^ *<!-- (test|skip: .)/ {
    is_hidden = !sub(/ *-->$/, "")
    is_after = 0
    is_marked = 1
    if (sub(/^ *<!-- skip: /, ""))
        why = $0
    next
}

is_hidden && /^ *-->$/ { is_hidden = 0; next }
is_hidden && /^ *\.\.\.$/ { is_after = 1; next }
is_hidden && is_after { after = after $0 "\n"; next }
is_hidden { before = before $0 "\n"; next }

NF && is_marked { print FNR, "stray-comment"; is_marked = before = after = why = "" }

END {
    if (start || is_hidden)
        print FNR, "unclosed"
}
