/* The least start-up code for a Cortex-M with an FPU. A board's SDK brings its own. */
#include <stdint.h>

#define CPACR (*(volatile uint32_t *)0xE000ED88)

void _start(void); /* The C library's: it sets the stack, clears memory and calls main. */

static void reset(void) {
    CPACR |= 0xFu << 20; /* Turns the FPU on. */
    __asm volatile("dsb\n isb");
    _start();
}

static uint64_t first_stack[32];

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*reset)(void);
} vectors = {first_stack + 32, reset};
