/* ---- Lanes: a SIMD vector where GCC or Clang has one, and otherwise one float ---- */

#ifndef GT_LANES
#if !(defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 9))
#define GT_LANES 1
#elif defined(__AVX512F__)
#define GT_LANES 16
#elif defined(__AVX2__)
#define GT_LANES 8
#elif defined(__SSE2__) || defined(__ARM_NEON)
#define GT_LANES 4
#else
#define GT_LANES 1
#endif
#endif

#define GT_BLOCK 16 /* rows of bins and bands are padded to a multiple of it */

/* GT_SPECIALISED marks a function whose loops have constant lengths at each call. */
#if defined(__GNUC__)
#define GT_SPECIALISED static inline __attribute__((always_inline))
#else
#define GT_SPECIALISED static inline
#endif

#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__) && defined(__OPTIMIZE__)
#define GT_UNROLLED _Pragma("GCC unroll 16")
#else
#define GT_UNROLLED
#endif

#if defined(__GNUC__) || defined(_MSC_VER)
#define GT_RESTRICT __restrict
#else
#define GT_RESTRICT
#endif

typedef union { float value; int32_t bits; } gt_word;

#if GT_LANES > 1

#define GT_ALIGNED __attribute__((aligned(4 * GT_LANES)))
typedef float gt_floats __attribute__((vector_size(4 * GT_LANES)));
typedef int32_t gt_ints __attribute__((vector_size(4 * GT_LANES)));

static inline gt_floats gt_load(const float *from) { gt_floats x; memcpy(&x, from, sizeof x); return x; }
static inline void gt_store(float *to, gt_floats x) { memcpy(to, &x, sizeof x); }
static inline gt_floats gt_repeat(float x) { const gt_floats zero = {0}; return x - zero; }
static inline gt_ints gt_bits_of(gt_floats x) { return (gt_ints)x; }
static inline gt_floats gt_from_bits(gt_ints x) { return (gt_floats)x; }
static inline gt_ints gt_truncate(gt_floats x) { return __builtin_convertvector(x, gt_ints); }
static inline gt_floats gt_to_float(gt_ints x) { return __builtin_convertvector(x, gt_floats); }
static inline float gt_lane(gt_floats x, int lane) { return x[lane]; }

static inline gt_floats gt_where(gt_ints is_true, gt_floats a, gt_floats b)
{
    return (gt_floats)((is_true & (gt_ints)a) | (~is_true & (gt_ints)b));
}

/* For each lane's `at`, the pair of values there and the pair `stride` later. */
GT_SPECIALISED void gt_load_corners(const float *values, gt_ints at, int32_t stride, gt_floats *corners)
{
    int32_t places[GT_LANES];
    float pairs[4 * GT_LANES], sorted[4 * GT_LANES];
    memcpy(places, &at, sizeof places);
    /* Unrolled, this moves single values between registers, which is slower than going through memory. */
    _Pragma("GCC unroll 1") for (int i = 0; i < GT_LANES; i++) {
        memcpy(pairs + 2 * i, values + places[i], 2 * sizeof(float));
        memcpy(pairs + 2 * (GT_LANES + i), values + stride + places[i], 2 * sizeof(float));
    }
    for (int i = 0; i < 2 * GT_LANES; i++) {
        sorted[i] = pairs[2 * i];
        sorted[2 * GT_LANES + i] = pairs[2 * i + 1];
    }
    corners[0] = gt_load(sorted);
    corners[2] = gt_load(sorted + GT_LANES);
    corners[1] = gt_load(sorted + 2 * GT_LANES);
    corners[3] = gt_load(sorted + 3 * GT_LANES);
}

#else

#define GT_ALIGNED
typedef float gt_floats;
typedef int32_t gt_ints;

static inline float gt_load(const float *from) { return *from; }
static inline void gt_store(float *to, float x) { *to = x; }
static inline float gt_repeat(float x) { return x; }
static inline int32_t gt_bits_of(float x) { gt_word word; word.value = x; return word.bits; }
static inline float gt_from_bits(int32_t x) { gt_word word; word.bits = x; return word.value; }
static inline int32_t gt_truncate(float x) { return (int32_t)x; }
static inline float gt_to_float(int32_t x) { return (float)x; }
static inline float gt_lane(float x, int lane) { (void)lane; return x; }
static inline float gt_where(int32_t is_true, float a, float b) { return is_true ? a : b; }

static inline void gt_load_corners(const float *values, int32_t at, int32_t stride, float *corners)
{
    const float *const low = values + at, *const high = low + stride;
    corners[0] = low[0];
    corners[1] = low[1];
    corners[2] = high[0];
    corners[3] = high[1];
}

#endif

/* Where x is NaN, these give the limit. */
static inline gt_floats gt_at_least(gt_floats x, float limit)
{
    return gt_where(x > limit, x, gt_repeat(limit));
}

static inline gt_floats gt_at_most(gt_floats x, float limit)
{
    return gt_where(x < limit, x, gt_repeat(limit));
}

static inline gt_floats gt_abs(gt_floats x) { return gt_from_bits(gt_bits_of(x) & 0x7fffffff); }

static inline float gt_total(gt_floats x)
{
    float total = 0.0f;
    for (int i = 0; i < GT_LANES; i++) total += gt_lane(x, i);
    return total;
}

static inline float gt_mean(const float *values, int count)
{
    const int whole = count - count % GT_LANES;
    gt_floats sums = gt_repeat(0.0f);
    float rest = 0.0f;
    for (int k = 0; k < whole; k += GT_LANES) sums += gt_load(values + k);
    for (int k = whole; k < count; k++) rest += values[k];
    return (gt_total(sums) + rest) / (float)count;
}

/* Counts here and in the steps of an estimator are multiples of GT_BLOCK. */
static inline void gt_fill(float *out, float value, int count)
{
    for (int k = 0; k < count; k += GT_LANES) gt_store(out + k, gt_repeat(value));
}

static inline void gt_copy(float *out, const float *x, int count)
{
    for (int k = 0; k < count; k += GT_LANES) gt_store(out + k, gt_load(x + k));
}
