/* Every hardware intrinsic that the kernels use. All other device code is C11 as well as CUDA C, so a test
 * can replace this one file and run the kernels on a CPU. Tuned for sm_90; correct from sm_75 on. */
#ifndef SCAND_KERNELS_SIMT_H
#define SCAND_KERNELS_SIMT_H

#include "occupancy.h"

#define SIMT_DEVICE static __device__ __forceinline__
#define SIMT_ALIGNED(bytes) __align__(bytes)
#define SIMT_PRAGMA(words) _Pragma(#words)
#define UNROLL SIMT_PRAGMA(unroll)
#define UNROLL_BY(times) SIMT_PRAGMA(unroll(times))

/* Defines the kernel `name`, which calls body(const Job *, Shared *), and the kernel_shape that the host
 * reads to launch it. */
#define SIMT_KERNEL(name, body, Job, Shared, threads, tile_items, state_cells)                        \
    extern "C" __global__ void __launch_bounds__(threads, OCCUPANCY(threads, Shared))                 \
        name(const __grid_constant__ Job job)                                                         \
    {                                                                                                 \
        extern __shared__ __align__(128) unsigned char shared[];                                      \
        body(&job, (Shared *)shared);                                                                 \
    }                                                                                                 \
    extern "C" {                                                                                      \
    __device__ struct kernel_shape name##_shape = {threads, sizeof(Shared), tile_items, state_cells}; \
    }

/* ---- Threads. `lanes` is the mask of those in the warp that make the same call. ---- */

SIMT_DEVICE unsigned simt_thread(void)
{
    return threadIdx.x;
}

SIMT_DEVICE unsigned simt_block(void)
{
    return blockIdx.x;
}

SIMT_DEVICE unsigned simt_block_count(void)
{
    return gridDim.x;
}

SIMT_DEVICE void simt_sync_block(void)
{
    __syncthreads();
}

/* A block barrier that also tells whether any thread voted true. */
SIMT_DEVICE bool simt_sync_block_any(bool vote)
{
    return __syncthreads_or(vote);
}

SIMT_DEVICE void simt_sync_warp(unsigned lanes)
{
    __syncwarp(lanes);
}

/* The compiler moves no access to memory across it. */
SIMT_DEVICE void simt_keep_order(void)
{
    asm volatile("" ::: "memory");
}

/* The compiler keeps the branch that this is in, which for a short one means predicated instructions. */
SIMT_DEVICE void simt_keep_branch(void)
{
    asm volatile("");
}

/* The same bits, but the compiler forgets what it has worked out from them, and so keeps none of it. */
SIMT_DEVICE unsigned simt_afresh(unsigned bits)
{
    asm volatile("" : "+r"(bits));
    return bits;
}

/* The same number, but the compiler forgets that it is narrow. That of CUDA 13.0 would compute in 8 bits, and
 * can then compare them with whatever else is in their register. It costs no instruction. */
SIMT_DEVICE int simt_opaque(int number)
{
    asm("" : "+r"(number));
    return number;
}
#define OPAQUE simt_opaque

SIMT_DEVICE unsigned simt_shuffle(unsigned lanes, unsigned word, unsigned lane)
{
    return __shfl_sync(lanes, word, lane);
}

SIMT_DEVICE unsigned simt_ballot(unsigned lanes, bool vote)
{
    return __ballot_sync(lanes, vote);
}

/* A ballot of the whole warp on whether `bits` has any of `mask`. The compiler would take three instructions
 * over the test. */
SIMT_DEVICE unsigned simt_ballot_bits(unsigned bits, unsigned mask)
{
    unsigned votes;
    asm volatile("{ .reg .pred has; .reg .b32 both; and.b32 both, %1, %2; setp.ne.u32 has, both, 0;"
                 "vote.sync.ballot.b32 %0, has, 0xffffffff; }"
                 : "=r"(votes)
                 : "r"(bits), "r"(mask));
    return votes;
}

