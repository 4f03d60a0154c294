/* ---- The orthonormal DCT (Makhoul 1980): a DFT of the even samples and the odd ones backwards ---- */

static inline void gt_dct2(const float *in, float *out, float *scratch)
{
    float *const folded = scratch, *const real = scratch + 2 * GT_FFT_SIZE, *const imag = real + GT_HALF + 1;
    for (int n = 0; n < GT_HALF; n++) {
        folded[n] = in[2 * n];
        folded[GT_FFT_SIZE - 1 - n] = in[2 * n + 1];
    }
    gt_forward_dft(folded, scratch + GT_FFT_SIZE, real, imag);
    out[0] = real[0];
    for (int k = 1; k <= GT_HALF; k++) out[k] = gt_dct_cos[k] * real[k] + gt_dct_sin[k] * imag[k];
    for (int k = 1; k < GT_HALF; k++)
        out[GT_FFT_SIZE - k] = gt_dct_sin[k] * real[k] - gt_dct_cos[k] * imag[k];
}

/* The inverse of type II. */
static inline void gt_dct3(const float *in, float *out, float *scratch)
{
    float *const folded = scratch, *const real = scratch + 2 * GT_FFT_SIZE, *const imag = real + GT_HALF + 1;
    for (int k = 1; k <= GT_HALF; k++) {
        real[k] = 0.5f * (gt_dct_cos[k] * in[k] + gt_dct_sin[k] * in[GT_FFT_SIZE - k]);
        imag[k] = 0.5f * (gt_dct_sin[k] * in[k] - gt_dct_cos[k] * in[GT_FFT_SIZE - k]);
    }
    real[0] = in[0];
    imag[0] = imag[GT_HALF] = 0.0f;
    gt_inverse_dft(folded, scratch + GT_FFT_SIZE, real, imag);
    for (int n = 0; n < GT_HALF; n++) {
        out[2 * n] = folded[n];
        out[2 * n + 1] = folded[GT_FFT_SIZE - 1 - n];
    }
}

/* The frame is at the start of `scratch`. A spectrum is one row. */
static inline void gt_forward(float *scratch, float *spectrum)
{
    (GT_DCT_TYPE == 2 ? gt_dct2 : gt_dct3)(scratch, spectrum, scratch + GT_FFT_SIZE);
}

static inline void gt_inverse(const float *spectrum, float *scratch)
{
    (GT_DCT_TYPE == 2 ? gt_dct3 : gt_dct2)(spectrum, scratch, scratch + GT_FFT_SIZE);
}
