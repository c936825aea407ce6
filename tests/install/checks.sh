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

# use_in PREFIX LIBDIR [mpi], with the settings that docs/install.md gives for a prefix of your own.
use_in() {
    PATH=$1/bin:$PATH PKG_CONFIG_PATH=$2/pkgconfig LD_LIBRARY_PATH=$2 CMAKE_PREFIX_PATH=$1:$2/cmake \
        "$here/use" "$1" "${3-}"
}
