/* Bennu's queue API for C. cbindgen writes this file from the crate bennu-capi: do not edit it.
 *
 * - A function that returns a BennuStatus fails without effect, and bennu_last_error() says why. A null pointer
 *   where one is needed is BENNU_STATUS_INVALID_ARGUMENT.
 * - A function that makes a handle stores it in its last argument, or NULL if it fails.
 * - Handles may be shared between threads and freed in any order. Freeing NULL does nothing.
 * - A structure starts with `struct_size`, which the caller sets to its sizeof, so that it can grow.
 */

#ifndef BENNU_H
#define BENNU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Below normal.
#define BENNU_PRIORITY_LOW -1

// The default.
#define BENNU_PRIORITY_NORMAL 0

// Above normal.
#define BENNU_PRIORITY_HIGH 1

// The highest.
#define BENNU_PRIORITY_REALTIME 2

// A timeout that never runs out.
#define BENNU_FOREVER -1

// Types, shapes and options.
#define BENNU_STAGE_CREATION 0

// Once, to pack the weights.
#define BENNU_STAGE_INITIALIZATION 1

// Any number of times after that.
#define BENNU_STAGE_EXECUTION 2

// How a call or a command ended. Later versions may add values.
typedef enum BennuStatus {
  // Success.
  BENNU_STATUS_OK = 0,
  // The wait ran out before the fence ended.
  BENNU_STATUS_PENDING = 1,
  // The arguments or the settings are wrong, or do not fit together.
  BENNU_STATUS_INVALID_ARGUMENT = 2,
  // The bytes are no sound xclbin, control code or firmware for this device.
  BENNU_STATUS_INVALID_FILE = 3,
  // There are not enough contexts, columns or bytes.
  BENNU_STATUS_OUT_OF_RESOURCES = 4,
  // A mapping of the buffer is in the way.
  BENNU_STATUS_BUSY = 5,
  // The device is missing, or cannot do that.
  BENNU_STATUS_UNAVAILABLE = 6,
  // The firmware would not run the overlay or the control code.
  BENNU_STATUS_REJECTED = 7,
  // The command made the array do something illegal, or something that is not modelled.
  BENNU_STATUS_FAULT = 8,
  // The command waits for something that can never happen.
  BENNU_STATUS_DEADLOCK = 9,
  // The command used up its cycle budget.
  BENNU_STATUS_TIMEOUT = 10,
  // The fence's context or timeline was freed, or a fence that its queue waited for failed.
  BENNU_STATUS_CANCELLED = 11,
  // The device was reset, or has stopped working.
  BENNU_STATUS_DEVICE_FAILED = 12,
  // A bug in Bennu. Free the handles that the call was given.
  BENNU_STATUS_INTERNAL = 13,
} BennuStatus;

// Bytes that the commands of any context of a device read and write.
typedef struct BennuBuffer BennuBuffer;

// A run of a kernel, or a chain of them, checked once and submitted any number of times.
typedef struct BennuCommand BennuCommand;

// A closed list, with a context of its own. It can be submitted any number of times.
typedef struct BennuCommandBuffer BennuCommandBuffer;

// Operators' initializations and executions, recorded in order.
typedef struct BennuCommandList BennuCommandList;

// An application on its columns, and the queue of its commands.
typedef struct BennuContext BennuContext;

// The operations of one run. It belongs to no device.
typedef struct BennuControlCode BennuControlCode;

// An NPU. Each model that is opened is a separate chip.
typedef struct BennuDevice BennuDevice;

// The end of a submission, or a timeline's reaching of a value.
typedef struct BennuFence BennuFence;

// The host's access to a buffer's own bytes. While it lives, no command that uses the buffer can be submitted.
typedef struct BennuMapping BennuMapping;

// A metacommand for certain types, shapes and options. It belongs to no device and holds no weights.
typedef struct BennuOperator BennuOperator;

// One submission of a command buffer.
typedef struct BennuSubmission BennuSubmission;

