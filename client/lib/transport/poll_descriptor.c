#include "client/lib/transport/poll_descriptor.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "scand.h"

static int watch(int epoll, int operation, int fd, uint32_t events)
{
    return epoll_ctl(epoll, operation, fd, &(struct epoll_event){.events = events});
}

int poll_descriptor_open(struct poll_descriptor *descriptor, int socket)
{
    if (descriptor->is_open)
        return descriptor->epoll;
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
    *descriptor = (struct poll_descriptor){.epoll = epoll, .event = event};
    __atomic_store_n(&descriptor->is_open, true,
                     __ATOMIC_RELEASE); /* last: another thread may fork at any time */
    return epoll;
}

void poll_descriptor_update(struct poll_descriptor *descriptor, int socket, bool has_results, bool wants_room)
{
    if (has_results && !descriptor->has_results)
        eventfd_write(descriptor->event, 1);
    if (!has_results && descriptor->has_results)
        eventfd_read(descriptor->event, &(eventfd_t){0});
    if (wants_room != descriptor->wants_room)
        watch(descriptor->epoll, EPOLL_CTL_MOD, socket, wants_room ? EPOLLIN | EPOLLOUT : EPOLLIN);
    descriptor->has_results = has_results;
    descriptor->wants_room = wants_room;
}

void poll_descriptor_unwatch(struct poll_descriptor *descriptor, int socket)
{
    if (descriptor->is_open)
        watch(descriptor->epoll, EPOLL_CTL_DEL, socket, 0);
    descriptor->wants_room = false;
}

int poll_descriptor_watch(struct poll_descriptor *descriptor, int socket)
{
    return descriptor->is_open ? watch(descriptor->epoll, EPOLL_CTL_ADD, socket, EPOLLIN) : 0;
}

void poll_descriptor_close(struct poll_descriptor *descriptor)
{
    if (descriptor->is_open) {
        close(descriptor->epoll);
        close(descriptor->event);
    }
    descriptor->is_open = false;
}
