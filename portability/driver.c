/* Runs a compiled model, named `model`, on inputs.bin and writes answers.bin.
 * On a Cortex-M it also prints the most instructions and stack that a call took.
 * Under QEMU's user mode, instruction_counter.c counts between the two getppid() calls. */
#include <stdio.h>

#include "model.h"

#ifdef MODEL_HOP
static model_state state;
static int16_t input[MODEL_HOP];
#define START() model_reset(&state)
#define ANSWER() model_push(&state, input, answer)
#define STATE_BYTES sizeof state
#else
static float input[MODEL_FEATURE_COUNT];
#define START()
#define ANSWER() (model_predict(input, answer), true)
#define STATE_BYTES 0
#endif
static float answer[MODEL_LABEL_COUNT];
static unsigned long most_instructions, most_stack_bytes;

#if __ARM_ARCH_PROFILE == 'M'
#define SYSTICK ((volatile uint32_t *)0xE000E010)
#define PAINT 0xA5C3F00Fu
#define PAINTED_WORDS 20000
#define LOOPS 500000

/* Under `-icount`, SysTick follows the instructions. A loop of known length gives the rate. */
static uint32_t ticks_of_known_loop(void) {
    uint32_t left = LOOPS;
    SYSTICK[1] = 0xFFFFFF;
    SYSTICK[2] = 0;
    SYSTICK[0] = 5;
    uint32_t before = SYSTICK[2];
    __asm volatile("1: subs %0, #1\n bne 1b" : "+r"(left) : : "cc");
    return (before - SYSTICK[2]) & 0xFFFFFF;
}

static bool measured_answer(void) {
    static uint32_t loop_ticks;
    volatile uint32_t *top;
    if (!loop_ticks) loop_ticks = ticks_of_known_loop();
    __asm volatile("mov %0, sp" : "=r"(top));
    for (int i = 1; i <= PAINTED_WORDS; ++i) top[-i] = PAINT;
    uint32_t before = SYSTICK[2];
    bool given = ANSWER();
    uint32_t ticks = (before - SYSTICK[2]) & 0xFFFFFF;
    unsigned long instructions = 2ull * LOOPS * ticks / loop_ticks, words = PAINTED_WORDS;
    while (*(top - words) == PAINT) --words;
    if (instructions > most_instructions) most_instructions = instructions;
    if (4 * words > most_stack_bytes) most_stack_bytes = 4 * words;
    return given;
}
#define MARK()
#else
#include <unistd.h>
#define measured_answer() ANSWER()
#define MARK() getppid()
#endif

int main(void) {
    FILE *inputs = fopen("inputs.bin", "rb"), *answers = fopen("answers.bin", "wb");
    if (!inputs || !answers) return 1;
    START();
    MARK();
    while (fread(input, sizeof input, 1, inputs)) {
        if (measured_answer()) fwrite(answer, sizeof answer, 1, answers);
    }
    MARK();
    printf("%lu %lu %lu\n", most_instructions, most_stack_bytes, (unsigned long)STATE_BYTES);
    return fclose(inputs) || fclose(answers);
}
