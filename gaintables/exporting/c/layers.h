/* ---- The rules of a model's nodes. A node is some channels, one after another, of one width ---- */

static inline void gt_difference(float *out, const float *a, const float *b, int count)
{
    for (int k = 0; k < count; k += GT_LANES) gt_store(out + k, gt_load(a + k) - gt_load(b + k));
}

static inline void gt_ema(float *out, const float *last, const float *x, const float *rate, int count)
{
    for (int k = 0; k < count; k += GT_LANES)
        gt_store(out + k, gt_load(last + k) + (gt_load(x + k) - gt_load(last + k)) * gt_load(rate + k));
}

static inline void gt_levels(float *out, const float *power, int count)
{
    for (int k = 0; k < count; k += GT_LANES) gt_store(out + k, gt_log2(gt_load(power + k)));
}

static inline void gt_peak(float *out, const float *x, int count)
{
    gt_floats tops = gt_load(x);
    for (int k = GT_LANES; k < count; k += GT_LANES)
        tops = gt_where(gt_load(x + k) > tops, gt_load(x + k), tops);
    float top = gt_lane(tops, 0);
    for (int i = 1; i < GT_LANES; i++) top = gt_max(gt_lane(tops, i), top);
    gt_fill(out, top, count);
}

static inline void gt_sigmoid(float *x, int count)
{
    for (int k = 0; k < count; k += GT_LANES) gt_store(x + k, gt_logistic(gt_load(x + k)));
}

static inline void gt_softsign(float *x, int count)
{
    for (int k = 0; k < count; k += GT_LANES)
        gt_store(x + k, gt_load(x + k) / (1.0f + gt_abs(gt_load(x + k))));
}

/* Evenly spaced points, of which a value is at value * scale + offset. */
typedef struct { float scale, offset; int32_t points; } gt_axis;

/* The cell along an axis, and the fraction of it. */
static inline gt_ints gt_locate(gt_axis axis, gt_floats value, gt_floats *fraction)
{
    const float last = (float)(axis.points - 1) * 0.9999999f;
    const gt_floats place = gt_at_most(gt_at_least(value * axis.scale + axis.offset, 0.0f), last);
    const gt_ints cell = gt_truncate(place);
    *fraction = place - gt_to_float(cell);
    return cell;
}

/* Add a bilinear table, whose rows go with x and its columns with y. */
static inline void gt_add_table(
    float *out, const float *x, const float *y, const gt_axis *axes, const float *points, int count)
{
    const gt_axis rows = axes[0], columns = axes[1];
    for (int k = 0; k < count; k += GT_LANES) {
        gt_floats u, v, g[4];
        const gt_ints at =
            gt_locate(rows, gt_load(x + k), &u) * columns.points + gt_locate(columns, gt_load(y + k), &v);
        gt_load_corners(points, at, columns.points, g);
        const gt_floats low = g[0] + (g[2] - g[0]) * u, high = g[1] + (g[3] - g[1]) * u;
        gt_store(out + k, gt_load(out + k) + low + (high - low) * v);
    }
}

/* The inputs that some outputs of a matrix product read. The other weights are zero, and not stored. */
typedef struct { int32_t first, count; } gt_run;

/* A matrix product with a run for each output. */
static inline void gt_sparse(float *out, const float *x, const gt_run *runs, const float *weights, int count)
{
    for (int k = 0; k < count; k++) {
        float sum = 0.0f;
        for (int i = 0; i < runs[k].count; i++) sum += x[runs[k].first + i] * *weights++;
        out[k] = sum;
    }
}

/* Inputs that `gt_banded` takes at once, so that four sums or more hide the latency of an addition. */
#define GT_GROUP ((GT_LANES + 3) / 4)
#define GT_VECTORS (GT_BLOCK / GT_LANES)