// A 64-bit counter that the host or any queue of a device raises.
typedef struct BennuTimeline BennuTimeline;

// An overlay and its kernels. It belongs to no device.
typedef struct BennuXclbin BennuXclbin;

// Settings of a context. A field that is zero has its default.
typedef struct BennuContextOptions {
  // The size of this structure.
  size_t struct_size;
  // What errors call the context.
  const char *name;
  // The modelled cycles after which a command is a timeout.
  uint64_t cycle_budget;
  // A BENNU_PRIORITY value: whose command goes next on shared columns.
  int32_t priority;
  // Whether to have columns that no other context uses, so that the tiles keep their state.
  bool exclusive;
} BennuContextOptions;

// What a command did, as modelled.
typedef struct BennuStatistics {
  // The size of this structure.
  size_t struct_size;
  // Array cycles from the start of the control code to its end.
  uint64_t cycles;
  // Array cycles spent before that in loading the overlay. Unless it is zero, the tiles have lost their state.
  uint64_t load_cycles;
  // Bundles issued by all cores of the context.
  uint64_t bundles;
} BennuStatistics;

// An operator that the array can run. Its strings last for ever.
typedef struct BennuMetacommand {
  // The size of this structure.
  size_t struct_size;
  // Such as "gemm".
  const char *name;
  // What it computes.
  const char *summary;
  // How many parameters it has, by BENNU_STAGE value.
  size_t parameter_counts[3];
} BennuMetacommand;

// A parameter of one stage of a metacommand. Its strings last for ever.
typedef struct BennuParameter {
  // The size of this structure.
  size_t struct_size;
  // Its name.
  const char *name;
  // "tensor", "flag", "integer", "integers", "real" or "choice"; or for a buffer "input" or "output".
  const char *kind;
  // What it means.
  const char *summary;
  // Whether every operator of the metacommand needs it.
  bool is_required;
} BennuParameter;

// A buffer that one stage of an operator takes. Its strings last for ever.
typedef struct BennuBinding {
  // The size of this structure.
  size_t struct_size;
  // The parameter's name.
  const char *name;
  // The least size of the buffer, in bytes.
  size_t size;
  // Whether the stage writes it.
  bool is_output;
  // Such as "int8", or NULL for the persistent and the temporary buffer.
  const char *data_type;
  // How many axes the tensor has.
  size_t rank;
  // The length of each.
  size_t shape[8];
} BennuBinding;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Why this thread's last failed call failed, with the diagnosis if a command did. It is never null, and lasts until
// the thread's next failure.
const char *bennu_last_error(void);

// The library's version, such as "0.1.0".
const char *bennu_version(void);

// Opens "model", or a real NPU such as "accel0". With a null `name`, BENNU_DEVICE chooses, and by default it is
// the model. The model's settings come from the environment.
enum BennuStatus bennu_device_open(const char *name,
                                   struct BennuDevice **out);

// Frees the handle. The device runs on until all that was made from it is freed too.
void bennu_device_free(struct BennuDevice *device);

// Checks and copies the `size` bytes of an .xclbin file.
enum BennuStatus bennu_xclbin_create(const void *bytes, size_t size, struct BennuXclbin **out);

// Frees an xclbin. Its contexts go on.
void bennu_xclbin_free(struct BennuXclbin *xclbin);

// Checks and copies the `size` bytes of a control-code file: binary, hexadecimal text or ELF.
enum BennuStatus bennu_control_code_create(const void *bytes,
                                           size_t size,
                                           struct BennuControlCode **out);

// The bytes that the code needs in the buffer of this `index`: 0 if it does not use that.
enum BennuStatus bennu_control_code_buffer_size(const struct BennuControlCode *code,
                                                size_t index,
                                                uint64_t *out);

// Frees control code. Its commands go on.
void bennu_control_code_free(struct BennuControlCode *code);