/* The lanes of the whole warp whose `bits` agree with this one's in the one bit of `mask`. */
SIMT_DEVICE unsigned simt_match_bit(unsigned bits, unsigned mask)
{
    unsigned lanes;
    asm volatile("{ .reg .pred has; and.b32 %0, %1, %2; setp.ne.u32 has, %0, 0;"
                 "vote.sync.ballot.b32 %0, has, 0xffffffff; @!has not.b32 %0, %0; }"
                 : "=&r"(lanes)
                 : "r"(bits), "r"(mask));
    return lanes;
}

/* ---- Bits ---- */

SIMT_DEVICE unsigned simt_count_bits(unsigned long long bits)
{
    return __popcll(bits);
}

SIMT_DEVICE unsigned simt_count_lanes(unsigned lanes)
{
    return __popc(lanes);
}

/* For these two, `bits` must not be 0. */
SIMT_DEVICE unsigned simt_highest_bit(unsigned long long bits)
{
    return 63 - __clzll(bits);
}

SIMT_DEVICE unsigned simt_lowest_bit(unsigned bits)
{
    return __ffs(bits) - 1;
}

/* The word that begins so many bits, modulo 32, into `low`. */
SIMT_DEVICE unsigned simt_funnel(unsigned low, unsigned high, unsigned bits)
{
    return __funnelshift_r(low, high, bits);
}

SIMT_DEVICE unsigned simt_high_product(unsigned a, unsigned b)
{
    return __umulhi(a, b);
}

/* The integer of 1 or 2 bytes that begins at that byte of a word. */
SIMT_DEVICE int simt_extend(unsigned word, unsigned byte, unsigned size, bool is_signed)
{
    unsigned last = byte + size - 1, fill = is_signed ? last | 8 : 4;
    int extended;
    asm("prmt.b32 %0, %1, 0, %2;"
        : "=r"(extended)
        : "r"(word), "r"(byte | (size == 2 ? last : fill) << 4 | fill * 0x1100));
    return extended;
}

SIMT_DEVICE unsigned simt_swap_bytes(unsigned word)
{
    return __byte_perm(word, 0, 0x0123);
}

/* ---- Shared memory. Any threads may change a word at once. ---- */

SIMT_DEVICE void simt_set_bits(unsigned *word, unsigned bits)
{
    atomicOr(word, bits);
}

SIMT_DEVICE void simt_lower_shared(unsigned *word, unsigned to)
{
    atomicMin(word, to);
}

/* These three return what the word was. */
SIMT_DEVICE unsigned simt_add(unsigned *word, unsigned term)
{
    return atomicAdd(word, term);
}

SIMT_DEVICE unsigned simt_swap_if(unsigned *word, unsigned expected, unsigned to)
{
    return atomicCAS(word, expected, to);
}

SIMT_DEVICE unsigned long long simt_swap_wide_if(unsigned long long *word, unsigned long long expected,
                                                 unsigned long long to)
{
    return atomicCAS(word, expected, to);
}

SIMT_DEVICE unsigned simt_shared_address(const void *pointer)
{
    return (unsigned)__cvta_generic_to_shared(pointer);
}

/* ---- Global memory ---- */

/* Returns what the word was. */
SIMT_DEVICE unsigned long long simt_lower(unsigned long long *word, unsigned long long to)
{
    return atomicMin(word, to);
}

/* Of a u64 or a u32. */
SIMT_DEVICE void simt_raise(void *number, bool is_wide, unsigned long long to)
{
    if (is_wide)
        atomicMax((unsigned long long *)number, to);
    else
        atomicMax((unsigned *)number, (unsigned)to);
}

