/* The running mean and variance. It keeps squared distances from the mean, not a sum of squares, which
 * would lose the variance to rounding when the mean is large. */
#include <math.h>

typedef struct {
    double count, mean, squares;
} moments;

typedef struct {
    double mean, variance;
} summary;

moments load(double sample)
{
    return (moments){.count = 1, .mean = sample};
}

moments combine(moments a, moments b)
{
    if (a.count == 0)
        return b;
    if (b.count == 0)
        return a;
    double count = a.count + b.count, shift = b.mean - a.mean, share = b.count / count;
    return (moments){
        .count = count,
        .mean = a.mean + shift * share,
        .squares = a.squares + b.squares + shift * shift * a.count * share,
    };
}

moments identity(void)
{
    return (moments){0};
}

summary store(moments all)
{
    return (summary){all.count == 0 ? NAN : all.mean, all.squares / all.count};
}
