/* ---- A fitted model's inputs and its gain ---- */

/* The model's `count` bins, which the spectrum may not reach. Each gets a share of the wide band's mean,
 * so that a band that the recording lacks looks the same at any level. */
static inline void gt_read_power(const gt_frame *frame, float *power, int wideband_bins, int count)
{
    for (int k = 0; k < count; k += GT_LANES)
        gt_store(power + k, k < GT_WIDTH ? gt_power_at(frame, k) : gt_repeat(0.0f));
    const float least = gt_mean(power, wideband_bins < GT_WIDTH ? wideband_bins : GT_WIDTH) * GT_POWER_FLOOR;
    for (int k = 0; k < count; k += GT_LANES) gt_store(power + k, gt_load(power + k) + least);
}

/* So that a mean which decays never becomes denormal. */
static inline gt_floats gt_flushed(gt_floats x) { return gt_where(gt_abs(x) > 3e-8f, x, gt_repeat(0.0f)); }

/* How far each bin's phase advance strays from its recent mean: log2 |advance - mean|^2.
 * `rows` are the real and imaginary parts of the last unit phasor, and then those of that mean. */
static inline void gt_read_jitter(
    const gt_frame *frame, const float *power, float *rows, float *jitter, int count)
{
    for (int k = 0; k < count; k += GT_LANES, rows += GT_LANES) {
        gt_floats real = gt_repeat(0.0f), imag = real;
        if (k < GT_WIDTH) {
            const gt_floats scale = gt_inverse_sqrt(gt_load(power + k) / frame->power_scale);
            real = gt_load(frame->spectrum + k) * scale;
            imag = gt_load(frame->spectrum + GT_WIDTH + k) * scale;
        }
        const gt_floats last_real = gt_load(rows), last_imag = gt_load(rows + count);
        const gt_floats mean_real = gt_load(rows + 2 * count), mean_imag = gt_load(rows + 3 * count);
        const gt_floats miss_real = real * last_real + imag * last_imag - mean_real;
        const gt_floats miss_imag = imag * last_real - real * last_imag - mean_imag;
        gt_store(jitter + k, gt_log2(miss_real * miss_real + miss_imag * miss_imag + GT_JITTER_FLOOR));
        if (!frame->learns) continue;
        gt_store(rows, real);
        gt_store(rows + count, imag);
        gt_store(rows + 2 * count, gt_flushed(mean_real + miss_real * GT_JITTER_RATE));
        gt_store(rows + 3 * count, gt_flushed(mean_imag + miss_imag * GT_JITTER_RATE));
    }
}

/* The model has given `count` gains. Past them, speech comes and goes with the speech just inside. */
static inline void gt_finish_gain(const gt_frame *frame, float *gain, int count)
{
    gt_limit_gain(gain, frame->gain_floor, count);
    gt_fill(gain + count, gt_mean(gain + count * 12 / 16, count * 3 / 16), GT_WIDTH - count);
    gt_apply_gain(frame->spectrum, gain);
}
