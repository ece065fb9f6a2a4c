//! Message bodies, byte for byte those of `aie2_msg_priv.h` in amd/xdna-driver.

mod codes;
mod context;
mod management;
mod status;

use zerocopy::{FromBytes, Immutable, IntoBytes};

pub use self::codes::*;
pub use self::context::*;
pub use self::management::*;
pub use self::status::*;

/// The protocol version, major and minor, that these messages make up.
pub const PROTOCOL_VERSION: [u32; 2] = [5, 8];
/// The size in words of the longest request or response.
pub const MAX_BODY_WORDS: usize = size_of::<ExecuteDpu>() / 4;

/// A message from the host, with the type of its answer.
pub trait Request: FromBytes + IntoBytes + Immutable {
    /// The opcode in its header.
    const OPCODE: Opcode;
    /// The answer, which has a [`Status`] at [`Opcode::status_offset`].
    type Response: FromBytes + IntoBytes + Immutable;
}

macro_rules! requests {
    ($($opcode:ident: $request:ty => $response:ty,)*) => {
        $(impl Request for $request {
            const OPCODE: Opcode = Opcode::$opcode;
            type Response = $response;
        })*

        impl Opcode {
            /// The size of the response. The driver insists on it even when a request fails.
            pub const fn response_bytes(self) -> usize {
                match self {
                    $(Self::$opcode => size_of::<$response>(),)*
                    _ => size_of::<StatusResponse>(),
                }
            }
        }
    };
}

impl Opcode {
    /// Where in the response its status is.
    pub const fn status_offset(self) -> usize {
        match self {
            Self::GET_TELEMETRY => core::mem::offset_of!(TelemetryResponse, status),
            _ => 0,
        }
    }
}

requests! {
    CREATE_CONTEXT: CreateContext => CreateContextResponse,
    DESTROY_CONTEXT: DestroyContext => StatusResponse,
    MAP_HOST_BUFFER: MapHostBuffer => StatusResponse,
    ASSIGN_MANAGEMENT_PASID: AssignManagementPasid => StatusResponse,
    SUSPEND: Suspend => StatusResponse,
    RESUME: Resume => StatusResponse,
    GET_PROTOCOL_VERSION: GetProtocolVersion => ProtocolVersion,
    GET_FIRMWARE_VERSION: GetFirmwareVersion => FirmwareVersion,
    QUERY_ARRAY_VERSION: QueryArrayVersion => ArrayVersion,
    QUERY_TILE_INFO: QueryTileInfo => TileInfo,
    SET_RUNTIME_CONFIG: SetRuntimeConfig => StatusResponse,
    GET_RUNTIME_CONFIG: GetRuntimeConfig => RuntimeConfig,
    REGISTER_ASYNC_EVENT: RegisterAsyncEvent => AsyncEvent,
    GET_TELEMETRY: GetTelemetry => TelemetryResponse,
    QUERY_COLUMN_STATUS: QueryColumnStatus => ColumnStatusResponse,
    CONFIGURE_CU: ConfigureCu => StatusResponse,
    EXECUTE_BUFFER: ExecuteBuffer => StatusResponse,
    EXECUTE_DPU: ExecuteDpu => StatusResponse,
    CHAIN_EXECUTE_BUFFER: ChainExecuteBuffer => ChainResponse,
    CHAIN_EXECUTE_DPU: ChainExecuteDpu => ChainResponse,
    CHAIN_EXECUTE_NPU: ChainExecuteNpu => ChainResponse,
    SYNC_BUFFER: SyncBuffer => StatusResponse,
    CONFIGURE_DEBUG_BUFFER: ConfigureDebugBuffer => StatusResponse,
}