/* Not __cvta_global_to_generic: with it, the compiler of CUDA 13.0 never finishes the line kernel. */
SIMT_DEVICE void *simt_global(unsigned long long address)
{
    void *pointer = (void *)address;
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

/* A u64 or a u32 that a client may be rewriting. The compiler cannot read it again in place of keeping it. */
SIMT_DEVICE unsigned long long simt_read_once(const void *number, bool is_wide)
{
    unsigned long long value;
    if (is_wide)
        asm volatile("ld.global.u64 %0, [%1];" : "=l"(value) : "l"(number));
    else
        asm volatile("ld.global.u32 %0, [%1];" : "=l"(value) : "l"(number));
    return value;
}

/* Takes a lock that is 0 for `holder`, which is not. Returns what the lock was. */
SIMT_DEVICE unsigned long long simt_try_lock(unsigned long long *lock, unsigned long long holder)
{
    unsigned long long was;
    asm volatile("atom.acquire.gpu.global.cas.b64 %0, [%1], 0, %2;"
                 : "=l"(was)
                 : "l"(lock), "l"(holder)
                 : "memory");
    return was;
}

SIMT_DEVICE void simt_unlock(unsigned long long *lock)
{
    asm volatile("st.release.gpu.global.b64 [%0], %1;" : : "l"(lock), "l"(0ULL) : "memory");
}

/* Returns the counter and steps it, from `last` back to 0. */
SIMT_DEVICE unsigned simt_take_ticket(unsigned *counter, unsigned last)
{
    return atomicInc(counter, last);
}

/* Sixteen bytes that other blocks see whole or not at all. They order no other access. */
typedef struct SIMT_ALIGNED(16) {
    unsigned long long flag, word;
} simt_cell;

SIMT_DEVICE void simt_cell_store(simt_cell *cell, simt_cell value)
{
    asm volatile("{ .reg .b128 both; mov.b128 both, {%1, %2}; st.relaxed.gpu.global.b128 [%0], both; }"
                 :
                 : "l"(cell), "l"(value.flag), "l"(value.word)
                 : "memory");
}

SIMT_DEVICE simt_cell simt_cell_load(const simt_cell *cell)
{
    simt_cell value;
    asm volatile("{ .reg .b128 both; ld.relaxed.gpu.global.b128 both, [%2]; mov.b128 {%0, %1}, both; }"
                 : "=l"(value.flag), "=l"(value.word)
                 : "l"(cell)
                 : "memory");
    return value;
}

/* ---- The host, while a kernel runs ---- */

/* What the host wrote before this word is seen by later loads, of the whole block after a barrier. */
SIMT_DEVICE unsigned long long simt_load_from_host(const unsigned long long *word)
{
    unsigned long long value;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}

/* What the block wrote before its last barrier gets there first: to the GPU's memory, and if asked, which is
 * slower, to the host's. */
SIMT_DEVICE void simt_store_to_host(unsigned long long *word, unsigned long long value,
                                    bool follows_host_writes)
{
    if (follows_host_writes)
        asm volatile("fence.acq_rel.sys;" ::: "memory");
    else
        asm volatile("fence.acq_rel.gpu;" ::: "memory");
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" : : "l"(word), "l"(value) : "memory");
}

SIMT_DEVICE unsigned long long simt_clock_ns(void)
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* ---- Copies of one aligned word of 1 to 16 bytes ---- */

SIMT_DEVICE void simt_copy_word(void *to, const void *from, unsigned bytes)
{
    if (bytes == 16)
        *(uint4 *)to = *(const uint4 *)from;
    else if (bytes == 8)
        *(uint2 *)to = *(const uint2 *)from;
    else if (bytes == 4)
        *(unsigned *)to = *(const unsigned *)from;
    else if (bytes == 2)
        *(unsigned short *)to = *(const unsigned short *)from;
    else
        *(unsigned char *)to = *(const unsigned char *)from;
}

/* To global memory. The compiler knows that it changes no shared memory, and nothing that was read before. */
SIMT_DEVICE void simt_store(unsigned long long address, const void *from, unsigned bytes)
{
    uint4 word = {0};
    simt_copy_word(&word, from, bytes);
    if (bytes == 16)
        asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};"
                     :
                     : "l"(address), "r"(word.x), "r"(word.y), "r"(word.z), "r"(word.w));
    else if (bytes == 8)
        asm volatile("st.global.v2.u32 [%0], {%1, %2};" : : "l"(address), "r"(word.x), "r"(word.y));
    else if (bytes == 4)
        asm volatile("st.global.u32 [%0], %1;" : : "l"(address), "r"(word.x));
    else if (bytes == 2)
        asm volatile("st.global.u16 [%0], %1;" : : "l"(address), "r"(word.x));
    else
        asm volatile("st.global.u8 [%0], %1;" : : "l"(address), "r"(word.x));
}

