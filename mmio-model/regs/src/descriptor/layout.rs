//! Where each kind of tile keeps each part of a descriptor.

use crate::{Field, TileKind};

/// A field, and the word of the descriptor that holds it.
#[derive(Clone, Copy)]
pub(super) struct Place(pub usize, pub Field);

const ABSENT: Place = Place(0, Field::ABSENT);

pub(super) struct Layout {
    pub valid: Place,
    /// The address in words.
    pub address: Place,
    /// The bits of the address above those.
    pub address_high: Place,
    pub length: Place,
    pub steps: [Place; 4],
    pub wraps: [Place; 4],
    pub zeros_before: [Place; 4],
    pub zeros_after: [Place; 4],
    pub iteration_step: Place,
    pub iteration_wrap: Place,
    pub iteration_current: Place,
    pub has_packet: Place,
    pub packet_id: Place,
    pub packet_type: Place,
    pub out_of_order_id: Place,
    pub compression: Place,
    pub suppress_tlast: Place,
    pub has_next: Place,
    pub next: Place,
    pub has_acquire: Place,
    pub acquire_lock: Place,
    pub acquire_value: Place,
    pub release_lock: Place,
    pub release_value: Place,
    pub burst: Place,
    pub secure: Place,
    pub stream_id: Place,
    pub cache: Place,
    pub quality_of_service: Place,
}

impl Layout {
    pub const fn of(kind: TileKind) -> &'static Self {
        kind.select(&INTERFACE, &MEMORY, &COMPUTE)
    }
}

/// The place of a field of word 0 to 7, among the descriptor registers in scope.
macro_rules! at {
    (0, $field:ident) => {
        Place(0, dma_bd0_0::$field)
    };
    (1, $field:ident) => {
        Place(1, dma_bd0_1::$field)
    };
    (2, $field:ident) => {
        Place(2, dma_bd0_2::$field)
    };
    (3, $field:ident) => {
        Place(3, dma_bd0_3::$field)
    };
    (4, $field:ident) => {
        Place(4, dma_bd0_4::$field)
    };
    (5, $field:ident) => {
        Place(5, dma_bd0_5::$field)
    };
    (6, $field:ident) => {
        Place(6, dma_bd0_6::$field)
    };
    (7, $field:ident) => {
        Place(7, dma_bd0_7::$field)
    };
}

const COMPUTE: Layout = {
    use crate::fields::memory::*;
    Layout {
        valid: at!(5, VALID_BD),
        address: at!(0, BASE_ADDRESS),
        address_high: ABSENT,
        length: at!(0, BUFFER_LENGTH),
        steps: [at!(2, D0_STEPSIZE), at!(2, D1_STEPSIZE), at!(3, D2_STEPSIZE), ABSENT],
        wraps: [at!(3, D0_WRAP), at!(3, D1_WRAP), ABSENT, ABSENT],
        zeros_before: [ABSENT; 4],
        zeros_after: [ABSENT; 4],
        iteration_step: at!(4, ITERATION_STEPSIZE),
        iteration_wrap: at!(4, ITERATION_WRAP),
        iteration_current: at!(4, ITERATION_CURRENT),
        has_packet: at!(1, ENABLE_PACKET),
        packet_id: at!(1, PACKET_ID),
        packet_type: at!(1, PACKET_TYPE),
        out_of_order_id: at!(1, OUT_OF_ORDER_BD_ID),
        compression: at!(1, ENABLE_COMPRESSION),
        suppress_tlast: at!(5, TLAST_SUPPRESS),
        has_next: at!(5, USE_NEXT_BD),
        next: at!(5, NEXT_BD),
        has_acquire: at!(5, LOCK_ACQ_ENABLE),
        acquire_lock: at!(5, LOCK_ACQ_ID),
        acquire_value: at!(5, LOCK_ACQ_VALUE),
        release_lock: at!(5, LOCK_REL_ID),
        release_value: at!(5, LOCK_REL_VALUE),
        burst: ABSENT,
        secure: ABSENT,
        stream_id: ABSENT,
        cache: ABSENT,
        quality_of_service: ABSENT,
    }
};

