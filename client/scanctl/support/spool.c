#include "client/scanctl/support/spool.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/error.h"
#include "common/util.h"

enum { MOST_IN_MEMORY = 16 * MIB };

static const char *folder(void)
{
    const char *named = getenv("TMPDIR");
    return named && *named ? named : "/tmp";
}

static int open_on_disk(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/scanctl-XXXXXX", folder());
    int fd = open(folder(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 && (fd = mkostemp(path, O_CLOEXEC)) >= 0)
        unlink(path);
    return fd;
}

int spool_open(uint64_t size, FILE **out, scand_error *err)
{
    int fd = size <= MOST_IN_MEMORY ? memfd_create("scanctl-spool", MFD_CLOEXEC) : open_on_disk();
    if (fd >= 0 && (*out = fdopen(fd, "w+")))
        return 0;
    int status = spool_failed(err);
    if (fd >= 0)
        close(fd);
    return status;
}

int spool_failed(scand_error *err)
{
    return fail(err, SCAND_ERR_SYSTEM,
                "cannot keep a temporary copy in %.120s: %m; set TMPDIR to another folder", folder());
}
