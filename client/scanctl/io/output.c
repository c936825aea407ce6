/* The temporary file has no name (O_TMPFILE) until it is complete, so even SIGKILL leaves nothing behind.
 * Where the file system cannot do that, as on NFS, it has a hidden name from the start. */
#include "client/scanctl/io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/scanctl/binary/npy.h"
#include "client/scanctl/support/fatal.h"
#include "client/scanctl/support/progress.h"
#include "client/scanctl/text/cell_texts.h"
#include "client/scanctl/text/rewrite.h"
#include "client/scanctl/text/text.h"
#include "common/error.h"
#include "common/util.h"

/* A smaller file gains nothing from fallocate, and would lose the flush that ext4 gives it on a rename. */
enum { LEAST_RESERVED = 8 * MIB };

/* ---- Names. Unless they take `err`, these functions return -1 and set errno. ---- */

/* Resolves `name` relative to the folder that holds `path`. `out` may be `path`. */
static int beside(const char *path, const char *name, char out[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    size_t kept = slash && *name != '/' ? (size_t)(slash + 1 - path) : 0;
    if (kept + strlen(name) >= PATH_MAX)
        return errno = ENAMETOOLONG, -1;
    memmove(out, path, kept);
    memcpy(out + kept, name, strlen(name) + 1);
    return 0;
}

/* The descriptor that the path stands for, or -1. Opening it anew would lose its position. */
static int descriptor_named(const char *path)
{
    char digits[10], rest;
    if (sscanf(path, "/dev/fd/%9[0-9]%c", digits, &rest) == 1 ||
        sscanf(path, "/proc/self/fd/%9[0-9]%c", digits, &rest) == 1)
        return (int)strtol(digits, NULL, 10);
    return strcmp(path, "-") == 0 ? STDOUT_FILENO : -1;
}

/* Unlike realpath, this follows a link to a file that does not exist yet. */
static int follow_links(const char *path, char out[PATH_MAX])
{
    if (beside("", path, out) < 0)
        return -1;
    for (int links = 0; links < 40; links++) {
        char link[PATH_MAX] = "";
        if (descriptor_named(out) >= 0 || readlink(out, link, sizeof link - 1) < 0)
            return 0;
        if (beside(out, link, out) < 0)
            return -1;
    }
    return errno = ELOOP, -1;
}

/* ---- Temporary files ---- */

static struct output *volatile named_temps;

static void remove_temps(void)
{
    for (const struct output *output = named_temps; output; output = output->next_named)
        unlink(output->temp);
}

static int name_temp(struct output *output)
{
    before_fatal_signal(CLEANUP_TEMP_FILES, remove_temps);
    char name[64];
    snprintf(name, sizeof name, ".scanctl-%d-%" PRIx64, getpid(), now_ns());
    if (beside(output->target, name, output->temp) < 0)
        return -1;
    output->next_named = named_temps;
    named_temps = output;
    return 0;
}

static void forget_temp(struct output *output)
{
    struct output *volatile *link = &named_temps;
    while (*link != output)
        link = &(*link)->next_named;
    *link = output->next_named;
    *output->temp = 0;
}

/* `old` describes the file that the temporary file will replace, or is NULL. */
static int open_temp(struct output *output, char *path, const struct stat *old)
{
    char here[PATH_MAX], folder[PATH_MAX + 1];
    if (beside(path, ".", here) < 0 || !realpath(here, folder) || (old && access(path, W_OK) < 0))
        return -1;
    memcpy(strchr(folder, 0), "/", sizeof "/");
    if (beside(folder, basename(path), output->target) < 0)
        return -1;

    mode_t mode = old ? 0600 : 0666;
    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (fd < 0 && name_temp(output) == 0)
        fd = open(output->temp, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    if (fd >= 0 && old) {
        /* Keeps the owner and group if we may. A different group does not get the old group's rights. */
        bool same_group =
            fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, (uid_t)-1, old->st_gid) == 0;
        fchmod(fd, old->st_mode & (same_group ? 0777 : 0707));
    }
    return fd;
}

static int link_temp(struct output *output)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", fileno(output->file));
    return name_temp(output) < 0 ? -1 : linkat(AT_FDCWD, self, AT_FDCWD, output->temp, AT_SYMLINK_FOLLOW);
}

/* ---- Outputs ---- */

static int open_descriptor(struct output *output, const char *path)
{
    char resolved[PATH_MAX];
    struct stat old;
    if (follow_links(path, resolved) < 0)
        return -1;
    if (descriptor_named(resolved) >= 0)
        return fcntl(descriptor_named(resolved), F_DUPFD_CLOEXEC, 0);
    if (stat(path, &old) < 0)
        return errno == ENOENT ? open_temp(output, resolved, NULL) : -1;
    return S_ISREG(old.st_mode) ? open_temp(output, resolved, &old)
                                : open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
}

