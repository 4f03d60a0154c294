/* ---- The orthonormal DFT of GT_FFT_SIZE real samples ----
 *
 * `real` and `imag` have GT_HALF + 1 bins. Both directions overwrite `samples` and `work`, which have
 * GT_FFT_SIZE floats each.
 */

#define GT_HALF (GT_FFT_SIZE / 2)

#ifdef GT_RFFT

static inline void gt_forward_dft(float *samples, float *work, float *real, float *imag)
{
    GT_RFFT(samples, work, 0);
    for (int k = 0; k < GT_HALF; k++) {
        real[k] = work[2 * k] * GT_FFT_SCALE;
        imag[k] = work[2 * k + 1] * GT_FFT_SCALE;
    }
    real[GT_HALF] = imag[0];
    imag[0] = imag[GT_HALF] = 0.0f;
}

static inline void gt_inverse_dft(float *samples, float *work, const float *real, const float *imag)
{
    for (int k = 0; k < GT_HALF; k++) {
        work[2 * k] = real[k] * (1.0f / GT_FFT_SCALE);
        work[2 * k + 1] = imag[k] * (1.0f / GT_FFT_SCALE);
    }
    work[1] = real[GT_HALF] * (1.0f / GT_FFT_SCALE);
    GT_RFFT(work, samples, 1);
}

#else

typedef struct { float re, im; } gt_complex;

GT_SPECIALISED gt_complex gt_complex_of(float re, float im) { gt_complex z; z.re = re; z.im = im; return z; }

GT_SPECIALISED gt_complex gt_plus(gt_complex a, gt_complex b)
{
    return gt_complex_of(a.re + b.re, a.im + b.im);
}

GT_SPECIALISED gt_complex gt_minus(gt_complex a, gt_complex b)
{
    return gt_complex_of(a.re - b.re, a.im - b.im);
}

GT_SPECIALISED gt_complex gt_scaled(gt_complex a, float b) { return gt_complex_of(a.re * b, a.im * b); }

/* Two outputs that mirror each other: even - i odd, and even + i odd. */
GT_SPECIALISED void gt_mirror(gt_complex even, gt_complex odd, gt_complex *low, gt_complex *high)
{
    *low = gt_complex_of(even.re + odd.im, even.im - odd.re);
    *high = gt_complex_of(even.re - odd.im, even.im + odd.re);
}

/* The DFT of 2, 3, 4 or 5 points, in place. */
GT_SPECIALISED void gt_butterfly(gt_complex *z, int radix)
{
    const gt_complex first = z[0], sum = gt_plus(z[1], z[radix - 1]), gap = gt_minus(z[1], z[radix - 1]);
    if (radix == 2) {
        z[0] = gt_plus(first, z[1]);
        z[1] = gt_minus(first, z[1]);
    } else if (radix == 3) {
        z[0] = gt_plus(first, sum);
        gt_mirror(gt_minus(first, gt_scaled(sum, 0.5f)), gt_scaled(gap, 0.8660254f), z + 1, z + 2);
    } else if (radix == 4) {
        const gt_complex evens = gt_plus(first, z[2]);
        gt_mirror(gt_minus(first, z[2]), gap, z + 1, z + 3);
        z[0] = gt_plus(evens, sum);
        z[2] = gt_minus(evens, sum);
    } else {
        const float cos72 = 0.309017f, sin72 = 0.95105652f, cos144 = -0.809017f, sin144 = 0.58778525f;
        const gt_complex inner_sum = gt_plus(z[2], z[3]), inner_gap = gt_minus(z[2], z[3]);
        z[0] = gt_plus(first, gt_plus(sum, inner_sum));
        gt_mirror(gt_plus(first, gt_plus(gt_scaled(sum, cos72), gt_scaled(inner_sum, cos144))),
                  gt_plus(gt_scaled(gap, sin72), gt_scaled(inner_gap, sin144)), z + 1, z + 4);
        gt_mirror(gt_plus(first, gt_plus(gt_scaled(sum, cos144), gt_scaled(inner_sum, cos72))),
                  gt_minus(gt_scaled(gap, sin144), gt_scaled(inner_gap, sin72)), z + 2, z + 3);
    }
}

/* A pass of Stockham's FFT over GT_HALF real parts and then as many imaginary parts. `stride` is the
 * product of the earlier radices. Each output but the first has a row of cosines and one of sines. */
