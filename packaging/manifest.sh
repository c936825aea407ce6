# shellcheck shell=sh
# What install and uninstall share. The manifest lists each file that was installed, and with a final slash each
# folder that had to be made for one. Paths beneath PREFIX are relative to it, so the tree may be moved.

refuse() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 2
}

# These paths go into units, pkg-config's and CMake's files and compilers' flags, which no one quoting suits.
for name in $FOLDERS; do
    eval "folder=\$$name"
    # shellcheck disable=SC2154 # eval has set it
    case $folder in
    *[][:space:]\"\'\`\\\$\#%\&\|\;:,*?\(\)\<\>[]*)
        refuse "$name is '$folder', but may hold no space and none of \"'\`\\\$#%&|;:,*?()<>[]" ;;
    /*) eval "$name=\$(realpath -ms \"\$folder\")" ;;
    *) refuse "$name is '$folder', but must start with /" ;;
    esac
done

# shellcheck disable=SC2034
manifest=$DATADIR/scand/manifest

update_loader_cache() {
    if [ -z "$DESTDIR" ] && [ "$(id -u)" = 0 ]; then
        PATH=$PATH:/sbin $LDCONFIG || echo "${0##*/}: the loader's cache was not updated" >&2
    fi
}
