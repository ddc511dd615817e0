/* Runs each case in cases.bin, and prints the class, the means and every potential.
 * On an emulated Cortex-M7, a last line gives the steps, their instructions, and the worst step's. */
#include <stdio.h>

#include "rsnn.h"

#ifdef __arm__
#define MOST_STEPS 300 /* of every input firing */
#else
#define MOST_STEPS 1500
#endif

static uint32_t words[MOST_STEPS * RSNN_INPUTS];
static rsnn_state state;

#ifdef __arm__
extern void _start(void);
__attribute__((section(".vectors"))) const struct {
    uint32_t stack;
    void (*start)(void);
} vectors = {0x20400000, _start};

/* SysTick counts down at 25 MHz, and the emulator gives each instruction 128 ns: 3.2 ticks. */
#define SYSTICK ((volatile uint32_t *)0xE000E010)
static unsigned long long all_ticks;
static uint32_t all_steps, worst_ticks;

static void count_instructions(uint32_t count, uint32_t steps)
{
    SYSTICK[1] = 0xFFFFFF;
    SYSTICK[0] = 5;
    rsnn_reset(&state);
    for (uint32_t step = 0, index = 0, last = 0; step < steps; step++, all_steps++) {
        const uint32_t before = SYSTICK[2];
        for (; index < count && last + (words[index] & 0xFFFF) == step; index++) {
            rsnn_spike(&state, words[index] >> 16);
            last = step;
        }
        rsnn_step(&state);
        const uint32_t ticks = (before - SYSTICK[2]) & 0xFFFFFF;
        all_ticks += ticks;
        worst_ticks = ticks > worst_ticks ? ticks : worst_ticks;
    }
}
#endif

static void print(const int32_t *values, int count)
{
    for (int index = 0; index < count; index++)
        printf(" %ld", (long)values[index]);
}

int main(void)
{
    FILE *file = fopen("cases.bin", "rb");
    uint32_t head[2];
    int32_t mean[RSNN_OUTPUTS];
    while (fread(head, 4, 2, file) == 2 && fread(words, 4, head[1], file) == head[1]) {
        rsnn_reset(&state);
        const int fault = rsnn_run(&state, words, head[1], head[0]);
        printf("%d", fault ? fault : rsnn_read(&state, mean));
        if (!fault) {
            print(mean, RSNN_OUTPUTS);
            print(state.v, RSNN_NEURONS);
            print(state.y, RSNN_OUTPUTS);
        }
        printf("\n");
#ifdef __arm__
        count_instructions(head[1], head[0]);
#endif
    }
#ifdef __arm__
    printf("%lu %lu %lu\n", all_steps, (unsigned long)(all_ticks * 5 / 16), worst_ticks * 5 / 16);
#endif
    return fclose(file);
}