// Gives an application columns. `options` may be null. A seventh context is refused.
enum BennuStatus bennu_context_create(const struct BennuDevice *device,
                                      const struct BennuXclbin *xclbin,
                                      const struct BennuContextOptions *options,
                                      struct BennuContext **out);

// Frees the handle. Once its commands are freed too, the columns are, and submissions that have not ended are
// cancelled.
void bennu_context_free(struct BennuContext *context);

// Makes a buffer of `size` zeros.
enum BennuStatus bennu_buffer_create(const struct BennuDevice *device,
                                     size_t size,
                                     struct BennuBuffer **out);

// Makes a sub-buffer over `size` of the same bytes, from an `offset` that is a multiple of 4.
enum BennuStatus bennu_buffer_slice(const struct BennuBuffer *buffer,
                                    size_t offset,
                                    size_t size,
                                    struct BennuBuffer **out);

// The buffer's size in bytes.
enum BennuStatus bennu_buffer_size(const struct BennuBuffer *buffer, size_t *out);

// Waits for the commands that use the buffer, and copies `size` bytes into it at `offset`.
enum BennuStatus bennu_buffer_write(const struct BennuBuffer *buffer,
                                    size_t offset,
                                    const void *bytes,
                                    size_t size);

// Waits for the commands that use the buffer, and copies `size` bytes out of it from `offset`. If the last command
// that may have written them failed, this fails as it did.
enum BennuStatus bennu_buffer_read(const struct BennuBuffer *buffer,
                                   size_t offset,
                                   void *bytes,
                                   size_t size);

// Frees the handle. Commands, slices and mappings keep the bytes for as long as they need them.
void bennu_buffer_free(struct BennuBuffer *buffer);

// Waits for the commands that use the buffer, and maps it. One that is not `writable` fails as
// bennu_buffer_read() does; one that is excludes all others of the buffer and of its slices.
enum BennuStatus bennu_buffer_map(const struct BennuBuffer *buffer,
                                  bool writable,
                                  struct BennuMapping **out);

// The buffer's first byte, until the mapping is freed; null for a null mapping.
void *bennu_mapping_data(const struct BennuMapping *mapping);

// Ends the mapping.
void bennu_mapping_free(struct BennuMapping *mapping);

// Records a run of `code` on `count` buffers, in the kernel's order. `kernel` may be null unless the xclbin has
// several that differ.
enum BennuStatus bennu_command_create(const struct BennuContext *context,
                                      const char *kernel,
                                      const struct BennuControlCode *code,
                                      struct BennuBuffer *const *buffers,
                                      size_t count,
                                      struct BennuCommand **out);

// Joins `count` commands of one context into one, which no other context interrupts.
enum BennuStatus bennu_command_chain(struct BennuCommand *const *commands,
                                     size_t count,
                                     struct BennuCommand **out);

// Frees a command. Its submissions go on.
void bennu_command_free(struct BennuCommand *command);

// Adds a command to its context's queue, and returns at once. Only the fence tells how the command ends.
enum BennuStatus bennu_queue_submit(const struct BennuContext *context,
                                    const struct BennuCommand *command,
                                    struct BennuFence **out);

// Waits for the fence, and returns how it ended, as often as it is asked; or BENNU_STATUS_PENDING after
// `timeout_ns`. A timeout of zero only looks, and one below zero never runs out.
enum BennuStatus bennu_fence_wait(const struct BennuFence *fence,
                                  int64_t timeout_ns);

// What the fence's command has done so far.
enum BennuStatus bennu_fence_statistics(const struct BennuFence *fence,
                                        struct BennuStatistics *statistics);

// Frees a fence. Its command goes on.
void bennu_fence_free(struct BennuFence *fence);

// Holds back whatever the context is given from now on until `fence` has ended, and returns at once. If the fence
// fails, the next command or signal is cancelled.
enum BennuStatus bennu_queue_wait_for(const struct BennuContext *context,
                                      const struct BennuFence *fence);

// Makes a counter at 0.
enum BennuStatus bennu_timeline_create(const struct BennuDevice *device,
                                       struct BennuTimeline **out);

