// Holds the library to what its header promises. It runs among the files that c.rs writes.

#include <bennu.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTES 1024
#define EXPECT(holds) expect(holds, #holds)
#define OK(call) EXPECT((call) == BENNU_STATUS_OK)
#define FAILS(call, status, phrase) EXPECT((call) == BENNU_STATUS_##status && strstr(bennu_last_error(), phrase))

static BennuDevice *device;

static void expect(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "not true: %s\nthe last error: %s\n", what, bennu_last_error());
  exit(EXIT_FAILURE);
}

typedef struct {
  BennuXclbin *xclbin;
  BennuControlCode *code;
  BennuContext *context;
  BennuBuffer *buffers[2];
  BennuCommand *command;
} Application;

static Application load(const char *name, const BennuContextOptions *options) {
  static char bytes[1 << 16], path[64];
  Application it;
  for (int is_code = 0; is_code < 2; is_code++) {
    snprintf(path, sizeof path, "%s.%s", name, is_code ? "bin" : "xclbin");
    FILE *file = fopen(path, "rb");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    OK(is_code ? bennu_control_code_create(bytes, size, &it.code) : bennu_xclbin_create(bytes, size, &it.xclbin));
  }
  OK(bennu_context_create(device, it.xclbin, options, &it.context));
  for (int index = 0; index < 2; index++) OK(bennu_buffer_create(device, BYTES, &it.buffers[index]));
  OK(bennu_command_create(it.context, "fixture", it.code, it.buffers, 2, &it.command));
  return it;
}

static void unload(Application it) {
  bennu_context_free(it.context);
  bennu_xclbin_free(it.xclbin);
  bennu_control_code_free(it.code);
  for (int index = 0; index < 2; index++) bennu_buffer_free(it.buffers[index]);
  bennu_command_free(it.command);
}

static void wrong_arguments_are_named(void) {
  Application copy = load("copy", NULL);
  BennuDevice *other = device;
  FAILS(bennu_device_open("modle", &other), INVALID_ARGUMENT, "modle");
  EXPECT(other == NULL);
  FAILS(bennu_device_open(NULL, NULL), INVALID_ARGUMENT, "`out` is null");
  BennuXclbin *xclbin;
  FAILS(bennu_xclbin_create(NULL, 4, &xclbin), INVALID_ARGUMENT, "`bytes` is null");
  FAILS(bennu_xclbin_create("junk", 4, &xclbin), INVALID_FILE, "xclbin");

  BennuContext *context;
  BennuContextOptions options = {.priority = 9};
  FAILS(bennu_context_create(device, copy.xclbin, &options, &context), INVALID_ARGUMENT, "struct_size");
  options.struct_size = sizeof options;
  FAILS(bennu_context_create(device, copy.xclbin, &options, &context), INVALID_ARGUMENT, "priority 9");

  BennuBuffer *buffer, *with_null[] = {copy.buffers[0], NULL};
  FAILS(bennu_buffer_create(device, SIZE_MAX, &buffer), OUT_OF_RESOURCES, "bytes in one buffer");
  FAILS(bennu_buffer_slice(copy.buffers[0], 4, SIZE_MAX, &buffer), INVALID_ARGUMENT, "no slice");
  FAILS(bennu_buffer_write(copy.buffers[0], BYTES - 1, "ab", 2), INVALID_ARGUMENT, "not within");
  FAILS(bennu_buffer_read(copy.buffers[0], 0, NULL, 2), INVALID_ARGUMENT, "`bytes` is null");

  BennuCommand *command;
  FAILS(bennu_command_create(copy.context, NULL, copy.code, with_null, 2, &command), INVALID_ARGUMENT, "buffers[1]");
  FAILS(bennu_command_create(copy.context, NULL, copy.code, with_null, 1, &command), INVALID_ARGUMENT, "missing");
  FAILS(bennu_command_create(copy.context, "other", copy.code, NULL, 0, &command), INVALID_ARGUMENT, "no kernel");
  FAILS(bennu_fence_wait(NULL, 0), INVALID_ARGUMENT, "`fence` is null");
  bennu_fence_free(NULL);
  unload(copy);
}

