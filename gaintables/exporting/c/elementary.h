/* ---- Elementary functions on lanes, so that libm is not needed ---- */

#define GT_ONE_IN_EXPONENT 0x800000

static inline float gt_min(float a, float b) { return a < b ? a : b; }
static inline float gt_max(float a, float b) { return a > b ? a : b; }

/* 2 to the power x, to 4e-6 relative, for x within 120 of zero. The polynomial is a Chebyshev fit. */
static inline gt_floats gt_exp2(gt_floats x)
{
    const gt_ints exponent = gt_truncate(x + 127.5f) - 127;
    const gt_floats f = x - gt_to_float(exponent);
    const gt_floats power =
        1.0f + f * (0.69312105f + f * (0.24022349f + f * (0.05592198f + f * 0.00966637f)));
    return gt_from_bits(gt_bits_of(power) + exponent * GT_ONE_IN_EXPONENT);
}

/* log2 of a positive number, to 3e-5. The polynomial is a Chebyshev fit from sqrt(1/2) to sqrt(2). */
static inline gt_floats gt_log2(gt_floats x)
{
    const gt_ints bits = gt_bits_of(gt_abs(x)), exponent = (bits - 0x3f3504f3) >> 23;
    const gt_floats f = gt_from_bits(bits - exponent * GT_ONE_IN_EXPONENT) - 1.0f;
    return gt_to_float(exponent)
        + f * (1.4425215f + f * (-0.7204006f + f * (0.4882277f + f * (-0.3924722f + f * 0.2423971f))));
}

/* A probability no smaller than 1e-12, so that products of them never become denormal. */
static inline gt_floats gt_logistic(gt_floats log2_odds)
{
    return 1.0f / (1.0f + gt_exp2(gt_at_least(gt_at_most(-log2_odds, 40.0f), -120.0f)));
}

/* 1/sqrt(x) to 2e-7 relative: Newton's method, from a guess that negates and halves the exponent. */
static inline gt_floats gt_inverse_sqrt(gt_floats x)
{
    const gt_floats positive = gt_at_least(x, 1e-36f);
    gt_floats y = gt_from_bits(0x5f376000 - (gt_bits_of(positive) >> 1));
    GT_UNROLLED for (int i = 0; i < 3; i++) y *= 1.5f - 0.5f * (positive * y) * y;
    return y;
}

static inline gt_floats gt_sqrt(gt_floats x) { return x * gt_inverse_sqrt(x); }
