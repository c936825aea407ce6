#include "client/lib/transport/beacon.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "scand.h"

static int watch(int epoll, int operation, int fd, uint32_t events)
{
    return epoll_ctl(epoll, operation, fd, &(struct epoll_event){.events = events});
}

int beacon_open(struct beacon *beacon, int socket)
{
    if (beacon->is_open)
        return beacon->epoll;
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0)
        return SCAND_ERR_SYSTEM;
    int event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event < 0 || watch(epoll, EPOLL_CTL_ADD, event, EPOLLIN) < 0 ||
        watch(epoll, EPOLL_CTL_ADD, socket, EPOLLIN) < 0) {
        if (event >= 0)
            close(event);
        close(epoll);
        return SCAND_ERR_SYSTEM;
    }
    *beacon = (struct beacon){.epoll = epoll, .event = event};
    __atomic_store_n(&beacon->is_open, true,
                     __ATOMIC_RELEASE); /* last: another thread may fork at any time */
    return epoll;
}

void beacon_update(struct beacon *beacon, int socket, bool has_results, bool wants_room)
{
    if (!beacon->is_open)
        return;
    if (has_results && !beacon->has_results)
        eventfd_write(beacon->event, 1);
    if (!has_results && beacon->has_results)
        eventfd_read(beacon->event, &(eventfd_t){0});
    if (wants_room != beacon->wants_room)
        watch(beacon->epoll, EPOLL_CTL_MOD, socket, wants_room ? EPOLLIN | EPOLLOUT : EPOLLIN);
    beacon->has_results = has_results;
    beacon->wants_room = wants_room;
}

void beacon_unwatch(struct beacon *beacon, int socket)
{
    if (beacon->is_open)
        watch(beacon->epoll, EPOLL_CTL_DEL, socket, 0);
    beacon->wants_room = false;
}

int beacon_watch(struct beacon *beacon, int socket)
{
    return beacon->is_open ? watch(beacon->epoll, EPOLL_CTL_ADD, socket, EPOLLIN) : 0;
}

void beacon_close(struct beacon *beacon)
{
    if (beacon->is_open) {
        close(beacon->epoll);
        close(beacon->event);
    }
    beacon->is_open = false;
}
