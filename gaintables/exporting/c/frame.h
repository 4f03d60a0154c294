/* ---- What an estimator is given ----
 *
 * An estimator defines `gt_estimator_state`, which lasts from frame to frame, and `gt_enhance_spectrum`,
 * which changes the spectrum and returns the probability that it holds speech.
 */

typedef struct {
    float *spectrum;   /* GT_PARTS rows of GT_WIDTH, which are zero past GT_BINS */
    float *scratch;
    float power_scale; /* makes up for the power that dropouts took */
    float count;       /* of the frames that have been learnt from; at 0, the state must be started */
    float gain_floor;
    int learns;        /* otherwise the state must stay as it is */
} gt_frame;

static inline gt_floats gt_power_at(const gt_frame *frame, int k)
{
    gt_floats power = gt_repeat(0.0f);
    for (int part = 0; part < GT_PARTS; part++) {
        const gt_floats y = gt_load(frame->spectrum + part * GT_WIDTH + k);
        power += y * y;
    }
    return power * frame->power_scale + GT_TINY_POWER;
}

/* Some tables have gains above 1, and a floor of 1 must be a bypass. */
static inline void gt_limit_gain(float *gain, float gain_floor, int count)
{
    if (gain_floor >= 1.0f) gt_fill(gain, 1.0f, count);
    for (int k = 0; k < count; k += GT_LANES) gt_store(gain + k, gt_at_least(gt_load(gain + k), gain_floor));
}

static inline void gt_apply_gain(float *spectrum, const float *gain)
{
    for (int part = 0; part < GT_PARTS; part++, spectrum += GT_WIDTH)
        for (int k = 0; k < GT_WIDTH; k += GT_LANES)
            gt_store(spectrum + k, gt_load(spectrum + k) * gt_load(gain + k));
}
