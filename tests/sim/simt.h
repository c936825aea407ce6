/* kernels/simt.h for the simulated GPU. That file says what each of these means. */
#ifndef SCAND_KERNELS_SIMT_H
#define SCAND_KERNELS_SIMT_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#include "machine.h"
#include "occupancy.h"

static const struct sim_machine *sim;

#define SIMT_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define UNROLL
#define UNROLL_BY(times)

#define SIMT_KERNEL(name, body, Job, Shared, threads, tile_items, state_cells)                        \
    _Static_assert(OCCUPANCY(threads, Shared) > 0, "the launch bounds, which must compile here too"); \
    static void name##_run(const void *job, void *shared)                                             \
    {                                                                                                 \
        body(job, shared);                                                                            \
    }                                                                                                 \
    const struct sim_kernel name = {name##_run, sizeof(Job), &sim};                                   \
    const struct kernel_shape name##_shape = {threads, sizeof(Shared), tile_items, state_cells};

static inline unsigned simt_thread(void)
{
    return sim->thread;
}

static inline unsigned simt_block(void)
{
    return sim->block;
}

static inline unsigned simt_block_count(void)
{
    return sim->block_count;
}

static inline void simt_sync_block(void)
{
    sim->sync_block(false);
}

static inline bool simt_sync_block_any(bool vote)
{
    return sim->sync_block(vote);
}

static inline void simt_sync_warp(unsigned lanes)
{
    sim->warp_collective(SIM_SYNC, lanes, 0, 0);
}

static inline void simt_keep_branch(void)
{
}

static inline void simt_keep_order(void)
{
    __asm__ volatile("" ::: "memory");
}

static inline unsigned simt_shuffle(unsigned lanes, unsigned word, unsigned lane)
{
    return sim->warp_collective(SIM_SHUFFLE, lanes, word, lane);
}

static inline unsigned simt_afresh(unsigned bits)
{
    return bits;
}

static inline unsigned simt_ballot(unsigned lanes, bool vote)
{
    return sim->warp_collective(SIM_BALLOT, lanes, vote, 0);
}

static inline unsigned simt_ballot_bits(unsigned bits, unsigned mask)
{
    return simt_ballot(0xffffffff, bits & mask);
}

static inline unsigned simt_match_bit(unsigned bits, unsigned mask)
{
    unsigned votes = simt_ballot_bits(bits, mask);
    return bits & mask ? votes : ~votes;
}

#define simt_count_lanes simt_count_bits

static inline unsigned simt_count_bits(unsigned long long bits)
{
    return (unsigned)__builtin_popcountll(bits);
}

static inline unsigned simt_highest_bit(unsigned long long bits)
{
    return 63 - (unsigned)__builtin_clzll(bits);
}

static inline unsigned simt_lowest_bit(unsigned bits)
{
    return (unsigned)__builtin_ctz(bits);
}

static inline unsigned simt_funnel(unsigned low, unsigned high, unsigned bits)
{
    return (unsigned)(((unsigned long long)high << 32 | low) >> bits % 32);
}

static inline double simt_rough_inverse(double x)
{
    return (1 + 0x1p-19) / x;
}

static inline unsigned simt_high_product(unsigned a, unsigned b)
{
    return (unsigned)((unsigned long long)a * b >> 32);
}

static inline int simt_extend(unsigned word, unsigned byte, unsigned size, bool is_signed)
{
    int top = 1 << (8 * size - 1), bits = (int)(word >> 8 * byte & (2U * top - 1));
    return is_signed ? (bits ^ top) - top : bits;
}

#define simt_swap_bytes __builtin_bswap32

static inline void simt_set_bits(unsigned *word, unsigned bits)
{
    *word |= bits;
}

static inline void simt_lower_shared(unsigned *word, unsigned to)
{
    *word = to < *word ? to : *word;
}

static inline unsigned simt_add(unsigned *word, unsigned term)
{
    return (*word += term) - term;
}

static inline unsigned simt_swap_if(unsigned *word, unsigned expected, unsigned to)
{
    return __sync_val_compare_and_swap(word, expected, to);
}

static inline unsigned long long simt_swap_wide_if(unsigned long long *word, unsigned long long expected,
                                                   unsigned long long to)
{
    return __sync_val_compare_and_swap(word, expected, to);
}

static inline unsigned long long simt_lower(unsigned long long *word, unsigned long long to)
{
    unsigned long long was = *word;
    *word = to < was ? to : was;
    return was;
}

static inline void *simt_global(unsigned long long address)
{
    return (void *)(uintptr_t)address;
}

static inline unsigned long long simt_read_once(const void *number, bool is_wide)
{
    return is_wide ? *(const volatile unsigned long long *)number : *(const volatile unsigned *)number;
}

static inline void simt_raise(void *number, bool is_wide, unsigned long long to)
{
    if (to > simt_read_once(number, is_wide))
        memcpy(number, &to, is_wide ? sizeof to : sizeof(unsigned));
}

static inline unsigned long long simt_try_lock(unsigned long long *lock, unsigned long long holder)
{
    unsigned long long was = *lock;
    if (was == 0) {
        *lock = holder;
        sim->publish();
    } else {
        sim->poll();
    }
    return was;
}

static inline void simt_unlock(unsigned long long *lock)
{
    *lock = 0;
    sim->publish();
}

static inline unsigned simt_take_ticket(unsigned *counter, unsigned last)
{
    unsigned ticket = *counter;
    *counter = ticket >= last ? 0 : ticket + 1;
    sim->publish();
    return ticket;
}

typedef struct SIMT_ALIGNED(16) {
    unsigned long long flag, word;
} simt_cell;

static inline void simt_cell_store(simt_cell *cell, simt_cell value)
{
    *cell = value;
    sim->publish();
}

static inline simt_cell simt_cell_load(const simt_cell *cell)
{
    sim->poll();
    return *cell;
}

static inline unsigned long long simt_load_from_host(const unsigned long long *word)
{
    sim->poll();
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static inline void simt_store_to_host(unsigned long long *word, unsigned long long value,
                                      bool follows_host_writes)
{
    (void)follows_host_writes;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    sim->publish();
}

/* It runs slow, as all else here does. */
static inline unsigned long long simt_clock_ns(void)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (now.tv_sec * 1000000000ULL + now.tv_nsec) / 8;
}

static inline void simt_copy_word(void *to, const void *from, unsigned bytes)
{
    if (((uintptr_t)to | (uintptr_t)from) % bytes)
        sim->require(false, "a word's copy is misaligned");
    memcpy(to, from, bytes);
}

static inline double simt_add_up(double a, double b)
{
    double sum = a + b, b_as_added = sum - a;
    return (a - (sum - b_as_added)) + (b - b_as_added) > 0 ? nextafter(sum, INFINITY) : sum;
}

static inline double simt_add_down(double a, double b)
{
    return -simt_add_up(-a, -b);
}

static inline double simt_divide_up(double a, double positive)
{
    double quotient = a / positive;
    return fma(quotient, positive, -a) < 0 ? nextafter(quotient, INFINITY) : quotient;
}

#define simt_copy_start simt_copy_word

__attribute__((no_sanitize_address, noinline, unused)) static void sim_copy_unchecked(void *to,
                                                                                      const void *from)
{
    for (int i = 0; i < 2; i++)
        ((volatile unsigned long long *)to)[i] = ((const volatile unsigned long long *)from)[i];
}

/* Allocations begin with a vector, so one that has any byte in bounds has its first. */
static inline void simt_copy_around(void *vector, unsigned long long address)
{
    SIMT_ALIGNED(16) unsigned long long words[2];
    const void *first = simt_global(address & ~15ULL);
    (void)*(const volatile char *)first;
    sim_copy_unchecked(words, first);
    simt_copy_word(vector, words, sizeof words);
}

static inline unsigned long long simt_load_around(unsigned long long address)
{
    SIMT_ALIGNED(16) unsigned long long words[2];
    simt_copy_around(words, address);
    return words[address / 8 % 2];
}

#define simt_store(address, from, bytes) simt_copy_word(simt_global(address), from, bytes)

static inline void simt_copies_wait(void)
{
}

#define SIMT_HAS_BULK_COPY 1
#define SIM_ARRIVAL_READY 0x600dULL

typedef unsigned long long simt_arrival;

static inline void sim_require_bulk(const void *shared, const void *global, unsigned bytes)
{
    sim->require(((uintptr_t)shared | (uintptr_t)global | bytes) % 16 == 0 && bytes > 0,
                 "a bulk copy is misaligned");
}

static inline void simt_arrival_init(simt_arrival *arrival)
{
    *arrival = SIM_ARRIVAL_READY;
}

static inline void simt_bulk_load(simt_arrival *arrival, void *shared, const void *global, unsigned bytes)
{
    sim->require(*arrival == SIM_ARRIVAL_READY, "a bulk load's arrival is not initialised");
    sim_require_bulk(shared, global, bytes);
    sim->bulk_load(arrival, shared, global, bytes);
}

static inline void simt_bulk_load_wait(simt_arrival *arrival, unsigned number)
{
    sim->require(*arrival == SIM_ARRIVAL_READY, "a bulk load's arrival is not initialised");
    sim->bulk_load_wait(arrival, number);
}

static inline void simt_bulk_prefetch(const void *global, unsigned bytes)
{
    sim_require_bulk(0, global, bytes);
    (void)((const volatile char *)global)[0], (void)((const volatile char *)global)[bytes - 1];
}

static inline void simt_bulk_fence(void)
{
}

#define simt_bulk_fence_global simt_bulk_fence

#endif
