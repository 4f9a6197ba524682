/* A QEMU plugin that counts guest instructions, and prints the total at each getppid() call.
 * Debian ships no header for the plugin interface, so the few functions used are declared here. */
#include <inttypes.h>
#include <stdio.h>

#define AARCH64_GETPPID 173

struct block;
size_t qemu_plugin_tb_n_insns(const struct block *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t, void (*)(uint64_t, unsigned, int64_t));

int qemu_plugin_version = 1;
static uint64_t instructions;

static void executed(unsigned cpu, void *length) { instructions += (uintptr_t)length; }

static void translated(uint64_t id, struct block *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, executed, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void called(uint64_t id, unsigned cpu, int64_t number) {
    if (number == AARCH64_GETPPID) fprintf(stderr, "instructions %" PRIu64 "\n", instructions);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return 0;
}
