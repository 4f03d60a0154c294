/* The frame is at the start of `scratch`. A spectrum is a row of real parts and a row of imaginary parts. */
static inline void gt_forward(float *scratch, float *spectrum)
{
    gt_forward_dft(scratch, scratch + GT_FFT_SIZE, spectrum, spectrum + GT_WIDTH);
}

static inline void gt_inverse(const float *spectrum, float *scratch)
{
    gt_inverse_dft(scratch, scratch + GT_FFT_SIZE, spectrum, spectrum + GT_WIDTH);
}
