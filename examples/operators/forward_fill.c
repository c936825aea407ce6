/* Replaces each NaN with the last number before it. */
#include <math.h>

double combine(double earlier, double later)
{
    return isnan(later) ? earlier : later;
}

double identity(void)
{
    return NAN;
}
