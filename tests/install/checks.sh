# shellcheck shell=bash
# What the scripts of this folder share.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
version=$(sed -n 's/^#define SCAND_VERSION "\(.*\)"$/\1/p' "$here/../../include/scand.h")
export here version

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Shows what the command says only if it fails.
quietly() {
    local said
    said=$("$@" 2>&1) || fail "$*"$'\n'"$said"
}

# prints TEXT COMMAND...: line breaks count as spaces.
prints() {
    local said
    said=$("${@:2}" | paste -sd ' ') || fail "${*:2}"
    [[ $said == "$1" ]] || fail "${*:2} printed '$said', not '$1'"
}

# refuses WORDS COMMAND...
refuses() {
    local said
    ! said=$("${@:2}" 2>&1) || fail "${*:2} was not refused"
    [[ $said == *"$1"* ]] || fail "${*:2} did not say '$1': $said"
}

# has_notices PREFIX FILE: for each library that the programs have in them. One that they load comes with its own.
has_notices() {
    for library in uv protobuf-c utf8proc; do
        ldd "$1"/bin/scan{d,ctl} | grep "lib$library\.so" >/dev/null ||
            sed -n "/^==== lib$library ====/,/^==== lib/p" "$2" | grep -ci copyright >/dev/null ||
            fail "$2 lacks the notice of lib$library"
    done
}

# use_in PREFIX LIBDIR [mpi], with the settings that docs/install.md gives for a prefix of your own.
use_in() {
    PATH=$1/bin:$PATH PKG_CONFIG_PATH=$2/pkgconfig LD_LIBRARY_PATH=$2 CMAKE_PREFIX_PATH=$1:$2/cmake \
        "$here/use" "$1" "${3-}"
}