const MEMORY: Layout = {
    use crate::fields::memory_tile::*;
    Layout {
        valid: at!(7, VALID_BD),
        address: at!(1, BASE_ADDRESS),
        address_high: ABSENT,
        length: at!(0, BUFFER_LENGTH),
        steps: [at!(2, D0_STEPSIZE), at!(3, D1_STEPSIZE), at!(4, D2_STEPSIZE), at!(5, D3_STEPSIZE)],
        wraps: [at!(2, D0_WRAP), at!(3, D1_WRAP), at!(4, D2_WRAP), ABSENT],
        zeros_before: [
            at!(1, D0_ZERO_BEFORE),
            at!(3, D1_ZERO_BEFORE),
            at!(4, D2_ZERO_BEFORE),
            ABSENT,
        ],
        zeros_after: [at!(5, D0_ZERO_AFTER), at!(5, D1_ZERO_AFTER), at!(5, D2_ZERO_AFTER), ABSENT],
        iteration_step: at!(6, ITERATION_STEPSIZE),
        iteration_wrap: at!(6, ITERATION_WRAP),
        iteration_current: at!(6, ITERATION_CURRENT),
        has_packet: at!(0, ENABLE_PACKET),
        packet_id: at!(0, PACKET_ID),
        packet_type: at!(0, PACKET_TYPE),
        out_of_order_id: at!(0, OUT_OF_ORDER_BD_ID),
        compression: at!(4, ENABLE_COMPRESSION),
        suppress_tlast: at!(2, TLAST_SUPPRESS),
        has_next: at!(1, USE_NEXT_BD),
        next: at!(1, NEXT_BD),
        has_acquire: at!(7, LOCK_ACQ_ENABLE),
        acquire_lock: at!(7, LOCK_ACQ_ID),
        acquire_value: at!(7, LOCK_ACQ_VALUE),
        release_lock: at!(7, LOCK_REL_ID),
        release_value: at!(7, LOCK_REL_VALUE),
        burst: ABSENT,
        secure: ABSENT,
        stream_id: ABSENT,
        cache: ABSENT,
        quality_of_service: ABSENT,
    }
};

const INTERFACE: Layout = {
    use crate::fields::shim::*;
    Layout {
        valid: at!(7, VALID_BD),
        address: at!(1, BASE_ADDRESS_LOW),
        address_high: at!(2, BASE_ADDRESS_HIGH),
        length: at!(0, BUFFER_LENGTH),
        steps: [at!(3, D0_STEPSIZE), at!(4, D1_STEPSIZE), at!(5, D2_STEPSIZE), ABSENT],
        wraps: [at!(3, D0_WRAP), at!(4, D1_WRAP), ABSENT, ABSENT],
        zeros_before: [ABSENT; 4],
        zeros_after: [ABSENT; 4],
        iteration_step: at!(6, ITERATION_STEPSIZE),
        iteration_wrap: at!(6, ITERATION_WRAP),
        iteration_current: at!(6, ITERATION_CURRENT),
        has_packet: at!(2, ENABLE_PACKET),
        packet_id: at!(2, PACKET_ID),
        packet_type: at!(2, PACKET_TYPE),
        out_of_order_id: at!(2, OUT_OF_ORDER_BD_ID),
        compression: ABSENT,
        suppress_tlast: at!(7, TLAST_SUPPRESS),
        has_next: at!(7, USE_NEXT_BD),
        next: at!(7, NEXT_BD),
        has_acquire: at!(7, LOCK_ACQ_ENABLE),
        acquire_lock: at!(7, LOCK_ACQ_ID),
        acquire_value: at!(7, LOCK_ACQ_VALUE),
        release_lock: at!(7, LOCK_REL_ID),
        release_value: at!(7, LOCK_REL_VALUE),
        burst: at!(4, BURST_LENGTH),
        secure: at!(3, SECURE_ACCESS),
        stream_id: at!(5, SMID),
        cache: at!(5, AXCACHE),
        quality_of_service: at!(5, AXQOS),
    }
};
