/* An exponential moving average, which is the linear recurrence h = a * h + b. Each sample is such a step,
 * and two steps in a row make another. */
#include <math.h>

static const double weight = 0.25; /* of the newest sample */

typedef struct {
    double a, b; /* the step across some samples */
    double h;    /* their own average, which starts at the first of them */
} stretch;

stretch load(double sample)
{
    return (stretch){1 - weight, weight * sample, sample};
}

stretch combine(stretch first, stretch then)
{
    if (first.a == 1) /* it has no samples */
        return then;
    return (stretch){then.a * first.a, then.a * first.b + then.b, then.a * first.h + then.b};
}

stretch identity(void)
{
    return (stretch){1, 0, NAN};
}

double store(stretch all)
{
    return all.h;
}
