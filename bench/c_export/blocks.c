/* A signal through enh.h in 10 ms blocks. */
#include "enh.h"

static enh_state state;

void enhance(const float *in, float *out, size_t count, size_t block)
{
    enh_init(&state);
    for (size_t done = 0; done + block <= count; done += block)
        enh_process(&state, in + done, out + done, block);
}
