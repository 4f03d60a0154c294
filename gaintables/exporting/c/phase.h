/* ---- The papers' changes of sign and phase, from Y to Y' ---- */

/* Negate Y where both its power and the estimate's lie below the noise (Shi et al., Algorithm 1). */
static inline void gt_flip_polarity(
    const float *spectrum, const float *gamma, const float *gain, float *changed)
{
    for (int k = 0; k < GT_WIDTH; k++)
        changed[k] = gamma[k] < 1.0f && gain[k] * gain[k] * gamma[k] < 1.0f ? -spectrum[k] : spectrum[k];
}

/* Give Y the phase of Y + L, where L is a multiple of the noise's deviation, negated above Nyquist. The
 * signal's real part then has the spectrum |Y| ((Y + L) / |Y + L| + (Y - L) / |Y - L|) / 2. */
static inline void gt_compensate_phase(const float *spectrum, const float *noise_psd, float *changed)
{
    for (int k = 0; k < GT_WIDTH; k += GT_LANES) {
        const gt_floats x = gt_load(spectrum + k), y = gt_load(spectrum + GT_WIDTH + k);
        const gt_floats shift = gt_sqrt(gt_load(noise_psd + k)) * GT_PHASE_COMPENSATION;
        const gt_floats power =
            x * x + y * y + GT_TINY_POWER, common = y * y + GT_TINY_POWER + power * 1e-14f;
        const gt_floats above = 0.5f * gt_sqrt(power / ((x + shift) * (x + shift) + common));
        const gt_floats below = 0.5f * gt_sqrt(power / ((x - shift) * (x - shift) + common));
        gt_store(changed + k, x * (above + below) + shift * (above - below));
        gt_store(changed + GT_WIDTH + k, y * (above + below));
    }
    /* These two belong to neither half. */
    changed[0] = spectrum[0];
    changed[GT_BINS - 1] = spectrum[GT_BINS - 1];
}

/* How much of the change can be made without removing more of the frame than the gain floor allows.
 * Overlap-add cancels what is out of phase, so only the part of Y' that is in phase with Y counts. */
static inline float gt_allowed_share(
    const gt_frame *frame, const float *power, const float *gain, const float *changed)
{
    float margin = 0.0f, loss = 0.0f;
    for (int k = 0; k < GT_BINS; k++) {
        float own = GT_TINY_POWER, lost = 0.0f;
        for (int at = k; at < GT_PARTS * GT_WIDTH; at += GT_WIDTH) {
            own += frame->spectrum[at] * frame->spectrum[at];
            lost += frame->spectrum[at] * (frame->spectrum[at] - changed[at]);
        }
        margin += (gain[k] - frame->gain_floor) * power[k];
        loss += gain[k] * power[k] * (lost / own);
    }
    return loss > margin ? margin / loss : 1.0f;
}

/* `changed` is room for a spectrum. */
static inline void gt_change_phase(
    const gt_frame *frame, const float *power, const float *noise_psd, const float *gamma, const float *gain,
    float *changed)
{
    float *const spectrum = frame->spectrum;
    if (GT_PARTS == 1) gt_flip_polarity(spectrum, gamma, gain, changed);
    else gt_compensate_phase(spectrum, noise_psd, changed);
    const int is_limited = GT_LIMITS_PHASE && frame->gain_floor > 0.0f;
    const float share = is_limited ? gt_allowed_share(frame, power, gain, changed) : 1.0f;
    for (int k = 0; k < GT_PARTS * GT_WIDTH; k++)
        spectrum[k] = spectrum[k] * (1.0f - share) + changed[k] * share;
}
