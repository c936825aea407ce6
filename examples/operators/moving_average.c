/* An exponential moving average, which is the linear recurrence h = a * h + b. Each sample is such a step,
 * and two steps in a row make another. */
#include <stdint.h>

static const double weight = 0.25; /* of the newest sample */

typedef struct {
    double a, b;
} step;

step load(double sample, int64_t index)
{
    if (index == 0) /* the average starts at the first sample */
        return (step){0, sample};
    return (step){1 - weight, weight * sample};
}

step combine(step first, step then)
{
    return (step){then.a * first.a, then.a * first.b + then.b};
}

step identity(void)
{
    return (step){1, 0};
}

double store(step all)
{
    return all.b; /* where the steps lead from h = 0 */
}
