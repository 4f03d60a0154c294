/* ---- The state: GT_STATE_BYTES, where int32_t and float have 4 ---- */

struct gt_state {
    gt_estimator_state estimator;
    /* The last frame. Each sample of its newest hop takes the place of a finished sample as that goes out. */
    float samples[GT_FRAME];
    float sums[GT_OVERLAP]; /* of the overlap-add */
    float scratch[GT_PARTS * GT_WIDTH + GT_SCRATCH + GT_BLOCK]; /* with room to align it to a cache line */

    uint32_t bad_samples;
    int32_t pending; /* samples of the unfinished hop */
    float frame_count;

    float target_floor, gain_floor; /* the strength as a gain, and the ramp that follows it */
    int32_t has_started;            /* until then the floor needs no ramp */

    float offset, offset_samples; /* the DC offset, and how many samples it is the mean of */

    /* Digital silence. The counts are in samples, and each has a ceiling. */
    float last_sample;
    int32_t constant_run; /* of whole hops that equal it */
    int32_t sounding;     /* since the last silent hop */
    int32_t unlearnt;     /* of partial frames since the last whole one */

    float speech_probability, block_frames; /* the mean over so many frames of this block */
    float smoothed_spp;
    float hangover; /* seconds for which it still counts as speaking */
};
