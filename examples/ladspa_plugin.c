/* An exported enhancer as a LADSPA plug-in, for PipeWire, Audacity and FFmpeg. See docs/c-export.md. */
#include <ladspa.h>
#include <stdlib.h>

#include "enh.h"

enum { INPUT, OUTPUT, STRENGTH, LATENCY, PORT_COUNT };

typedef struct {
    enh_state state;
    LADSPA_Data *ports[PORT_COUNT];
} Plugin;

/* The header serves one rate. Refusing another is better than enhancing it wrongly. */
static LADSPA_Handle instantiate(const LADSPA_Descriptor *descriptor, unsigned long rate)
{
    (void)descriptor;
    return rate == ENH_RATE ? calloc(1, sizeof(Plugin)) : NULL;
}

static void connect_port(LADSPA_Handle handle, unsigned long port, LADSPA_Data *data)
{
    ((Plugin *)handle)->ports[port] = data;
}

static void activate(LADSPA_Handle handle) { enh_init(&((Plugin *)handle)->state); }

static void run(LADSPA_Handle handle, unsigned long count)
{
    Plugin *plugin = handle;
    enh_set_max_attenuation_db(&plugin->state, *plugin->ports[STRENGTH]);
    enh_process(&plugin->state, plugin->ports[INPUT], plugin->ports[OUTPUT], count);
    *plugin->ports[LATENCY] = ENH_LATENCY;
}

static const LADSPA_Descriptor descriptor = {
    .UniqueID = 1, /* from the range for local use; hosts find it by its label */
    .Label = "gaintables",
    .Properties = LADSPA_PROPERTY_HARD_RT_CAPABLE,
    .Name = "gaintables speech enhancer",
    .Maker = "gaintables",
    .Copyright = "See enh.h for the data's credit",
    .PortCount = PORT_COUNT,
    .PortDescriptors = (const LADSPA_PortDescriptor[]){
        [INPUT] = LADSPA_PORT_INPUT | LADSPA_PORT_AUDIO,
        [OUTPUT] = LADSPA_PORT_OUTPUT | LADSPA_PORT_AUDIO,
        [STRENGTH] = LADSPA_PORT_INPUT | LADSPA_PORT_CONTROL,
        [LATENCY] = LADSPA_PORT_OUTPUT | LADSPA_PORT_CONTROL,
    },
    /* Hosts know the latency's port by its name. */
    .PortNames = (const char *const[]){"Input", "Output", "Max attenuation (dB)", "latency"},
    /* A default can only be named as a part of the range. */
    .PortRangeHints = (const LADSPA_PortRangeHint[PORT_COUNT]){
        [STRENGTH] = {LADSPA_HINT_BOUNDED_BELOW | LADSPA_HINT_BOUNDED_ABOVE | LADSPA_HINT_DEFAULT_MIDDLE, 0,
                      ENH_MAX_ATTENUATION_DB < 100 ? 2 * ENH_MAX_ATTENUATION_DB : 200},
    },
    .instantiate = instantiate,
    .connect_port = connect_port,
    .activate = activate,
    .run = run,
    .cleanup = free,
};

const LADSPA_Descriptor *ladspa_descriptor(unsigned long index) { return index == 0 ? &descriptor : NULL; }
