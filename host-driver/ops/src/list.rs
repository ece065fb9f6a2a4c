//! Recording operators' stages into commands.

use bennu::{
    Buffer, Command, Context, ContextOptions, ControlCode, Device, Fence, Statistics, Xclbin,
};

use crate::package::Package;
use crate::plan::{Place, Space};
use crate::{Error, Operator, PERSISTENT, Result, Stage, TEMPORARY};

/// So many commands fit one chain, whatever buffers they take.
const CHAINED: usize = 16;

/// Initializations and executions, recorded in order.
#[derive(Debug, Default)]
pub struct CommandList {
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    operator: Operator,
    stage: Stage,
    buffers: Vec<(&'static str, Buffer)>,
}

/// A closed [`CommandList`], with a context of its own. It can be submitted any number of times.
#[derive(Debug)]
pub struct CommandBuffer {
    /// None if the list was empty.
    context: Option<Context>,
    commands: Vec<Command>,
}

/// One submission of a [`CommandBuffer`].
#[derive(Debug)]
#[must_use = "a failure shows only when the submission is waited for"]
pub struct Submission {
    fences: Vec<Fence>,
}

impl CommandList {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Records the packing of an operator's weights into its persistent buffer.
    pub fn initialize(&mut self, operator: &Operator, buffers: &[(&str, &Buffer)]) -> Result<()> {
        self.record(operator, Stage::Initialization, buffers)
    }

    /// Records one execution. Its outputs must overlap none of its other buffers.
    pub fn execute(&mut self, operator: &Operator, buffers: &[(&str, &Buffer)]) -> Result<()> {
        self.record(operator, Stage::Execution, buffers)
    }

    pub(crate) fn record(
        &mut self,
        operator: &Operator,
        stage: Stage,
        given: &[(&str, &Buffer)],
    ) -> Result<()> {
        let (metacommand, bindings) = (operator.metacommand.name, operator.bindings(stage));
        let known: Vec<_> = bindings.iter().map(|it| it.name).collect();
        for (at, &(name, _)) in given.iter().enumerate() {
            // Callers need not know whether this operator happens to use these two.
            if !known.contains(&name) && ![PERSISTENT, TEMPORARY].contains(&name) {
                return Err(Error::UnknownParameter { metacommand, name: name.into(), known });
            }
            if given[..at].iter().any(|it| it.0 == name) {
                return Err(Error::Repeated(name.into()));
            }
        }
        let buffers = bindings.iter().map(|binding| {
            let (name, needed) = (binding.name, binding.bytes);
            let found = given.iter().find(|it| it.0 == name);
            let buffer = found.ok_or(Error::Missing { metacommand, name })?.1;
            if buffer.len() < needed {
                return Err(Error::ShortBuffer { name, needed, bytes: buffer.len() });
            }
            Ok((name, buffer.slice(..needed)?))
        });
        let buffers = buffers.collect::<Result<_>>()?;
        self.entries.push(Entry { operator: operator.clone(), stage, buffers });
        Ok(())
    }

    /// Packs the programs into one xclbin, makes a context for it, and builds the commands.
    pub fn close(&self, device: &Device) -> Result<CommandBuffer> {
        self.close_with(device, &ContextOptions::default())
    }

    /// As [`close`](Self::close), with options for the context.
    pub fn close_with(&self, device: &Device, options: &ContextOptions) -> Result<CommandBuffer> {
        let programs = || {
            let entries = self.entries.iter();
            entries.flat_map(|it| it.operator.plan.programs(it.stage).map(move |one| (it, one)))
        };
        if programs().next().is_none() {
            return Ok(CommandBuffer { context: None, commands: Vec::new() });
        }
        let package = Package::new(programs().map(|it| it.1))?;
        let context = device.create_context_with(&Xclbin::from_bytes(&package.xclbin)?, options)?;
        let mut commands = Vec::new();
        for ((entry, program), kernel) in programs().zip(&package.kernels) {
            let buffers = program.places.iter().map(|place| entry.buffer(place, device));
            let buffers: Vec<_> = buffers.collect::<Result<_>>()?;
            let code = ControlCode::from_bytes(&program.control_code)?;
            commands.push(context.kernel(kernel)?.command(&code).buffers(&buffers).build()?);
        }
        let commands = commands.chunks(CHAINED).map(Command::chain).collect::<Result<_, _>>()?;
        Ok(CommandBuffer { context: Some(context), commands })
    }
}

impl Entry {
    fn buffer(&self, place: &Place, device: &Device) -> Result<Buffer> {
        if let Space::Filler(word) = place.space {
            return Ok(device.create_buffer_from(word.to_le_bytes().repeat(place.bytes / 4))?);
        }
        let bound = self.buffers.iter().find(|it| it.0 == place.space.name());
        let buffer = &bound.expect("a stage's programs use only its own bindings").1;
        Ok(buffer.slice(place.start..place.start + place.bytes)?)
    }
}

impl CommandBuffer {
    /// Queues everything that was recorded, and returns at once.
    pub fn submit(&self) -> Result<Submission> {
        let mut fences: Vec<Fence> = Vec::new();
        if let Some(queue) = self.context.as_ref().map(Context::queue) {
            for command in &self.commands {
                // This cancels the rest after a failure.
                fences.last().map_or(Ok(()), |last| queue.wait_for(last))?;
                fences.push(queue.submit(command)?);
            }
        }
        Ok(Submission { fences })
    }
}

impl Submission {
    /// Waits for the end, and gives the sum over all passes or the first failure.
    pub fn wait(&self) -> Result<Statistics> {
        let mut total = Statistics::default();
        for fence in &self.fences {
            total += fence.wait()?;
        }
        Ok(total)
    }

    /// Its fences in order, for polling, for other queues to wait on, and for their findings.
    pub fn fences(&self) -> &[Fence] {
        &self.fences
    }
}
