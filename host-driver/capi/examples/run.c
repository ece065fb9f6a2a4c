// Usage: run APP.xclbin CONTROL INPUT... OUTPUT
// Runs an application on the input files, and saves the buffer that follows them.

#include <bennu.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_BUFFERS 8

static void check(BennuStatus status) {
  if (status == BENNU_STATUS_OK) return;
  fprintf(stderr, "error: %s\n", bennu_last_error());
  exit(EXIT_FAILURE);
}

static void check_file(bool is_sound, const char *path) {
  if (is_sound) return;
  perror(path);
  exit(EXIT_FAILURE);
}

static void *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  check_file(file && fseek(file, 0, SEEK_END) == 0, path);
  *size = (size_t)ftell(file);
  rewind(file);
  void *bytes = malloc(*size + 1);
  check_file(bytes && fread(bytes, 1, *size, file) == *size && fclose(file) == 0, path);
  return bytes;
}

int main(int argc, char **argv) {
  if (argc < 4 || argc > 3 + MAX_BUFFERS) {
    fputs("usage: run APP.xclbin CONTROL INPUT... OUTPUT\n", stderr);
    return EXIT_FAILURE;
  }
  size_t size, inputs = (size_t)argc - 4;

  BennuXclbin *xclbin;
  void *bytes = read_file(argv[1], &size);
  check(bennu_xclbin_create(bytes, size, &xclbin));
  free(bytes);

  BennuControlCode *code;
  bytes = read_file(argv[2], &size);
  check(bennu_control_code_create(bytes, size, &code));
  free(bytes);

  BennuDevice *device;
  BennuContext *context;
  check(bennu_device_open(NULL, &device));
  check(bennu_context_create(device, xclbin, NULL, &context));

  BennuBuffer *buffers[MAX_BUFFERS];
  for (size_t index = 0; index < inputs; index++) {
    bytes = read_file(argv[3 + index], &size);
    check(bennu_buffer_create(device, size, &buffers[index]));
    check(bennu_buffer_write(buffers[index], 0, bytes, size));
    free(bytes);
  }
  uint64_t output_size;
  check(bennu_control_code_buffer_size(code, inputs, &output_size));
  check(bennu_buffer_create(device, output_size, &buffers[inputs]));

  BennuCommand *command;
  BennuFence *fence;
  check(bennu_command_create(context, NULL, code, buffers, inputs + 1, &command));
  check(bennu_queue_submit(context, command, &fence));
  check(bennu_fence_wait(fence, BENNU_FOREVER));

  BennuStatistics statistics = {.struct_size = sizeof statistics};
  check(bennu_fence_statistics(fence, &statistics));
  printf("%llu modelled cycles\n", (unsigned long long)statistics.cycles);

  BennuMapping *result;
  check(bennu_buffer_map(buffers[inputs], false, &result));
  const char *path = argv[argc - 1];
  FILE *file = fopen(path, "wb");
  check_file(file && fwrite(bennu_mapping_data(result), 1, output_size, file) == output_size, path);
  check_file(fclose(file) == 0, path);

  bennu_mapping_free(result);
  bennu_fence_free(fence);
  bennu_command_free(command);
  for (size_t index = 0; index <= inputs; index++) bennu_buffer_free(buffers[index]);
  bennu_context_free(context);
  bennu_device_free(device);
  bennu_control_code_free(code);
  bennu_xclbin_free(xclbin);
  return EXIT_SUCCESS;
}
