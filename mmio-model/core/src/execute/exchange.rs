//! Locks, streams, the cascade and the tile's registers: what the core asks of the array.

use bennu_vector::{W, X};

use super::Operands;
use crate::operation::{Exchange, Half};
use crate::outside::Outside;
use crate::{Answer, Request};

const LOCKS: u32 = 64;
/// The bits of `srSS0`.
const STATUS_LAST: u32 = 1;
const STATUS_RECEIVED: u32 = 2;

#[inline]
pub(crate) fn execute<O: Outside>(
    operation: Exchange,
    operands: &mut Operands,
    outside: &mut O,
) -> Result<(), O::Interruption> {
    match operation {
        Exchange::Acquire | Exchange::Release if !operands.flag(2) => {}
        Exchange::Acquire | Exchange::Release => {
            let lock = (operands.scalar_or_immediate(0) % LOCKS) as u8;
            let value = operands.scalar(1).cast_signed();
            outside.ask(match operation {
                Exchange::Acquire => Request::Acquire { lock, value },
                _ => Request::Release { lock, value },
            })?;
        }
        Exchange::ReadRegister => {
            let answer = outside.ask(Request::ReadRegister { address: operands.scalar(0) })?;
            operands.set_scalar(0, if let Answer::Word(word) = answer { word } else { 0 });
        }
        Exchange::WriteRegister => {
            let (address, value) = (operands.scalar(0), operands.scalar(1));
            outside.ask(Request::WriteRegister { address, value })?;
        }
        Exchange::ReadStream { blocking } => {
            let (latch, status) = match outside.ask(Request::ReadStream { blocking })? {
                Answer::Stream { word, last } => {
                    (u64::from(word) | u64::from(last) << 32, STATUS_RECEIVED)
                }
                _ => (operands.scalars(0, true), 0),
            };
            operands.set_scalars(0, true, latch);
            operands.set_scalar(1, latch as u32);
            operands.set_scalar(2, status | ((latch >> 32) as u32 & STATUS_LAST));
        }
        Exchange::WriteStream { blocking } => {
            let (word, last) = (operands.scalar(0), operands.flag(1));
            let answer = outside.ask(Request::WriteStream { word, last, blocking })?;
            if !blocking {
                operands.set_scalar(0, (answer != Answer::Refused).into());
            }
        }
        Exchange::ReadCascade(half) => {
            let answer = operands.flag(0).then(|| outside.ask(Request::ReadCascade)).transpose()?;
            let [low, high]: X = match answer {
                Some(Answer::Cascade(bytes)) => zerocopy::transmute!(*bytes),
                _ => [W::ZERO; 2],
            };
            match half {
                None => operands.set_vector(0, [low, high]),
                Some(Half::Low) => operands.set_vector(0, [low, high, W::ZERO, W::ZERO]),
                Some(Half::High) => operands.set_vector(0, [W::ZERO, W::ZERO, low, high]),
            }
        }
        Exchange::WriteCascade if !operands.flag(1) => {}
        Exchange::WriteCascade => {
            let bytes = zerocopy::transmute!(*operands.vector::<2>(0));
            outside.ask(Request::WriteCascade(Box::new(bytes)))?;
        }
        Exchange::ReadTimer => {
            let answer = outside.ask(Request::ReadTimer)?;
            operands.set_scalars(0, true, if let Answer::Timer(time) = answer { time } else { 0 });
        }
        Exchange::Event => _ = outside.ask(Request::Event(operands.slots.immediate as u8))?,
        Exchange::Done => _ = outside.ask(Request::Done)?,
    }
    Ok(())
}
