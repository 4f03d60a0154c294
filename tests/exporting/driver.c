/* Runs enh.h on requests from standard input. Every buffer has its exact size, for the sanitizer's sake. */
#include <stdio.h>
#include <stdlib.h>

#include "enh.h"

typedef char states_its_size[sizeof(enh_state) == ENH_STATE_BYTES ? 1 : -1];

enum { FLOATS, FLOATS_IN_PLACE, INT16, LIMIT, RESET };

int main(void)
{
    enh_state *state = (enh_state *)malloc(sizeof *state);
    struct { int32_t kind; uint32_t count; float limit_db; } request;
    const int32_t latency = ENH_LATENCY;
    memset(state, 0xff, sizeof *state);
    enh_init(state);
    fwrite(&latency, sizeof latency, 1, stdout);

    while (fread(&request, sizeof request, 1, stdin)) {
        const size_t bytes = request.count * (request.kind == INT16 ? sizeof(int16_t) : sizeof(float));
        void *in = malloc(bytes), *out = request.kind == FLOATS_IN_PLACE ? in : malloc(bytes);
        if (fread(in, 1, bytes, stdin) != bytes) return 1;
        if (request.kind == LIMIT) enh_set_max_attenuation_db(state, request.limit_db);
        else if (request.kind == RESET) enh_init(state);
        else if (request.kind == INT16) enh_process_int16(state, (int16_t *)in, (int16_t *)out, request.count);
        else enh_process(state, (float *)in, (float *)out, request.count);

        const float readings[] = {
            enh_speech_probability(state), (float)enh_speaking(state), (float)enh_bad_samples(state)};
        fwrite(readings, sizeof readings, 1, stdout);
        fwrite(out, 1, bytes, stdout);
        if (out != in) free(out);
        free(in);

        /* The stream goes on from a copy, with its scratch space spoilt. */
        enh_state *copy = (enh_state *)malloc(sizeof *copy);
        *copy = *state;
        memset(copy->scratch, 0xff, sizeof copy->scratch);
        free(state);
        state = copy;
    }
    free(state);
    return 0;
}
