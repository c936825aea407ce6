#include "client/scanctl/support/fatal.h"

#include <signal.h>

#include "common/util.h"

static void (*volatile cleanups[CLEANUP_SLOTS])(void);

static void clean_up_and_die(int signal)
{
    for (enum cleanup_slot slot = 0; slot < CLEANUP_SLOTS; slot++)
        if (cleanups[slot])
            cleanups[slot]();
    raise(signal);
}

void before_fatal_signal(enum cleanup_slot slot, void (*cleanup)(void))
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
    struct sigaction old, action = {.sa_handler = clean_up_and_die, .sa_flags = (int)SA_RESETHAND};
    cleanups[slot] = cleanup;
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
}
