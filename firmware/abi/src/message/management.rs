//! Messages of the management channel.

use super::Status;
use crate::mailbox::Channel;

codes! {
    /// A run-time setting of the firmware.
    struct Setting {
        /// Whether idle columns' clocks are stopped.
        CLOCK_GATING = 1,
        /// Whether a context loads its own PDIs.
        PDI_LOAD_MODE = 2,
        /// Whether debug buffers may be registered.
        DEBUG_BUFFER = 4,
    }
}

codes! {
    /// Whose command goes first on shared columns.
    struct Priority {
        /// The highest.
        REALTIME = 1,
        /// Above normal.
        HIGH = 2,
        /// The default.
        NORMAL = 3,
        /// The lowest.
        LOW = 4,
    }
}

wire! {
    /// The response to a request that returns nothing else.
    struct StatusResponse[4] {
        /// How the request ended.
        status: Status,
    }

    /// Asks for a context on a range of columns.
    struct CreateContext[28] {
        /// The driver sends 1.
        array_type: u32,
        /// The first physical column.
        start_column: u8,
        /// The number of columns.
        columns: u8,
        /// How many of them the application does not need.
        unused_columns: u8,
        /// Zero.
        reserved: u8,
        /// The number of channels wanted; the driver sends 1.
        channels: u8,
        /// Zero.
        reserved_1: u8,
        /// The address space of the context's buffers.
        pasid: u16,
        /// Zero.
        padding: [u32; 2],
        /// Zero.
        secure_target: u32,
        /// Its priority.
        priority: Priority,
    }

    /// A new context and its channel.
    struct CreateContextResponse[76] {
        /// How the request ended.
        status: Status,
        /// The context's id.
        context: u32,
        /// The MSI-X vector of its channel.
        vector: u16,
        /// How many of `channels` are valid.
        channel_count: u8,
        /// Zero.
        reserved: u8,
        /// Where its rings are.
        channels: [Channel; 2],
    }

    /// Ends a context.
    struct DestroyContext[4] {
        /// The context's id.
        context: u32,
    }

    /// Places a context's heap, which it then sees at [`HEAP_ADDRESS`](crate::pci::HEAP_ADDRESS).
    struct MapHostBuffer[20] {
        /// The context's id.
        context: u32,
        /// The heap's host address.
        address: u64,
        /// Its size.
        bytes: u64,
    }

    /// Names the address space of the driver's own buffers.
    struct AssignManagementPasid[4] {
        /// The address space.
        pasid: u16,
        /// Zero.
        reserved: u16,
    }

    /// Prepares for power to be removed.
    struct Suspend[4] {
        /// Zero.
        reserved: u32,
    }

    /// Undoes [`Suspend`].
    struct Resume[4] {
        /// Zero.
        reserved: u32,
    }

    /// Asks for the protocol's version.
    struct GetProtocolVersion[4] {
        /// Zero.
        reserved: u32,
    }

    /// The protocol's version.
    struct ProtocolVersion[12] {
        /// How the request ended.
        status: Status,
        /// Must be the driver's.
        major: u32,
        /// Selects optional messages.
        minor: u32,
    }

    /// Asks for the firmware's version.
    struct GetFirmwareVersion[4] {
        /// Zero.
        reserved: u32,
    }

    /// The firmware's version.
    struct FirmwareVersion[20] {
        /// How the request ended.
        status: Status,
        /// The first number.
        major: u32,
        /// The second number.
        minor: u32,
        /// The third number.
        patch: u32,
        /// The fourth number.
        build: u32,
    }

    /// Asks for the version of the array's architecture.
    struct QueryArrayVersion[4] {
        /// Zero.
        reserved: u32,
    }

    /// The version of the array's architecture.
    struct ArrayVersion[8] {
        /// How the request ended.
        status: Status,
        /// The first number.
        major: u16,
        /// The second number.
        minor: u16,
    }

    /// Asks for a description of the array.
    struct QueryTileInfo[4] {
        /// Zero.
        reserved: u32,
    }

    /// One figure for each kind of tile.
    struct PerTileKind[6] {
        /// For compute tiles.
        compute: u16,
        /// For memory tiles.
        memory: u16,
        /// For interface tiles.
        interface: u16,
    }

    /// A description of the array.
    struct TileInfo[48] {
        /// How the request ended.
        status: Status,
        /// The size of one column's status dump.
        column_status_bytes: u32,
        /// This description's major version.
        major: u16,
        /// This description's minor version.
        minor: u16,
        /// The number of columns.
        columns: u16,
        /// The number of rows.
        rows: u16,
        /// The number of rows of each kind.
        row_count: PerTileKind,
        /// The lowest row of each kind.
        first_row: PerTileKind,
        /// DMA channels in each direction.
        dma_channels: PerTileKind,
        /// Locks in a tile.
        locks: PerTileKind,
        /// Event status registers in a module.
        event_registers: PerTileKind,
        /// Zero.
        reserved: u16,
    }

    /// Changes a setting.
    struct SetRuntimeConfig[12] {
        /// Which one.
        setting: Setting,
        /// Its new value.
        value: u64,
    }

    /// Reads a setting.
    struct GetRuntimeConfig[4] {
        /// Which one.
        setting: Setting,
    }

    /// The value of a setting.
    struct RuntimeConfig[12] {
        /// How the request ended.
        status: Status,
        /// The value.
        value: u64,
    }

    /// Lends a buffer for the report of a later error.
    struct RegisterAsyncEvent[12] {
        /// Its address in the management address space.
        address: u64,
        /// Its size.
        bytes: u32,
    }

    /// Says that a lent buffer now holds a report.
    struct AsyncEvent[8] {
        /// How the request ended.
        status: Status,
        /// 0 for an array error, 1 for a firmware exception.
        kind: u32,
    }

    /// What starts the report of an [`AsyncEvent`].
    struct ErrorReport[12] {
        /// How many [`ArrayError`]s follow.
        count: u32,
        /// Zero if that is all of them.
        result: u32,
        /// Zero.
        reserved: u32,
    }

    /// An error event in an [`ErrorReport`].
    struct ArrayError[12] {
        /// The tile's row.
        row: u8,
        /// Its physical column.
        column: u8,
        /// Zero.
        padding: u16,
        /// 0 for a memory module or a memory tile, 1 for a core, 2 for an interface tile.
        module: u32,
        /// The event's number in that module.
        event: u32,
    }
}