/* A matrix product with a run, of a multiple of 4 inputs, for each GT_BLOCK outputs. */
static inline void gt_banded(float *out, const float *x, const gt_run *runs, const float *weights, int count)
{
    for (int k = 0; k < count; k += GT_BLOCK, runs++) {
        gt_floats sums[GT_GROUP * GT_VECTORS];
        GT_UNROLLED for (int j = 0; j < GT_GROUP * GT_VECTORS; j++) sums[j] = gt_repeat(0.0f);
        const float *input = x + runs->first, *const end = input + runs->count;
        for (; input < end; input += GT_GROUP, weights += GT_GROUP * GT_BLOCK) {
            GT_UNROLLED for (int j = 0; j < GT_GROUP * GT_VECTORS; j++)
                sums[j] += gt_load(weights + j * GT_LANES) * input[j / GT_VECTORS];
        }
        GT_UNROLLED for (int j = GT_VECTORS; j < GT_GROUP * GT_VECTORS; j++) sums[j % GT_VECTORS] += sums[j];
        GT_UNROLLED for (int j = 0; j < GT_VECTORS; j++) gt_store(out + k + j * GT_LANES, sums[j]);
    }
}

typedef struct { const float *values; int channels; } gt_input;

/* A layer across channels, the same in every band. `weights` has a row for each channel of the inputs. */
typedef struct { const float *weights, *bias; int inputs, channels, width; } gt_layer;

/* The tile of `rows` channels and `vectors` vectors of bands that starts at `channel` and band `k`. */
GT_SPECIALISED void gt_dense_tile(
    float *out, const gt_input *inputs, const gt_layer *layer, int channel, int k, int rows, int vectors)
{
    const ptrdiff_t width = layer->width, channels = layer->channels, at = channel * width + k;
    const float *weights = layer->weights + channel, *bias = layer->bias + at;
    gt_floats sums[8][4];
    GT_UNROLLED for (int i = 0; i < rows; i++) {
        GT_UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] = gt_load(bias + i * width + j * GT_LANES);
    }
    ptrdiff_t row = 0;
    for (const gt_input *input = inputs; input < inputs + layer->inputs; input++) {
        for (int c = 0; c < input->channels; c++, row++) {
            const float *const x = input->values + k + c * width, *const w = weights + row * channels;
            GT_UNROLLED for (int i = 0; i < rows; i++) {
                GT_UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] += gt_load(x + j * GT_LANES) * w[i];
            }
        }
    }
    GT_UNROLLED for (int i = 0; i < rows; i++) {
        float *const to = out + at + i * width;
        GT_UNROLLED for (int j = 0; j < vectors; j++) gt_store(to + j * GT_LANES, sums[i][j]);
    }
}

/* Tiles are as large as the registers allow: x86 has only 16 of them before AVX-512. */
#define GT_TILE_VECTORS (GT_LANES == 1 ? 4 : 2)

GT_SPECIALISED void gt_dense_columns(
    float *out, const gt_input *inputs, const gt_layer *layer, int k, int vectors)
{
    const int eights = GT_LANES == 16 ? layer->channels & ~7 : 0, fours = layer->channels & ~3;
    for (int at = 0; at < eights; at += 8) gt_dense_tile(out, inputs, layer, at, k, 8, vectors);
    for (int at = eights; at < fours; at += 4) gt_dense_tile(out, inputs, layer, at, k, 4, vectors);
    for (int at = fours; at < layer->channels; at++) gt_dense_tile(out, inputs, layer, at, k, 1, vectors);
}

static inline void gt_dense(float *out, const gt_input *inputs, const gt_layer *layer)
{
    const int step = GT_TILE_VECTORS * GT_LANES, whole = layer->width - layer->width % step;
    for (int k = 0; k < whole; k += step) gt_dense_columns(out, inputs, layer, k, GT_TILE_VECTORS);
    if (step > GT_BLOCK && whole < layer->width) gt_dense_columns(out, inputs, layer, whole, 1);
}
