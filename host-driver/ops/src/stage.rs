//! One stage of one operator, with the buffers that it writes made for it.

use bennu::{Buffer, ContextOptions, Device};

use crate::{CommandBuffer, CommandList, Operator, Result, Stage, TEMPORARY};

/// A stage that is ready to submit, from [`Operator::prepare`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Prepared {
    /// Its commands.
    pub commands: CommandBuffer,
    /// The buffers that were made for its results, by name. Initialization has at most `persistent`.
    pub outputs: Vec<(&'static str, Buffer)>,
}

impl Operator {
    /// Records one stage in a list of its own, and closes that. The stage takes what it needs of
    /// `buffers`, and gets a new buffer for each output that is not among them.
    pub fn prepare(
        &self,
        stage: Stage,
        device: &Device,
        options: &ContextOptions,
        buffers: &[(&str, &Buffer)],
    ) -> Result<Prepared> {
        let (mut bound, mut outputs) = (Vec::new(), Vec::new());
        for binding in self.bindings(stage) {
            match buffers.iter().find(|it| it.0 == binding.name) {
                Some(&given) => bound.push(given),
                None if binding.is_output => {
                    outputs.push((binding.name, device.create_buffer(binding.bytes)?));
                }
                None => {}
            }
        }
        bound.extend(outputs.iter().map(|(name, buffer)| (*name, buffer)));
        let mut list = CommandList::new();
        list.record(self, stage, &bound)?;
        let commands = list.close_with(device, options)?;
        outputs.retain(|it| it.0 != TEMPORARY);
        Ok(Prepared { commands, outputs })
    }
}
