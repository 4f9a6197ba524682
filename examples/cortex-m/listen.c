/* Listens for phrases, with no operating system. `words.h` is from `edgecombo compile`.
 *
 * Here the microphone is a file of 16 kHz 16-bit samples, read through the emulator or a debugger.
 * On a board, `read_hop` waits for the next buffer of the I2S or PDM driver. */
#include <stdio.h>

#include "words.h"

static words_state state;
static FILE *microphone;

static bool read_hop(int16_t samples[WORDS_HOP]) {
    return fread(samples, sizeof *samples, WORDS_HOP, microphone) == WORDS_HOP;
}

static void report_phrases(long frame) {
    for (int p = 0; p < WORDS_PHRASE_COUNT; ++p) {
        if (state.spotted[p] >= words_thresholds[p]) {
            printf("%s at %ld ms\n", words_phrases[p], 10 * (frame + 1));
        }
    }
}

int main(void) {
    int16_t samples[WORDS_HOP];
    long frame = 0;
    microphone = fopen("speech.raw", "rb");
    if (!microphone) {
        perror("speech.raw");
        return 1;
    }
    words_reset(&state);
    while (read_hop(samples)) {
        if (words_push(&state, samples, NULL)) report_phrases(frame++);
    }
    while (words_flush(&state, NULL)) report_phrases(frame++);
    return 0;
}
