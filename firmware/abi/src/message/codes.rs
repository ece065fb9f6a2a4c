//! Opcodes and statuses.

codes! {
    /// What a message asks.
    struct Opcode {
        /// Gives columns and a channel to a new context.
        CREATE_CONTEXT = 0x2,
        /// Ends a context, even in the middle of a command.
        DESTROY_CONTEXT = 0x3,
        /// Writes counters into host memory.
        GET_TELEMETRY = 0x4,
        /// Makes a heap buffer coherent with the host.
        SYNC_BUFFER = 0x7,
        /// Runs a kernel whose arguments name the control code (`ERT_START_CU`).
        EXECUTE_BUFFER = 0xC,
        /// Dumps the state of columns into host memory.
        QUERY_COLUMN_STATUS = 0xD,
        /// Describes the array.
        QUERY_TILE_INFO = 0xE,
        /// Gives the version of the array's architecture.
        QUERY_ARRAY_VERSION = 0xF,
        /// Runs control code that the host has patched (`ERT_START_NPU`).
        EXECUTE_DPU = 0x10,
        /// Registers a context's compute units and their PDIs.
        CONFIGURE_CU = 0x11,
        /// Runs a list of `EXECUTE_BUFFER` commands.
        CHAIN_EXECUTE_BUFFER = 0x12,
        /// Runs a list of `EXECUTE_DPU` commands.
        CHAIN_EXECUTE_DPU = 0x13,
        /// Says where register dumps and timer records go.
        CONFIGURE_DEBUG_BUFFER = 0x14,
        /// Runs a list of commands of either kind; since protocol 5.8.
        CHAIN_EXECUTE_NPU = 0x18,
        /// Prepares for power to be removed.
        SUSPEND = 0x101,
        /// Undoes `SUSPEND`.
        RESUME = 0x102,
        /// Names the address space of the driver's own buffers.
        ASSIGN_MANAGEMENT_PASID = 0x103,
        /// Says where in host memory a context's heap lies.
        MAP_HOST_BUFFER = 0x106,
        /// Gives the firmware's version.
        GET_FIRMWARE_VERSION = 0x108,
        /// Changes a setting.
        SET_RUNTIME_CONFIG = 0x10A,
        /// Reads a setting.
        GET_RUNTIME_CONFIG = 0x10B,
        /// Lends a buffer; the response comes when there is an error to report in it.
        REGISTER_ASYNC_EVENT = 0x10C,
        /// Gives the protocol's version.
        GET_PROTOCOL_VERSION = 0x301,
    }
}

codes! {
    /// How a request ended.
    struct Status {
        /// The request was carried out.
        SUCCESS = 0,
        /// Arithmetic saturated.
        ARRAY_SATURATION_ERROR = 0x100_0001,
        /// A floating-point exception.
        ARRAY_FLOAT_ERROR = 0x100_0002,
        /// A stream or packet error.
        ARRAY_STREAM_ERROR = 0x100_0003,
        /// An access to an address that is out of range or unavailable.
        ARRAY_ACCESS_ERROR = 0x100_0004,
        /// An error on the memory-mapped bus.
        ARRAY_BUS_ERROR = 0x100_0005,
        /// A core met an instruction that it cannot execute.
        ARRAY_INSTRUCTION_ERROR = 0x100_0006,
        /// An uncorrectable memory error.
        ARRAY_ECC_ERROR = 0x100_0007,
        /// A lock overflowed or underflowed.
        ARRAY_LOCK_ERROR = 0x100_0008,
        /// A DMA channel failed.
        ARRAY_DMA_ERROR = 0x100_0009,
        /// A memory parity error.
        ARRAY_PARITY_ERROR = 0x100_000A,
        /// No context is free.
        NOT_AVAILABLE = 0x200_0003,
        /// A management request names something that does not exist.
        MANAGEMENT_INVALID_PARAMETER = 0x200_0004,
        /// A command is still running.
        BUSY = 0x200_0006,
        /// The command did not finish.
        APPLICATION_ERROR = 0x300_0001,
        /// The control code is malformed or cannot be carried out.
        INVALID_INSTRUCTION = 0x300_0002,
        /// The overlay could not be loaded.
        LOAD_PDI_FAILED = 0x300_0003,
        /// A message or a buffer that it names is too short or not mapped.
        INVALID_INPUT_BUFFER = 0x400_0001,
        /// The opcode is not known on this channel.
        INVALID_COMMAND = 0x400_0002,
        /// A field of the request is out of range.
        INVALID_PARAMETER = 0x400_0003,
        /// The request is not allowed in the present state.
        INVALID_OPERATION = 0x400_0006,
        /// No more event buffers can be registered.
        ASYNC_EVENTS_FULL = 0x400_0007,
    }
}
