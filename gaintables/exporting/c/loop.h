/* ---- The frame loop ---- */

/* Move the gain floor towards its target, so that a change does not click. Returns where it was. */
static inline float gt_ramp_floor(gt_state *state)
{
    const float earlier = state->has_started ? state->gain_floor : state->target_floor;
    const float step = GT_HOP_SECONDS / GT_RAMP_TIME;
    state->gain_floor = gt_min(gt_max(state->target_floor, earlier - step), earlier + step);
    state->has_started = 1;
    return earlier;
}

/* Count a frame into the block's mean probability, and into the voice activity decision. */
static inline void gt_note_probability(gt_state *state, float probability)
{
    const float step = GT_HOP_SECONDS / (GT_HOP_SECONDS + GT_SMOOTHING_TIME);
    const float threshold = state->hangover > 0.0f ? GT_HOLD_THRESHOLD : GT_START_THRESHOLD;
    state->block_frames += 1.0f;
    state->speech_probability += (probability - state->speech_probability) / state->block_frames;
    /* The floor keeps a long silence from making it denormal. */
    state->smoothed_spp += (gt_max(probability, 1e-6f) - state->smoothed_spp) * step;
    state->hangover =
        state->smoothed_spp > threshold ? GT_HANGOVER : gt_max(state->hangover - GT_HOP_SECONDS, 0.0f);
}

/* Returns the output for the sample that completed the frame. */
static inline float gt_enhance_frame(gt_state *state)
{
    const int is_silent = gt_note_hop(state, gt_newest_hop(state));
    const gt_offset offset = gt_remove_offset(state, is_silent);
    const float coverage = gt_frame_coverage(state), earlier_floor = gt_ramp_floor(state);

    gt_frame frame;
    frame.spectrum = state->scratch + (GT_BLOCK - (uintptr_t)state->scratch / sizeof(float) % GT_BLOCK);
    frame.scratch = frame.spectrum + GT_PARTS * GT_WIDTH;
    frame.learns = coverage > 0.0f;
    frame.power_scale = frame.learns ? 1.0f / coverage : 1.0f;
    frame.count = state->frame_count;
    frame.gain_floor = state->gain_floor;
    for (int part = 1; part <= GT_PARTS; part++)
        gt_fill(frame.spectrum + part * GT_WIDTH - GT_BLOCK, 0.0f, GT_BLOCK);

    gt_take_frame(state->samples, frame.scratch);
    gt_forward(frame.scratch, frame.spectrum);
    const float probability = gt_enhance_spectrum(&state->estimator, &frame);
    gt_inverse(frame.spectrum, frame.scratch);

    gt_note_probability(state, is_silent ? 0.0f : probability);
    if (frame.learns) state->frame_count += 1.0f;
    const float first_gain = gt_max(earlier_floor, GT_MIN_GAIN);
    return gt_add_frame(state, frame.scratch, offset, first_gain, gt_max(state->gain_floor, GT_MIN_GAIN));
}

/* It compares bits, so that -ffast-math cannot assume that there is no NaN. */
static inline int32_t gt_magnitude_bits(float value)
{
    gt_word word;
    word.value = value;
    return word.bits & 0x7fffffff;
}

/* Exchange new samples for finished ones, and count the bad ones. Tiny ones would make denormal powers. */
static inline uint32_t gt_exchange(float *GT_RESTRICT hop, const float *in, float *out, size_t count)
{
    uint32_t bad = 0;
    for (size_t i = 0; i < count; i++) {
        const float value = in[i];
        const int32_t bits = gt_magnitude_bits(value);
        const int is_bad = bits > gt_magnitude_bits(GT_LARGEST_SAMPLE);
        bad += (uint32_t)is_bad;
        out[i] = hop[i];
        hop[i] = is_bad || bits < gt_magnitude_bits(GT_SMALLEST_SAMPLE) ? 0.0f : value;
    }
    return bad;
}

static inline int16_t gt_to_int16(float sample)
{
    const float value = gt_min(gt_max(sample * 32768.0f, -32768.0f), 32767.0f);
    return (int16_t)(value + (value < 0.0f ? -0.5f : 0.5f));
}

static inline void gt_exchange_int16(float *hop, const int16_t *in, int16_t *out, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const float value = (float)in[i] / 32768.0f;
        out[i] = gt_to_int16(hop[i]);
        hop[i] = value;
    }
}

/* Give up to `count` samples their place in the newest hop, and say how many fit. */
static inline size_t gt_reserve(gt_state *state, size_t count, float **place)
{
    const size_t room = (size_t)(GT_HOP - state->pending);
    *place = gt_newest_hop(state) + state->pending;
    state->pending = count < room ? state->pending + (int32_t)count : 0;
    return count < room ? count : room;
}

static inline void gt_init(gt_state *state)
{
    memset(state, 0, sizeof *state);
    gt_set_max_attenuation_db(state, GT_MAX_ATTENUATION_DB);
}

static inline void gt_process(gt_state *state, const float *in, float *out, size_t count)
{
    state->block_frames = 0.0f;
    for (size_t done = 0; done < count;) {
        float *place;
        const size_t taken = gt_reserve(state, count - done, &place);
        state->bad_samples += gt_exchange(place, in + done, out + done, taken);
        done += taken;
        if (state->pending == 0) out[done - 1] = gt_enhance_frame(state);
    }
}

static inline void gt_process_int16(gt_state *state, const int16_t *in, int16_t *out, size_t count)
{
    state->block_frames = 0.0f;
    for (size_t done = 0; done < count;) {
        float *place;
        const size_t taken = gt_reserve(state, count - done, &place);
        gt_exchange_int16(place, in + done, out + done, taken);
        done += taken;
        if (state->pending == 0) out[done - 1] = gt_to_int16(gt_enhance_frame(state));
    }
}

static inline void gt_set_max_attenuation_db(gt_state *state, float limit_db)
{
    const int32_t infinity_bits = 0x7f800000;
    if (gt_magnitude_bits(limit_db) > infinity_bits || limit_db < 0.0f) return;
    const float octaves = limit_db / 6.0206f;
    state->target_floor = octaves < 120.0f ? gt_lane(gt_exp2(gt_repeat(-octaves)), 0) : 0.0f;
}

static inline float gt_speech_probability(const gt_state *state) { return state->speech_probability; }
static inline int gt_speaking(const gt_state *state) { return state->hangover > 0.0f; }
static inline uint32_t gt_bad_samples(const gt_state *state) { return state->bad_samples; }
