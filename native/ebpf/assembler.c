#include "assembler.h"

#include <assert.h>
#include <stdbool.h>

enum { INSTRUCTIONS_MAX = 1024, LABELS_MAX = 64 };

static struct bpf_insn instructions[INSTRUCTIONS_MAX];
static int count;
static int places[LABELS_MAX];
static int labels;

static void emit(int code, int to, int from, int16_t offset, int32_t value) {
  assert(count < INSTRUCTIONS_MAX);
  instructions[count++] = (struct bpf_insn){code, to, from, offset, value};
}

static void emit_wide(enum reg to, int meaning, uint64_t value) {
  emit(BPF_LD | BPF_DW | BPF_IMM, to, meaning, 0, (uint32_t)value);
  emit(0, 0, 0, 0, value >> 32);
}

void set(enum reg to, int32_t value) { compute(BPF_MOV, to, value); }

void set_wide(enum reg to, uint64_t value) { emit_wide(to, 0, value); }

void set_map(enum reg to, int map) { emit_wide(to, BPF_PSEUDO_MAP_FD, map); }

void copy(enum reg to, enum reg from) { combine(BPF_MOV, to, from); }

void point(enum reg to, enum reg base, int32_t offset) {
  copy(to, base);
  compute(BPF_ADD, to, offset);
}

void compute(int operation, enum reg to, int32_t value) { emit(BPF_ALU64 | operation | BPF_K, to, 0, 0, value); }

void combine(int operation, enum reg to, enum reg other) { emit(BPF_ALU64 | operation | BPF_X, to, other, 0, 0); }

void load(int size, enum reg to, enum reg base, int16_t offset) { emit(BPF_LDX | BPF_MEM | size, to, base, offset, 0); }

void store(int size, enum reg base, int16_t offset, enum reg from) {
  emit(BPF_STX | BPF_MEM | size, base, from, offset, 0);
}

void store_value(int size, enum reg base, int16_t offset, int32_t value) {
  emit(BPF_ST | BPF_MEM | size, base, 0, offset, value);
}

void add_atomically(enum reg address, enum reg amount) { emit(BPF_STX | BPF_XADD | BPF_DW, address, amount, 0, 0); }

void call(enum bpf_func_id helper) { emit(BPF_JMP | BPF_CALL, 0, 0, 0, helper); }

void leave(void) {
  set(R0, 0);
  emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

label new_label(void) {
  assert(labels < LABELS_MAX);
  return labels++;
}

void place(label here) { places[here] = count; }

// Until `assemble`, a jump's offset holds its label.
void jump(label to) { emit(BPF_JMP | BPF_JA, 0, 0, to, 0); }

void jump_if(enum reg left, int test, int32_t value, label to) { emit(BPF_JMP | test | BPF_K, left, 0, to, value); }

void jump_if_register(enum reg left, int test, enum reg right, label to) {
  emit(BPF_JMP | test | BPF_X, left, right, to, 0);
}

static bool is_jump(int code) {
  return BPF_CLASS(code) == BPF_JMP && BPF_OP(code) != BPF_CALL && BPF_OP(code) != BPF_EXIT;
}

struct code assemble(void) {
  for (int i = 0; i < count; i++) {
    if (is_jump(instructions[i].code)) instructions[i].off = places[instructions[i].off] - (i + 1);
  }
  return (struct code){instructions, count};
}
