// A small assembler that builds the eBPF program at run time, so that installing Lorica needs no eBPF compiler.
#pragma once
#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>

// A helper call takes its arguments in R1 to R5, clobbers them, and returns in R0. R6 to R9 are preserved. FRAME is
// the frame pointer, so stack slots have negative offsets.
enum reg { R0, R1, R2, R3, R4, R5, R6, R7, R8, R9, FRAME };

typedef int label;

struct code {
  const struct bpf_insn *instructions;
  size_t count;
};

void set(enum reg to, int32_t value);
void set_wide(enum reg to, uint64_t value);
void set_map(enum reg to, int map);
void copy(enum reg to, enum reg from);
void point(enum reg to, enum reg base, int32_t offset); // to = base + offset

// `operation` is an ALU operation such as BPF_ADD. `size` is BPF_B, BPF_W or BPF_DW.
void compute(int operation, enum reg to, int32_t value);
void combine(int operation, enum reg to, enum reg other);
void load(int size, enum reg to, enum reg base, int16_t offset);
void store(int size, enum reg base, int16_t offset, enum reg from);
void store_value(int size, enum reg base, int16_t offset, int32_t value);
void add_atomically(enum reg address, enum reg amount);
void call(enum bpf_func_id helper);
void leave(void); // Returns 0 from the program.

// `test` is a comparison such as BPF_JEQ. A label may be used before it is placed.
label new_label(void);
void place(label here);
void jump(label to);
void jump_if(enum reg left, int test, int32_t value, label to);
void jump_if_register(enum reg left, int test, enum reg right, label to);

struct code assemble(void);
