#include "client/scanctl/support/fatal.h"

#include <signal.h>

#include "common/util.h"

static void (*volatile tidiers[TIDYINGS])(void);

static void tidy_and_die(int signal)
{
    for (enum tidying tidying = 0; tidying < TIDYINGS; tidying++)
        if (tidiers[tidying])
            tidiers[tidying]();
    raise(signal);
}

void before_fatal_signal(enum tidying tidying, void (*tidy)(void))
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
    struct sigaction old, action = {.sa_handler = tidy_and_die, .sa_flags = (int)SA_RESETHAND};
    tidiers[tidying] = tidy;
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
}