static void a_mapping_holds_off_commands(void) {
  Application copy = load("copy", NULL);
  BennuMapping *mapping;
  BennuFence *fence;
  OK(bennu_buffer_map(copy.buffers[0], true, &mapping));
  memset(bennu_mapping_data(mapping), '-', BYTES);
  FAILS(bennu_queue_submit(copy.context, copy.command, &fence), BUSY, "buffer 0");
  bennu_mapping_free(mapping);
  OK(bennu_buffer_write(copy.buffers[0], 7, "abc", 3));
  OK(bennu_queue_submit(copy.context, copy.command, &fence));
  bennu_fence_free(fence);

  BennuBuffer *part;
  size_t size;
  char text[6] = "";
  OK(bennu_buffer_slice(copy.buffers[1], 4, 8, &part));
  OK(bennu_buffer_size(part, &size));
  OK(bennu_buffer_read(part, 2, text, 5));
  EXPECT(size == 8 && strcmp(text, "-abc-") == 0);
  OK(bennu_buffer_map(part, false, &mapping));
  bennu_buffer_free(part);
  unload(copy);
  EXPECT(memcmp(bennu_mapping_data(mapping), "---abc--", 8) == 0);
  bennu_mapping_free(mapping);
}

static void a_timeline_orders_a_chain(void) {
  Application copy = load("copy", NULL);
  BennuTimeline *timeline;
  BennuFence *opened, *ran, *signalled;
  BennuCommand *chain, *twice[] = {copy.command, copy.command};
  OK(bennu_command_chain(twice, 2, &chain));
  OK(bennu_timeline_create(device, &timeline));
  OK(bennu_timeline_fence(timeline, 1, &opened));
  OK(bennu_timeline_fence(timeline, 2, &signalled));
  OK(bennu_queue_wait_for(copy.context, opened));
  OK(bennu_queue_submit(copy.context, chain, &ran));
  OK(bennu_queue_signal(copy.context, timeline, 2));
  FAILS(bennu_fence_wait(ran, 1000000), PENDING, "not ended");
  OK(bennu_timeline_signal(timeline, 1));
  OK(bennu_fence_wait(signalled, BENNU_FOREVER));
  OK(bennu_fence_wait(ran, 0));

  uint64_t value;
  BennuStatistics statistics = {.struct_size = sizeof statistics};
  OK(bennu_timeline_value(timeline, &value));
  OK(bennu_fence_statistics(ran, &statistics));
  EXPECT(value == 2 && statistics.cycles >= 2 * BYTES / 4);
  bennu_fence_free(opened);
  bennu_fence_free(ran);
  bennu_fence_free(signalled);
  bennu_timeline_free(timeline);
  bennu_command_free(chain);
  unload(copy);
}

static void a_failure_has_its_status_and_diagnosis(const char *name, BennuStatus status) {
  BennuContextOptions options = {.struct_size = sizeof options, .cycle_budget = 100000};
  Application broken = load(name, &options);
  BennuFence *fence;
  char byte;
  OK(bennu_queue_submit(broken.context, broken.command, &fence));
  EXPECT(bennu_fence_wait(fence, BENNU_FOREVER) == status && strstr(bennu_last_error(), "(0, "));
  EXPECT(bennu_buffer_read(broken.buffers[1], 0, &byte, 1) == status);
  bennu_fence_free(fence);
  unload(broken);
}

int main(void) {
  OK(bennu_device_open("model", &device));
  wrong_arguments_are_named();
  a_mapping_holds_off_commands();
  a_timeline_orders_a_chain();
  a_failure_has_its_status_and_diagnosis("deadlock", BENNU_STATUS_DEADLOCK);
  a_failure_has_its_status_and_diagnosis("spin", BENNU_STATUS_TIMEOUT);
  a_failure_has_its_status_and_diagnosis("fault", BENNU_STATUS_FAULT);
  bennu_device_free(device);
  puts(bennu_version());
}
