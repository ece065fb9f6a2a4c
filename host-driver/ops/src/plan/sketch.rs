//! A pass that is being described: a graph whose reads and writes are views.

use bennu_toolchain::graph::{Graph, HostBuffer, Region, Stream};
use bennu_xclbin::Xclbin;

use super::{Place, Plan, Program, Space, View, WORD};
use crate::{Pass, Result, Stage};

/// The size of a buffer of one word over and over.
const FILLER_BYTES: usize = 64 << 10;

pub(crate) struct Sketch {
    pub graph: Graph,
    stage: Stage,
    pass: Pass,
    buffers: Vec<(Place, HostBuffer)>,
}

impl View {
    /// `bytes` of `word` over and over.
    pub fn filler(word: u32, bytes: usize) -> Vec<Self> {
        let place = Place { space: Space::Filler(word), start: 0, bytes: FILLER_BYTES };
        let all = Self::dense(place, &[FILLER_BYTES / WORD], WORD);
        all.repeat(0, bytes.div_ceil(FILLER_BYTES)).run(0..bytes / WORD)
    }
}

impl Sketch {
    pub fn new(name: &str, stage: Stage) -> Self {
        let pass = Pass { name: name.into(), cores: 0, bytes_read: 0, bytes_written: 0 };
        Self { graph: Graph::new(name), stage, pass, buffers: Vec::new() }
    }

    /// Reads `views` one after another, as objects of `bytes`. Zeros fill the last object up.
    pub fn read(&mut self, views: &[View], bytes: usize) -> Result<Stream> {
        let total: usize = views.iter().map(View::bytes).sum();
        let filler = View::filler(0, total.next_multiple_of(bytes) - total);
        let regions = self.regions(views.iter().chain(&filler))?;
        self.pass.bytes_read += total.next_multiple_of(bytes);
        Ok(self.graph.read(&regions, bytes))
    }

    /// Writes a stream to `views`. What is left of the last object of `bytes` is thrown away.
    pub fn write(
        &mut self,
        plan: &mut Plan,
        stream: Stream,
        views: &[View],
        bytes: usize,
    ) -> Result<()> {
        let total: usize = views.iter().map(View::bytes).sum();
        let rest = total.next_multiple_of(bytes) - total;
        let waste = (rest > 0).then(|| plan.allocate(Space::Temporary(self.stage), &[rest], 1));
        let regions = self.regions(views.iter().chain(&waste.transpose()?))?;
        self.pass.bytes_written += total + rest;
        self.graph.write(stream, &regions);
        Ok(())
    }

    fn regions<'a>(&mut self, views: impl Iterator<Item = &'a View>) -> Result<Vec<Region>> {
        let regions = views.map(|view| {
            debug_assert!(view.is_aligned(), "{view:?}");
            Ok(self.buffer(view.place).region(view.pattern()?))
        });
        regions.collect()
    }

    fn buffer(&mut self, place: Place) -> HostBuffer {
        if let Some(known) = self.buffers.iter().find(|it| it.0 == place) {
            return known.1;
        }
        let name = match place.space {
            Space::Tensor(name, _) => name.into(),
            _ => format!("buffer{}", self.buffers.len()),
        };
        let buffer = self.graph.host_buffer(&name, place.bytes);
        self.buffers.push((place, buffer));
        buffer
    }

    /// Builds the pass, and adds it to the plan.
    pub fn finish(self, plan: &mut Plan) -> Result<()> {
        let application = self.graph.build()?;
        plan.programs.push(Program {
            stage: self.stage,
            pass: Pass { cores: application.layout.cores().count(), ..self.pass },
            overlay: Xclbin::parse(&application.xclbin)?,
            control_code: application.control_code,
            places: self.buffers.iter().map(|it| it.0).collect(),
        });
        Ok(())
    }
}
