# Reads scand.h, and writes header.c and header.f90. Each prints every constant, and the size and offset of every
# field, as its own compiler has them. So a name that the module lacks does not compile.

function both(label, in_c, in_fortran) {
    prints_c = prints_c "printf(\"%s %lld\\n\", \"" label "\", (long long)(" in_c "));\n"
    prints_fortran = prints_fortran "print '(a, 1x, i0)', '" label "', " in_fortran "\n"
}

function layout(struct,    i, member, start) {
    variables = variables "type(" struct "), target :: a_" struct "\n"
    both(struct, "sizeof(" struct ")", "c_sizeof(a_" struct ")")
    start = "transfer(c_loc(a_" struct "), 0_c_intptr_t)"
    for (i = 1; i <= field_count; i++) {
        member = "a_" struct "%" fields[i]
        both(member " at", "offsetof(" struct ", " fields[i] ")", "transfer(c_loc(" member "), 0_c_intptr_t) - " start)
        both(member " size", "sizeof((" struct " *)0)->" fields[i], "size(transfer(" member ", [0_c_int8_t]))")
    }
}

{ sub(/(\/|^ *)\*.*/, "") } # comments

/^typedef struct \{/ { in_struct = 1; field_count = 0; next }

in_struct && /^\}/ { in_struct = 0; sub(/;/, "", $2); layout($2) }

in_struct {
    gsub(/\[[^]]*\]/, "")
    for (; match($0, /[a-z_]+[,;]/); $0 = substr($0, RSTART + RLENGTH))
        fields[++field_count] = substr($0, RSTART, RLENGTH - 1)
}

!/^#/ {
    for (; match($0, /SCAND_[A-Z0-9_]+ =/); $0 = substr($0, RSTART + RLENGTH)) {
        name = renamed = substr($0, RSTART, RLENGTH - 2)
        if (name ~ /^SCAND_(SCAN|REDUCE|COPY|SELECT|REPEAT|GROUP)$/)
            sub(/_/, "_KIND_", renamed)
        both(name, name, renamed)
    }
}

END {
    printf "#include <scand.h>\n#include <stdio.h>\nint main(void)\n{\n%s}\n", prints_c >"header.c"
    printf "use iso_c_binding\nuse scand\nimplicit none\n%s%send\n", variables, prints_fortran >"header.f90"
}
