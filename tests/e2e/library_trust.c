/* Whose daemon the library will talk to. A child makes the test's folder its root, so that it decides every
 * step of the path, and listens there as another user. */
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "tests/e2e/library.h"

enum { ROOT = 0, CLIENT = 1001, SERVICE = 1002, STRANGER = 1003 };

struct scene {
    uid_t listener, socket_owner, folder_owner; /* the socket is /run/scand/socket */
    mode_t folder_mode, run_mode;
    const char *path;
    const char *refusal; /* NULL if the daemon is trusted */
};

static const struct scene scenes[] = {
    {CLIENT, CLIENT, STRANGER, 0777, 0777, "/link/socket", NULL},
    {ROOT, SERVICE, SERVICE, 0777, 0777, "/link/socket", NULL}, /* as with socket activation */
    {SERVICE, SERVICE, SERVICE, 0755, 0755, "/run/scand/socket", NULL},
    {SERVICE, SERVICE, ROOT, 0755, 0755, "run/scand/socket", NULL},
    {SERVICE, SERVICE, SERVICE, 0775, 0755, "/run/scand/socket", ": /run/scand can be written to by others"},
    {SERVICE, SERVICE, ROOT, 01777, 0755, "/run/scand/socket", ": /run/scand can be written to by others"},
    {SERVICE, SERVICE, SERVICE, 0755, 01777, "/run/scand/socket", ": /run can be written to by others"},
    {SERVICE, SERVICE, STRANGER, 0755, 0755, "/run/scand/socket", "is neither that user's nor root's"},
    {STRANGER, SERVICE, ROOT, 0755, 0755, "/run/scand/socket", "the socket is not that user's"},
    {SERVICE, SERVICE, SERVICE, 0755, 0755, "/link/socket", "user 1002's daemon at /link/socket: /link is a"},
};

static int listen_in(const struct scene *scene)
{
    static const struct sockaddr_un address = {AF_UNIX, "/run/scand/socket"};
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    unlink(address.sun_path);
    CHECK(bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
              chmod(address.sun_path, 0777) == 0 && chown(address.sun_path, scene->socket_owner, 0) == 0 &&
              chown("/run/scand", scene->folder_owner, 0) == 0 &&
              chmod("/run/scand", scene->folder_mode) == 0 && chmod("/run", scene->run_mode) == 0 &&
              seteuid(scene->listener) == 0 && listen(fd, 1) == 0 && seteuid(ROOT) == 0,
          "cannot set the scene: %m");
    return fd;
}

/* Returns whether the client said anything. */
static void *hear_and_hang_up(void *listener)
{
    int peer = accept(*(int *)listener, NULL, NULL);
    bool has_spoken = recv(peer, &(char){0}, 1, 0) > 0;
    close(peer);
    return has_spoken ? listener : NULL;
}

static void play(const struct scene *scene)
{
    int listener = listen_in(scene);
    pthread_t daemon;
    scand_error err = {0};
    void *has_spoken;
    CHECK(seteuid(CLIENT) == 0, "seteuid: %m");
    pthread_create(&daemon, NULL, hear_and_hang_up, &listener);
    scand_connect(scene->path, &(scand_client *){NULL}, &err);
    pthread_join(daemon, &has_spoken);
    CHECK(seteuid(ROOT) == 0, "seteuid: %m");
    close(listener);

    CHECK(!has_spoken == !!scene->refusal, "scene %td: %s", scene - scenes, err.message);
    if (scene->refusal)
        CHECK_ERROR(err, SCAND_ERR_UNTRUSTED, scene->refusal);
}

TEST(another_users_daemon_hears_nothing_unless_root_gave_it_its_place)
{
    enum { NOT_PERMITTED = 77 };
    const char *folder = test_folder();
    pid_t child = child_fork();
    if (child == 0) {
        if (chroot(folder) < 0 || chdir("/") < 0 || seteuid(STRANGER) < 0 || seteuid(ROOT) < 0)
            _exit(NOT_PERMITTED);
        CHECK(chmod("/", 0755) == 0 && mkdir("/run", 0755) == 0 && mkdir("/run/scand", 0755) == 0 &&
                  symlink("run/scand", "/link") == 0,
              "cannot make the folders: %m");
        for (size_t i = 0; i < COUNT_OF(scenes); i++)
            play(&scenes[i]);
        child_exit();
    }
    int status = -1;
    waitpid(child, &status, 0);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NOT_PERMITTED)
        test_skip("only root can play other users");
    CHECK(status == 0, "the child ended with status %#x", (unsigned)status);
}