/* The aligned word that holds that byte. The others need not be the array's: no fault divides a vector. */
SIMT_DEVICE unsigned long long simt_load_around(unsigned long long address)
{
    unsigned long long word;
    asm volatile("ld.global.u64 %0, [%1];" : "=l"(word) : "l"(address & ~7ULL));
    return word;
}

#define SIMT_COPY_ASYNC(how) \
    asm volatile("cp.async." how ";" : : "r"(simt_shared_address(shared)), "l"(global) : "memory")

/* Where the GPU allows, it holds no register while in flight. */
SIMT_DEVICE void simt_copy_start(void *shared, const void *global, unsigned bytes)
{
#if __CUDA_ARCH__ >= 800
    if (bytes == 16)
        SIMT_COPY_ASYNC("cg.shared.global [%0], [%1], 16");
    else if (bytes == 8)
        SIMT_COPY_ASYNC("ca.shared.global [%0], [%1], 8");
    else if (bytes == 4)
        SIMT_COPY_ASYNC("ca.shared.global [%0], [%1], 4");
    else
#endif
        simt_copy_word(shared, global, bytes);
}

/* The same for the aligned vector that holds that byte. */
SIMT_DEVICE void simt_copy_around(void *shared, unsigned long long address)
{
    simt_copy_start(shared, simt_global(address & ~15ULL), 16);
}

/* Waits for this thread's copies. */
SIMT_DEVICE void simt_copies_wait(void)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/* ---- Bulk copies from global to shared memory, which hold no registers while in flight. Addresses and
 * sizes are multiples of 16. ---- */

typedef unsigned long long simt_arrival; /* in shared memory; counts off the loads that have landed */

#if __CUDA_ARCH__ >= 900
#define SIMT_HAS_BULK_COPY 1

/* From sm_120 on, a copy to a cluster's memory is a call into the driver. The other form needs PTX 8.6. */
#if __CUDA_ARCH__ >= 1200
#define SIMT_BULK_TARGET "shared::cta"
#else
#define SIMT_BULK_TARGET "shared::cluster"
#endif

/* One thread calls it, once; a block barrier must come before another thread waits. */
SIMT_DEVICE void simt_arrival_init(simt_arrival *arrival)
{
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async.shared::cta;"
                 :
                 : "r"(simt_shared_address(arrival))
                 : "memory");
}

/* One thread calls it, and not again until all have waited for this load. */
SIMT_DEVICE void simt_bulk_load(simt_arrival *arrival, void *shared, const void *global, unsigned bytes)
{
    asm volatile(
        "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %3;"
        "cp.async.bulk." SIMT_BULK_TARGET ".global.mbarrier::complete_tx::bytes [%1], [%2], %3, [%0];"
        :
        : "r"(simt_shared_address(arrival)), "r"(simt_shared_address(shared)), "l"(global), "r"(bytes)
        : "memory");
}

/* Waits for the arrival's load of this number, counted from 0. */
SIMT_DEVICE void simt_bulk_load_wait(simt_arrival *arrival, unsigned number)
{
    asm volatile("{ .reg .pred landed; WAIT: mbarrier.try_wait.parity.shared.b64 landed, [%0], %1;"
                 "@!landed bra WAIT; }"
                 :
                 : "r"(simt_shared_address(arrival)), "r"(number & 1)
                 : "memory");
}