int output_failed(scand_error *err)
{
    return fail(err, SCAND_ERR_SYSTEM, "cannot write: %m");
}

static int check_element(enum file_format format, const struct element *element, scand_error *err)
{
    if (format == FORMAT_NPY && !dtype_can_describe(element))
        return fail(err, SCAND_ERR_INVALID,
                    ".npy has no %s; write a .bin file, or in a scan or a reduce give --out-type f32",
                    scand_type_name(element->type));
    if (format != FORMAT_TEXT)
        return 0;
    if (!element->field_count || element->field_count > ELEMENT_MAX_SIZE)
        return fail(err, SCAND_ERR_INVALID,
                    "text takes records of 1 to %d fields, and these have %u; write a .npy file with -o",
                    ELEMENT_MAX_SIZE, element->field_count);
    for (const struct element_field *field = element->fields; field < element->fields + element->field_count;
         field++)
        if (!field->type)
            return fail(err, SCAND_ERR_INVALID,
                        "the field '%s' is not a number that can be printed; write a .npy file with -o",
                        field->path);
    return 0;
}

int output_open(struct output *output, const char *path, enum file_format format,
                const struct element *element, scand_error *err)
{
    *output = (struct output){.name = strcmp(path, "-") == 0 ? "standard output" : path,
                              .format = format_chosen(format, path)};
    if (check_element(output->format, element, err) < 0)
        return SCAND_ERR_INVALID;
    int fd = open_descriptor(output, path);
    if (fd >= 0 && (output->file = fdopen(fd, "w")))
        return output->format != FORMAT_TEXT && isatty(fd)
                   ? fail(err, SCAND_ERR_INVALID,
                          "it is a terminal, which takes only text; name a file with -o")
                   : 0;
    if (fd >= 0 && errno == EINVAL) /* fdopen's error for a descriptor that is not open for writing */
        errno = EBADF;
    int status = output_failed(err);
    if (fd >= 0)
        close(fd);
    return status;
}

bool output_stat(const struct output *output, struct stat *file)
{
    return (*output->target ? stat(output->target, file) : fstat(fileno(output->file), file)) == 0;
}

bool output_is_file(const struct output *output, const char *path)
{
    struct stat ours, theirs;
    return path && (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &theirs) : stat(path, &theirs)) == 0 &&
           output_stat(output, &ours) && is_same_file(&ours, &theirs);
}

bool output_can_seek(const struct output *output)
{
    int fd = fileno(output->file);
    return lseek(fd, 0, SEEK_CUR) >= 0 && !(fcntl(fd, F_GETFL) & O_APPEND);
}

int output_reserve(struct output *output, uint64_t size, scand_error *err)
{
    if (!*output->target || size < LEAST_RESERVED || fallocate(fileno(output->file), 0, 0, (off_t)size) == 0)
        return 0;
    return errno == ENOSPC || errno == EDQUOT || errno == EFBIG ? output_failed(err) : 0;
}

bool output_begin(struct output *output, const struct layout *layout)
{
    if (isatty(fileno(output->file)))
        progress_stop();
    return output->format != FORMAT_NPY || npy_write_header(output->file, layout);
}

bool output_put(struct output *output, const struct ndarray *array, const struct ndarray *keys,
                uint64_t first, uint64_t count)
{
    if (output->format == FORMAT_TEXT)
        return text_write(output->file, array, keys, first, count);
    size_t size = count * array->layout.element->size;
    return size == 0 || fwrite(array->data, 1, size, output->file) == size;
}

int output_write(struct output *output, const struct ndarray *array, const struct ndarray *keys,
                 scand_error *err)
{
    output->formulas = cell_texts_count_formulas(array);
    bool is_written = output_begin(output, &array->layout) &&
                      output_put(output, array, keys, 0, layout_count(&array->layout));
    return is_written && fflush(output->file) == 0 ? 0 : output_failed(err);
}

int output_write_table(struct output *output, const struct table *table, const struct ndarray *array,
                       scand_error *err)
{
    bool is_written =
        output_begin(output, &array->layout) && rewrite_table(output->file, table, array, &output->formulas);
    return is_written && fflush(output->file) == 0 ? 0 : output_failed(err);
}

int output_commit(struct output *output, scand_error *err)
{
    if (*output->target && output->needs_fsync && fsync(fileno(output->file)) < 0)
        return output_failed(err);
    if (*output->target && !*output->temp && link_temp(output) < 0)
        return output_failed(err);
    /* Closed first, since that is when a network file system reports a full disk. */
    int closed = fclose(output->file);
    output->file = NULL;
    if (closed != 0 || (*output->temp && rename(output->temp, output->target) < 0))
        return output_failed(err);
    if (*output->temp)
        forget_temp(output);
    return 0;
}

void output_close(struct output *output)
{
    if (output->file)
        fclose(output->file);
    output->file = NULL;
    if (*output->temp) {
        unlink(output->temp);
        forget_temp(output);
    }
}