// The highest value signalled so far.
enum BennuStatus bennu_timeline_value(const struct BennuTimeline *timeline, uint64_t *out);

// Raises the counter to `value`, unless it is that high already.
enum BennuStatus bennu_timeline_signal(const struct BennuTimeline *timeline, uint64_t value);

// Makes a fence that ends once the counter is at least `value`.
enum BennuStatus bennu_timeline_fence(const struct BennuTimeline *timeline,
                                      uint64_t value,
                                      struct BennuFence **out);

// Frees a timeline. Fences of values that no queue will signal are cancelled.
void bennu_timeline_free(struct BennuTimeline *timeline);

// Raises `timeline` to `value` once all that the context was given before has ended, and returns at once. The
// signal carries the queue's first failure since its previous one.
enum BennuStatus bennu_queue_signal(const struct BennuContext *context,
                                    const struct BennuTimeline *timeline,
                                    uint64_t value);

// How many metacommands there are.
size_t bennu_metacommand_count(void);

// Describes metacommand number `index`.
enum BennuStatus bennu_metacommand_describe(size_t index, struct BennuMetacommand *out);

// Describes parameter number `index` of one stage of the metacommand `name`.
enum BennuStatus bennu_metacommand_parameter(const char *name,
                                             int32_t stage,
                                             size_t index,
                                             struct BennuParameter *out);

// Builds the programs of the metacommand `name`, from `count` settings such as "a=int8[64,32]" and "shift=7".
// Settings that make sense but are not supported give BENNU_STATUS_UNAVAILABLE.
enum BennuStatus bennu_operator_create(const char *name,
                                       const char *const *settings,
                                       size_t count,
                                       struct BennuOperator **out);

// How many buffers a stage of the operator takes.
enum BennuStatus bennu_operator_binding_count(const struct BennuOperator *op,
                                              int32_t stage,
                                              size_t *out);

// Describes buffer number `index` of a stage of the operator.
enum BennuStatus bennu_operator_binding(const struct BennuOperator *op,
                                        int32_t stage,
                                        size_t index,
                                        struct BennuBinding *out);

// Frees an operator. Lists that have recorded it keep what they need.
void bennu_operator_free(struct BennuOperator *op);

// Makes an empty list.
enum BennuStatus bennu_command_list_create(struct BennuCommandList **out);

// Records the packing of an operator's weights into its persistent buffer, with `count` named buffers.
enum BennuStatus bennu_command_list_initialize(const struct BennuCommandList *list,
                                               const struct BennuOperator *op,
                                               const char *const *names,
                                               struct BennuBuffer *const *buffers,
                                               size_t count);

// Records one execution, with `count` named buffers. Its outputs must overlap none of the others.
enum BennuStatus bennu_command_list_execute(const struct BennuCommandList *list,
                                            const struct BennuOperator *op,
                                            const char *const *names,
                                            struct BennuBuffer *const *buffers,
                                            size_t count);

// Makes a context and commands for what the list holds now.
enum BennuStatus bennu_command_list_close(const struct BennuCommandList *list,
                                          const struct BennuDevice *device,
                                          struct BennuCommandBuffer **out);

// Frees a list. Command buffers that were made of it go on.
void bennu_command_list_free(struct BennuCommandList *list);

// Queues everything that was recorded, and returns at once.
enum BennuStatus bennu_command_buffer_submit(const struct BennuCommandBuffer *commands,
                                             struct BennuSubmission **out);

// Frees a command buffer and its context. Its submissions that have not ended are cancelled.
void bennu_command_buffer_free(struct BennuCommandBuffer *commands);

// Waits for a submission's end, and returns its first failure if it has one. `statistics` may be null.
enum BennuStatus bennu_submission_wait(const struct BennuSubmission *submission,
                                       struct BennuStatistics *statistics);

// Frees a submission. Its work goes on.
void bennu_submission_free(struct BennuSubmission *submission);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* BENNU_H */
