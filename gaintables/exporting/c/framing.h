/* ---- From samples to windowed frames, and back by overlap-add ---- */

/* What was taken from a span of the newest hop. */
typedef struct { float value; int start, end; } gt_offset;

static inline float *gt_newest_hop(gt_state *state) { return state->samples + (GT_FRAME - GT_HOP); }

static inline int gt_all_within(const float *samples, int count, float limit)
{
    int i = 0;
    while (i < count && gt_max(samples[i], -samples[i]) < limit) i++;
    return i == count;
}

/* Move the newest hop's DC offset past the transform, where it would leak into every bin. */
static inline gt_offset gt_remove_offset(gt_state *state, int is_silent)
{
    float *const hop = gt_newest_hop(state);
    gt_offset offset = {state->offset, 0, GT_OFFSET_SPAN > 0.0f ? GT_HOP : 0};
    /* Zeros have no offset, and must stay zero. */
    while (offset.end > 0 && hop[offset.end - 1] == 0.0f) offset.end--;
    while (offset.start < offset.end && hop[offset.start] == 0.0f) offset.start++;

    const int count = offset.end - offset.start;
    if (count > 0 && !is_silent) {
        const float level = gt_mean(hop + offset.start, count);
        state->offset_samples = gt_min(state->offset_samples, GT_OFFSET_SPAN) + (float)count;
        offset.value += (level - offset.value) * ((float)count / state->offset_samples);
        /* An offset far beyond every sample is left over from a click or from a louder take. */
        const float quarter = 0.25f * gt_max(offset.value, -offset.value);
        if (gt_all_within(&level, 1, quarter) && gt_all_within(hop + offset.start, count, quarter))
            offset.value = level;
        state->offset = offset.value;
    } else if (state->constant_run >= GT_FRAME || state->offset_samples == 0.0f) {
        offset.value = state->last_sample; /* too long for a clipped peak, so it is all offset */
    }
    for (int i = offset.start; i < offset.end; i++) hop[i] -= offset.value;
    return offset;
}

/* Window the frame, and make room for the next hop. */
static inline void gt_take_frame(float *GT_RESTRICT samples, float *GT_RESTRICT windowed)
{
    for (int i = 0; i < GT_FRAME; i++) windowed[i] = samples[i] * gt_analysis_window[i];
    for (int i = GT_FRAME; i < GT_FFT_SIZE; i++) windowed[i] = 0.0f;
    memmove(samples, samples + GT_HOP, (GT_FRAME - GT_HOP) * sizeof(float));
}

/* Add a frame, which finishes a hop, and return that hop's first sample. The rest wait in the newest hop.
 * The DC offset comes back with a gain that goes from `first_gain` to `last_gain`. */
static inline float gt_add_frame(
    gt_state *state, float *frame, gt_offset offset, float first_gain, float last_gain)
{
    float *const sums = frame + (GT_FRAME - GT_OVERLAP - GT_HOP);
    const float slope = (last_gain - first_gain) / (float)GT_HOP;
    for (int i = 0; i < GT_OVERLAP; i++) sums[i] = sums[i] * gt_synthesis_window[i] + state->sums[i];
    for (int i = GT_OVERLAP; i < GT_OVERLAP + GT_HOP; i++) sums[i] *= gt_synthesis_window[i];
    for (int n = offset.start; n < offset.end; n++)
        sums[GT_OVERLAP + n] += ((float)n * slope + first_gain) * offset.value;
    memcpy(state->sums, sums + GT_HOP, GT_OVERLAP * sizeof(float));
    memcpy(gt_newest_hop(state), sums + 1, (GT_HOP - 1) * sizeof(float));
    return sums[0];
}
