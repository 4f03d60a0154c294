#ifndef GT_ENHANCER_H
#define GT_ENHANCER_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "generated/settings.h"

/* One channel. It holds no address, so a copy of it is a copy of the stream. */
typedef struct gt_state gt_state;

/* Start, or start anew, with the strength at GT_MAX_ATTENUATION_DB. */
static inline void gt_init(gt_state *state);

/* Enhance any number of samples, whose full scale is 1. They come out GT_LATENCY samples late.
 * `out` may be `in`, but must not overlap it otherwise. */
static inline void gt_process(gt_state *state, const float *in, float *out, size_t count);

/* The same for 16-bit samples. The output is rounded and saturated. */
static inline void gt_process_int16(gt_state *state, const int16_t *in, int16_t *out, size_t count);

/* The most that is removed, in dB. A change fades in within 50 ms, and 0 is a bypass.
 * A negative value or NaN is ignored. */
static inline void gt_set_max_attenuation_db(gt_state *state, float limit_db);

/* From 0 to 1: the mean over the frames of the last block that completed a frame. */
static inline float gt_speech_probability(const gt_state *state);

/* Whether there was speech in the last 0.4 s. */
static inline int gt_speaking(const gt_state *state);

/* How many samples were NaN, infinite or beyond 1e12, and so were read as zero; modulo 2^32. */
static inline uint32_t gt_bad_samples(const gt_state *state);

/* Everything below is private. */

#include "generated/constants.h"

#include "lanes.h"

#include "elementary.h"

#include "generated/transform.h"

#include "frame.h"

#include "generated/estimator.h"

#include "state.h"

#include "silence.h"

#include "framing.h"

#include "loop.h"

#endif
