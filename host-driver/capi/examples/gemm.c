/* Lists the metacommands, and multiplies two small matrices with one of them. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <bennu.h>

#define MOST_BINDINGS 8

static void check(BennuStatus status) {
  if (status != BENNU_STATUS_OK) {
    fprintf(stderr, "error: %s\n", bennu_last_error());
    exit(1);
  }
}

static void list_metacommands(void) {
  for (size_t index = 0; index < bennu_metacommand_count(); index++) {
    BennuMetacommand metacommand = {.struct_size = sizeof metacommand};
    check(bennu_metacommand_describe(index, &metacommand));
    printf("%s:", metacommand.name);
    for (size_t at = 0; at < metacommand.parameter_counts[BENNU_STAGE_CREATION]; at++) {
      BennuParameter parameter = {.struct_size = sizeof parameter};
      check(bennu_metacommand_parameter(metacommand.name, BENNU_STAGE_CREATION, at, &parameter));
      printf(parameter.is_required ? " %s" : " [%s]", parameter.name);
    }
    printf("\n");
  }
}

int main(int argc, char **argv) {
  const int8_t a[2][3] = {{1, 2, 3}, {4, 5, 6}}, b[3][2] = {{1, 0}, {0, 1}, {10, -10}};
  const char *settings[] = {"a=int8[2,3]", "b=int8[3,2]", argc > 1 ? argv[1] : "activation=none"};
  BennuDevice *device;
  BennuOperator *gemm;
  BennuCommandList *list;
  BennuBuffer *persistent = NULL, *out = NULL;

  list_metacommands();
  check(bennu_operator_create("gemm", settings, 3, &gemm));
  check(bennu_device_open(NULL, &device));
  check(bennu_command_list_create(&list));

  for (int stage = BENNU_STAGE_INITIALIZATION; stage <= BENNU_STAGE_EXECUTION; stage++) {
    const char *names[MOST_BINDINGS];
    BennuBuffer *buffers[MOST_BINDINGS];
    size_t count;
    check(bennu_operator_binding_count(gemm, stage, &count));
    for (size_t at = 0; at < count; at++) {
      BennuBinding binding = {.struct_size = sizeof binding};
      check(bennu_operator_binding(gemm, stage, at, &binding));
      names[at] = binding.name;
      if (persistent && !strcmp(binding.name, "persistent")) {
        buffers[at] = persistent;
        continue;
      }
      check(bennu_buffer_create(device, binding.size, &buffers[at]));
      if (!strcmp(binding.name, "a")) check(bennu_buffer_write(buffers[at], 0, a, sizeof a));
      if (!strcmp(binding.name, "b")) check(bennu_buffer_write(buffers[at], 0, b, sizeof b));
      if (!strcmp(binding.name, "persistent")) persistent = buffers[at];
      if (!strcmp(binding.name, "out")) out = buffers[at];
    }
    check(stage == BENNU_STAGE_INITIALIZATION
              ? bennu_command_list_initialize(list, gemm, names, buffers, count)
              : bennu_command_list_execute(list, gemm, names, buffers, count));
    for (size_t at = 0; at < count; at++)
      if (buffers[at] != persistent && buffers[at] != out) bennu_buffer_free(buffers[at]);
  }

  BennuCommandBuffer *commands;
  BennuSubmission *submission;
  BennuStatistics statistics = {.struct_size = sizeof statistics};
  int32_t c[2][2];
  check(bennu_command_list_close(list, device, &commands));
  check(bennu_command_buffer_submit(commands, &submission));
  check(bennu_submission_wait(submission, &statistics));
  check(bennu_buffer_read(out, 0, c, sizeof c));
  printf("%d %d, %d %d in %llu modelled cycles\n", c[0][0], c[0][1], c[1][0], c[1][1],
         (unsigned long long)statistics.cycles);

  bennu_submission_free(submission);
  bennu_command_buffer_free(commands);
  bennu_command_list_free(list);
  bennu_buffer_free(out);
  bennu_buffer_free(persistent);
  bennu_operator_free(gemm);
  bennu_device_free(device);
  return 0;
}
