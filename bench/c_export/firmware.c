/* Bare-metal firmware for QEMU's mps2-an386, a Cortex-M4F. It enhances in.raw into out.raw in 10 ms blocks
 * of 16-bit samples, and writes SysTick's count and the depth of the stack to counts.raw. */
#include "enh.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CPACR REGISTER(0xE000ED88)
#define SYST_CSR REGISTER(0xE000E010)
#define SYST_RVR REGISTER(0xE000E014)
#define SYST_CVR REGISTER(0xE000E018)
#define SYST_MAX 0xFFFFFFu

#define STACK_TOP 0x20400000u
#define STACK_WORDS 4096
#define PAINT 0xC0FFEE55u

enum { SYS_OPEN = 1, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 0x18, READ_BINARY = 1, WRITE_BINARY = 5 };
enum { APPLICATION_EXIT = 0x20026, RUN_TIME_ERROR = 0x20023 };

static enh_state state;

static uint32_t semihost(uint32_t operation, uintptr_t argument)
{
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static uint32_t call_host(uint32_t operation, uintptr_t a, uintptr_t b, uintptr_t c)
{
    const uintptr_t arguments[] = {a, b, c};
    return semihost(operation, (uintptr_t)arguments);
}

static uint32_t open_file(const char *name, uint32_t mode)
{
    return call_host(SYS_OPEN, (uintptr_t)name, mode, strlen(name));
}

__attribute__((noinline)) static void enhance(int16_t *block)
{
    enh_process_int16(&state, block, block, ENH_RATE / 100);
}

__attribute__((noinline)) static void run(void)
{
    const uint32_t in = open_file("in.raw", READ_BINARY), out = open_file("out.raw", WRITE_BINARY);
    struct { uint32_t ticks, stack_bytes; } counts = {0, 4 * STACK_WORDS};
    int16_t block[ENH_RATE / 100];
    volatile uint32_t *stack;
    __asm__ volatile("mov %0, sp" : "=r"(stack));
    stack -= STACK_WORDS;
    for (int i = 0; i < STACK_WORDS; i++) stack[i] = PAINT;

    enh_init(&state);
    while (call_host(SYS_READ, in, (uintptr_t)block, sizeof block) == 0) {
        const uint32_t start = SYST_CVR;
        enhance(block);
        counts.ticks += (start - SYST_CVR) & SYST_MAX;
        call_host(SYS_WRITE, out, (uintptr_t)block, sizeof block);
    }
    while (*stack++ == PAINT) counts.stack_bytes -= 4;
    call_host(SYS_WRITE, open_file("counts.raw", WRITE_BINARY), (uintptr_t)&counts, sizeof counts);
}

static void fault(void) { semihost(SYS_EXIT, RUN_TIME_ERROR); }

void reset(void)
{
    CPACR |= 0xFu << 20; /* the FPU */
    SYST_RVR = SYST_MAX;
    SYST_CSR = 5; /* on, at the processor's clock */
    run();
    semihost(SYS_EXIT, APPLICATION_EXIT);
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))STACK_TOP, reset, fault, fault};
