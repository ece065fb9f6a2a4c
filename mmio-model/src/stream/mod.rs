//! The stream network: switches, the routes through them, and the words on those routes.

mod control;
mod fifo;
mod flow;
mod packets;
mod routes;
mod switch;
mod taps;

pub(crate) use control::ControlHandler;
pub(crate) use flow::{Demand, Endpoints, Flows, Supply};
pub(crate) use packets::Routing;
pub(crate) use switch::{NODES_PER_TILE, Socket, Switch};
pub(crate) use taps::Tap;