GT_SPECIALISED void gt_fft_pass(
    const float *GT_RESTRICT in, float *GT_RESTRICT out, int radix, int stride, const float *twiddles)
{
    const int groups = GT_HALF / (radix * stride);
    for (int group = 0; group < groups; group++) {
        for (int i = 0; i < stride; i++) {
            gt_complex z[5];
            GT_UNROLLED for (int j = 0; j < radix; j++) {
                const int at = i + stride * (group + groups * j);
                z[j] = gt_complex_of(in[at], in[GT_HALF + at]);
            }
            gt_butterfly(z, radix);
            GT_UNROLLED for (int j = 0; j < radix; j++) {
                const int at = i + stride * (radix * group + j);
                if (j > 0 && groups > 1) {
                    const float c = twiddles[(2 * j - 2) * groups + group];
                    const float s = twiddles[(2 * j - 1) * groups + group];
                    z[j] = gt_complex_of(z[j].re * c + z[j].im * s, z[j].im * c - z[j].re * s);
                }
                out[at] = z[j].re;
                out[GT_HALF + at] = z[j].im;
            }
        }
    }
}

#include "generated/fft_passes.h"

/* Bins k and GT_HALF - k of a real signal's DFT, from the same two of the complex FFT whose real parts are
 * the even samples and whose imaginary parts are the odd ones. A `sign` of -1 gives the reverse. */
GT_SPECIALISED void gt_untangle(
    const float *GT_RESTRICT re, const float *GT_RESTRICT im, float *GT_RESTRICT real,
    float *GT_RESTRICT imag, float sign, float scale)
{
    for (int k = 1; k < (GT_HALF + 1) / 2; k++) {
        const float c = sign * gt_fft_cos[k], s = gt_fft_sin[k];
        const float even_re = re[k] + re[GT_HALF - k], even_im = im[k] - im[GT_HALF - k];
        const float odd_re = re[k] - re[GT_HALF - k], odd_im = im[k] + im[GT_HALF - k];
        const float turned_re = c * odd_im - s * odd_re, turned_im = c * odd_re + s * odd_im;
        real[k] = (even_re + turned_re) * scale;
        imag[k] = (even_im - turned_im) * scale;
        real[GT_HALF - k] = (even_re - turned_re) * scale;
        imag[GT_HALF - k] = (even_im + turned_im) * -scale;
    }
    if (GT_HALF % 2 == 0) {
        real[GT_HALF / 2] = re[GT_HALF / 2] * (2.0f * scale);
        imag[GT_HALF / 2] = im[GT_HALF / 2] * (-2.0f * scale);
    }
}

static inline void gt_forward_dft(
    float *GT_RESTRICT samples, float *GT_RESTRICT work, float *real, float *imag)
{
    const float *const re = GT_FFT_PASSES % 2 ? samples : work, *const im = re + GT_HALF;
    for (int n = 0; n < GT_HALF; n++) {
        work[n] = samples[2 * n];
        work[GT_HALF + n] = samples[2 * n + 1];
    }
    gt_complex_fft(work, samples);
    gt_untangle(re, im, real, imag, 1.0f, 0.5f * GT_FFT_SCALE);
    real[0] = (re[0] + im[0]) * GT_FFT_SCALE;
    real[GT_HALF] = (re[0] - im[0]) * GT_FFT_SCALE;
    imag[0] = imag[GT_HALF] = 0.0f;
}

/* With real and imaginary parts exchanged before and after it, the forward FFT is the inverse. */
static inline void gt_inverse_dft(
    float *GT_RESTRICT samples, float *GT_RESTRICT work, const float *real, const float *imag)
{
    float *const im = GT_FFT_PASSES % 2 ? samples : work, *const re = im + GT_HALF;
    gt_untangle(real, imag, re, im, -1.0f, GT_FFT_SCALE);
    re[0] = (real[0] + real[GT_HALF]) * GT_FFT_SCALE;
    im[0] = (real[0] - real[GT_HALF]) * GT_FFT_SCALE;
    gt_complex_fft(im, GT_FFT_PASSES % 2 ? work : samples);
    for (int n = 0; n < GT_HALF; n++) {
        samples[2 * n] = work[GT_HALF + n];
        samples[2 * n + 1] = work[n];
    }
}

#endif
