/* Puts the page of faults.h between the daemon and the simulated driver. */
#ifndef SCAND_SIM_INTERCEPT_H
#define SCAND_SIM_INTERCEPT_H

/* What to hand out for the driver's function of that name: itself, unless a test has shared a page. */
void *intercept(const char *symbol, void *function);

/* Around a kernel that runs by itself. */
void intercept_kernel_start(void);
void intercept_kernel_end(void);

#endif