/* Asks the L2 cache to fetch these bytes. */
SIMT_DEVICE void simt_bulk_prefetch(const void *global, unsigned bytes)
{
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" : : "l"(global), "r"(bytes));
}

/* Orders this thread's use of shared memory before bulk copies that follow the next barrier. */
SIMT_DEVICE void simt_bulk_fence(void)
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* Lets them see what this thread has seen of global memory. */
SIMT_DEVICE void simt_bulk_fence_global(void)
{
    asm volatile("fence.proxy.async.global;" ::: "memory");
}
#else
#define SIMT_HAS_BULK_COPY 0
#define simt_arrival_init(...) ((void)0)
#define simt_bulk_load(...) __trap()
#define simt_bulk_load_wait(...) __trap()
#define simt_bulk_prefetch(...) __trap()
#define simt_bulk_fence() ((void)0)
#define simt_bulk_fence_global() ((void)0)
#endif

/* ---- Arithmetic ---- */

/* These three round towards an infinity. */
SIMT_DEVICE double simt_add_down(double a, double b)
{
    return __dadd_rd(a, b);
}

SIMT_DEVICE double simt_add_up(double a, double b)
{
    return __dadd_ru(a, b);
}

SIMT_DEVICE double simt_divide_up(double a, double positive)
{
    return __ddiv_ru(a, positive);
}

/* Of two numbers of three words. From C, the compiler would find each carry by a comparison. */
#define SIMT_ADD_WIDE(a, b)                                                   \
    asm("add.cc.u64 %0, %0, %3; addc.cc.u64 %1, %1, %4; addc.u64 %2, %2, %5;" \
        : "+&l"((a).low), "+&l"((a).middle), "+&l"((a).high)                  \
        : "l"((b).low), "l"((b).middle), "l"((b).high))

/* 1 / x for a normal x, to 19 bits. */
SIMT_DEVICE double simt_rough_inverse(double x)
{
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(x));
    return x;
}

/* ---- Conversions ---- */

#define SIMT_CONVERTS_F16

SIMT_DEVICE float simt_f16_to_f32(unsigned short bits)
{
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

SIMT_DEVICE unsigned short simt_f32_to_f16(float x)
{
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

#if __CUDA_ARCH__ >= 900
#define SIMT_ROUNDS_TO_HALVES

#define SIMT_ROUNDING(name, From, instruction, constraint)        \
    SIMT_DEVICE unsigned short name(From x)                       \
    {                                                             \
        unsigned short bits;                                      \
        asm(instruction " %0, %1;" : "=h"(bits) : constraint(x)); \
        return bits;                                              \
    }
SIMT_ROUNDING(simt_f32_to_bf16, float, "cvt.rn.bf16.f32", "f")
SIMT_ROUNDING(simt_f64_to_bf16, double, "cvt.rn.bf16.f64", "d")
SIMT_ROUNDING(simt_f64_to_f16, double, "cvt.rn.f16.f64", "d")
#endif

/* ---- Extremes in which a NaN wins, and -0 is less than +0 ---- */

#if __CUDA_ARCH__ >= 800
#define SIMT_HAS_EXTREMES

#define SIMT_EXTREME(which, type, T, constraint)                                                     \
    SIMT_DEVICE T simt_##which##_##type(T a, T b)                                                    \
    {                                                                                                \
        asm(#which ".NaN." #type " %0, %1, %2;" : "=" constraint(a) : constraint(a), constraint(b)); \
        return a;                                                                                    \
    }
SIMT_EXTREME(min, f16, unsigned short, "h")
SIMT_EXTREME(max, f16, unsigned short, "h")
SIMT_EXTREME(min, bf16, unsigned short, "h")
SIMT_EXTREME(max, bf16, unsigned short, "h")
SIMT_EXTREME(min, f32, float, "f")
SIMT_EXTREME(max, f32, float, "f")
#endif

#endif
