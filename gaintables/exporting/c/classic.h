/* ---- The papers' estimator: a noise tracker, the decision-directed xi and one table ---- */

typedef struct {
    float speech_snr[GT_WIDTH]; /* the last frame's estimate of the speech's power, over the noise's */
    float noise_psd[GT_WIDTH];
    float smoothed_spp[GT_WIDTH];
} gt_estimator_state;

/* A row of the state, or a copy of it for a frame that is not learnt from. */
static inline float *gt_working_row(const gt_frame *frame, float *row, float *spare)
{
    if (frame->learns) return row;
    gt_copy(spare, row, GT_WIDTH);
    return spare;
}

static inline gt_floats gt_spp_at(gt_floats gamma) { return gt_logistic(gamma * GT_SPP_SLOPE - GT_SPP_BIAS); }

/* By the speech presence probability, SPP (Gerkmann & Hendriks 2012). The first frames are all noise. */
static inline void gt_track_noise(
    const gt_frame *frame, const float *powers, float *noise_psd, float *smoothed_spp)
{
    for (int k = 0; k < GT_WIDTH; k += GT_LANES) {
        const gt_floats power = gt_load(powers + k), noise = gt_load(noise_psd + k);
        if (frame->count < GT_STARTUP_FRAMES) {
            const float share = 1.0f / (frame->count + 1.0f);
            gt_store(noise_psd + k, noise * (1.0f - share) + power * share);
            continue;
        }
        gt_floats spp = gt_spp_at(power / noise), smoothed = gt_load(smoothed_spp + k);
        smoothed += (spp - smoothed) * (1.0f - GT_SPP_ALPHA);
        /* Otherwise a rise in the noise would never be followed. */
        spp = gt_where(smoothed > GT_MAX_SPP, gt_at_most(spp, GT_MAX_SPP), spp);
        gt_store(noise_psd + k, noise + (power - noise) * (1.0f - spp) * (1.0f - GT_NOISE_ALPHA));
        gt_store(smoothed_spp + k, smoothed);
    }
}

static inline float gt_enhance_spectrum(gt_estimator_state *state, const gt_frame *frame)
{
    if (frame->count == 0.0f) {
        gt_fill(state->speech_snr, 1.0f, GT_WIDTH);
        gt_fill(state->smoothed_spp, 0.5f, GT_WIDTH);
    }
    float *const power = frame->scratch, *const gamma = power + GT_WIDTH, *const gain = gamma + GT_WIDTH;
    float *const noise_psd = gt_working_row(frame, state->noise_psd, gain + GT_WIDTH);
    float *const xi = gain + 2 * GT_WIDTH, *const spare = xi + GT_WIDTH;

    for (int k = 0; k < GT_WIDTH; k += GT_LANES) gt_store(power + k, gt_power_at(frame, k));
    gt_track_noise(frame, power, noise_psd, gt_working_row(frame, state->smoothed_spp, spare));
    for (int k = 0; k < GT_WIDTH; k += GT_LANES) {
        const gt_floats ratio = gt_load(power + k) / gt_load(noise_psd + k);
        const gt_floats snr = gt_at_most(gt_at_least(ratio, 1.0f / GT_GAMMA_LIMIT), GT_GAMMA_LIMIT);
        const gt_floats past = gt_load(state->speech_snr + k), present = gt_at_least(snr - 1.0f, 0.0f);
        gt_store(gamma + k, snr);
        gt_store(xi + k, gt_at_least(past * GT_XI_ALPHA + present * (1.0f - GT_XI_ALPHA), GT_XI_FLOOR));
    }
    for (int k = 0; k < GT_WIDTH; k++) gain[k] = gt_table_gain(xi[k], gamma[k]);
    for (int k = 0; frame->learns && k < GT_WIDTH; k += GT_LANES) {
        const gt_floats floored = gt_at_least(gt_load(gain + k), frame->gain_floor);
        gt_store(state->speech_snr + k, floored * floored * gt_load(gamma + k));
    }
#if GT_HAS_MASK
    for (int k = 0; k < GT_WIDTH; k++) gain[k] = gt_mask_gain(xi[k], gamma[k]);
#endif
    gt_limit_gain(gain, frame->gain_floor, GT_WIDTH);
#if GT_CHANGES_PHASE
    gt_change_phase(frame, power, noise_psd, gamma, gain, xi); /* over xi and the spare row */
#endif
    gt_apply_gain(frame->spectrum, gain);
    return gt_lane(gt_spp_at(gt_repeat(gt_mean(gamma, GT_BINS))), 0);
}
