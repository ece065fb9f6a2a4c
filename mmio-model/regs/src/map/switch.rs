//! The registers of the stream switch.

use super::WORD;
use super::layout::{in_tile, layout};
use crate::{Slot, TileKind};

/// A register of a tile's stream switch. [`Port`](crate::Port) names the port numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SwitchRegister {
    /// A [`MasterConfig`](crate::MasterConfig).
    Master(u8),
    /// A [`SlaveConfig`](crate::SlaveConfig).
    Slave(u8),
    /// A [`Slot`].
    Slot {
        /// The slave port's number.
        slave: u8,
        /// Which of its four slots.
        slot: u8,
    },
    /// Two turns of an arbiter's deterministic merge: each a slave and a count of packets.
    MergeTurns {
        /// Arbiter 0 or 1.
        arbiter: u8,
        /// 0 for the first two turns, 1 for the last two.
        pair: u8,
    },
    /// Enables the deterministic merge of arbiter 0 or 1.
    MergeControl(u8),
    /// Four of the eight ports that raise events.
    EventPorts(u8),
    /// Parity errors seen, by port.
    ParityStatus,
    /// Makes ports send bad parity.
    ParityInjection,
    /// Errors in control packets.
    ControlPacketStatus,
    /// Whether the switch's adaptive clock is running.
    ClockGateStatus,
    /// How long that clock runs on while the switch is idle.
    ClockGatePeriod,
}

layout! {
    SwitchRegister, kind: TileKind;
    [Master(port)]
        at in_tile!(kind, core, stream_switch_master_config_tile_ctrl,
            stream_switch_master_config_dma0, stream_switch_master_config_aie_core0),
        for port in kind.masters(), by WORD;
    [Slave(port)]
        at in_tile!(kind, core, stream_switch_slave_config_tile_ctrl,
            stream_switch_slave_config_dma_0, stream_switch_slave_config_aie_core0),
        for port in kind.slaves(), by WORD;
    [Slot { slave, slot }]
        at in_tile!(kind, core, stream_switch_slave_tile_ctrl_slot0,
            stream_switch_slave_dma_0_slot0, stream_switch_slave_aie_core0_slot0),
        for slave in kind.slaves(), by 4 * WORD,
        for slot in Slot::PER_SLAVE, by WORD;
    [MergeTurns { arbiter, pair }]
        at in_tile!(kind, core, stream_switch_deterministic_merge_arb0_slave0_1),
        for arbiter in 2, by 4 * WORD,
        for pair in 2, by WORD;
    [MergeControl(arbiter)] at in_tile!(kind, core, stream_switch_deterministic_merge_arb0_ctrl),
        for arbiter in 2, by 4 * WORD;
    [EventPorts(word)] at in_tile!(kind, core, stream_switch_event_port_selection_0),
        for word in 2, by WORD;
    [ParityStatus] at in_tile!(kind, core, stream_switch_parity_status);
    [ParityInjection] at in_tile!(kind, core, stream_switch_parity_injection);
    [ControlPacketStatus]
        at in_tile!(kind, core, control_packet_handler_status,
            tile_control_packet_handler_status, tile_control_packet_handler_status);
    [ClockGateStatus] at in_tile!(kind, core, stream_switch_adaptive_clock_gate_status);
    [ClockGatePeriod] at in_tile!(kind, core, stream_switch_adaptive_clock_gate_abort_period);
}
