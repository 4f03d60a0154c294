/* ---- Digital silence ----
 *
 * A hop is silent if it is constant. A frame that touches silence would teach a noise level that is too
 * low, so it is learnt from only where dropouts are so dense that no whole frame comes.
 */

static inline int32_t gt_smaller(int32_t a, int32_t b) { return a < b ? a : b; }

/* Count the newest hop into the runs of silence and of sound, and say whether it is silent. */
static inline int gt_note_hop(gt_state *state, const float *hop)
{
    const float value = hop[GT_HOP - 1];
    const int32_t earlier = value == state->last_sample ? state->constant_run : 0;
    int same = 0;
    while (same < GT_HOP && hop[same] == value) same++;
    state->constant_run = same == GT_HOP ? gt_smaller(earlier + GT_HOP, GT_FRAME + GT_MIN_CONSTANT_RUN) : 0;
    state->last_sample = value;

    const int is_silent = state->constant_run >= (value == 0.0f ? 1 : GT_MIN_CONSTANT_RUN);
    state->sounding = is_silent ? 0 : gt_smaller(state->sounding + GT_HOP, GT_FRAME);
    return is_silent;
}

/* The share of the frame's power that silence has left, or 0 if nothing is to be learnt from it. */
static inline float gt_frame_coverage(gt_state *state)
{
    if (state->sounding == GT_FRAME) {
        state->unlearnt = 0;
        return 1.0f;
    }
    if (state->constant_run >= GT_FRAME) return 0.0f;
    if (state->unlearnt < GT_PATIENCE * GT_FRAME) {
        state->unlearnt += GT_HOP;
        return 0.0f;
    }
    float changing = 0.0f, whole = 0.0f;
    for (int i = 1; i < GT_FRAME; i++) {
        const float weight = gt_analysis_window[i] * gt_analysis_window[i];
        whole += weight;
        if (state->samples[i] != state->samples[i - 1]) changing += weight;
    }
    return changing >= GT_MIN_COVERAGE * whole ? changing / whole : 0.0f;
}
