//! The dataflow builder and its templates.

use std::cell::RefCell;
use std::mem;
use std::path::PathBuf;

use bennu_toolchain::graph::{self, Application, BuildOptions, Pattern, Region};
use bennu_toolchain::templates::{self, Frame};
use pyo3::prelude::*;

use crate::errors::refusal;
use crate::kernel::Kernel;

#[pyclass(frozen, from_py_object)]
#[derive(Clone, Copy)]
pub(crate) struct Stream(graph::Stream);

#[pymethods]
impl Stream {
    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    fn regroup(&self, bytes: usize) -> Self {
        Self(self.0.regroup(bytes))
    }

    fn depth(&self, objects: usize) -> Self {
        Self(self.0.depth(objects))
    }

    fn shifted(&self, by: i32) -> Self {
        Self(self.0.shifted(by))
    }
}

#[pyclass(frozen, from_py_object)]
#[derive(Clone, Copy)]
pub(crate) struct HostBuffer(graph::HostBuffer);

/// A buffer, an offset, a length and a stride for each axis, and the size of an element; in bytes.
type Walk = (HostBuffer, usize, Vec<(usize, usize)>, usize);

#[pyclass]
pub(crate) struct Graph(graph::Graph);

#[pymethods]
impl Graph {
    #[new]
    fn new(name: &str) -> Self {
        Self(graph::Graph::new(name))
    }

    /// The graph of a template: `stripes` and their columns, or else a pipeline. `frame` is the
    /// bytes of a row, and the rows.
    #[staticmethod]
    fn template(
        name: &str,
        frame: (usize, usize),
        stripes: Option<(usize, u8)>,
        describe: &Bound<PyAny>,
    ) -> PyResult<Self> {
        let (frame, failure) = (Frame::grey(frame.0, frame.1), RefCell::new(Ok(())));
        let describe = |graph: &mut graph::Graph, rows| {
            let result = Bound::new(describe.py(), Self::new("")).and_then(|object| {
                Ok(lent(&object, graph, || describe.call1((&object, Stream(rows))))?.extract()?)
            });
            result.map_or_else(|error| (failure.replace(Err(error)), rows).1, |it: Stream| it.0)
        };
        let graph = match stripes {
            Some((count, columns)) => templates::stripes(name, frame, count, columns, describe),
            None => Ok(templates::pipeline(name, frame, describe)),
        };
        failure.into_inner().and(graph.map(Self).map_err(refusal))
    }

    fn share_cores<'py>(
        this: &Bound<'py, Self>,
        cores: usize,
        describe: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // The callback uses this very object, so it cannot stay borrowed.
        let mut graph = mem::replace(&mut this.borrow_mut().0, graph::Graph::new(""));
        let result = graph.share_cores(cores, |graph| lent(this, graph, || describe.call0()));
        this.borrow_mut().0 = graph;
        result
    }

    fn input(&mut self, name: &str, objects: usize, bytes: usize) -> Stream {
        Stream(self.0.input(name, objects, bytes))
    }

    fn output(&mut self, name: &str, objects: usize, stream: Stream) {
        self.0.output(name, objects, stream.0);
    }

    fn host_buffer(&mut self, name: &str, bytes: usize) -> HostBuffer {
        HostBuffer(self.0.host_buffer(name, bytes))
    }

    fn read(&mut self, walks: Vec<Walk>, bytes: usize) -> PyResult<Stream> {
        Ok(Stream(self.0.read(&regions(walks)?, bytes)))
    }

    fn write(&mut self, stream: Stream, walks: Vec<Walk>) -> PyResult<()> {
        self.0.write(stream.0, &regions(walks)?);
        Ok(())
    }

    /// Each scalar comes with its value, and with the name of its parameter unless it is constant.
    fn call(
        &mut self,
        kernel: &Kernel,
        inputs: Vec<Stream>,
        scalars: Vec<(String, i32, Option<String>)>,
        tile: Option<(u8, u8)>,
        output_bytes: Option<Vec<usize>>,
    ) -> Vec<Stream> {
        let mut call = self.0.call(&kernel.0, &bare(inputs));
        for (scalar, value, parameter) in &scalars {
            call = match parameter {
                Some(name) => call.parameter(scalar, name, *value),
                None => call.constant(scalar, *value),
            };
        }
        if let Some((column, row)) = tile {
            call = call.on(column, row);
        }
        if let Some(sizes) = output_bytes {
            call = call.output_bytes(&sizes);
        }
        call.outputs().into_iter().map(Stream).collect()
    }

    fn buffer(&mut self, stream: Stream) -> Stream {
        Stream(self.0.buffer(stream.0))
    }

    fn split(&mut self, stream: Stream, parts: Vec<usize>) -> Vec<Stream> {
        self.0.split(stream.0, &parts).into_iter().map(Stream).collect()
    }

    fn join(&mut self, streams: Vec<Stream>) -> Stream {
        Stream(self.0.join(&bare(streams)))
    }

    fn build(&self, py: Python, columns: u8, fusion: bool) -> PyResult<Built> {
        let options = BuildOptions::default().columns(columns).fusion(fusion);
        py.detach(|| self.0.build_with(&options)).map(Built).map_err(refusal)
    }
}

/// Lets Python's `object` stand for `graph` while `body` runs.
fn lent<T>(object: &Bound<Graph>, graph: &mut graph::Graph, body: impl FnOnce() -> T) -> T {
    mem::swap(&mut object.borrow_mut().0, graph);
    let result = body();
    mem::swap(&mut object.borrow_mut().0, graph);
    result
}

fn bare(streams: Vec<Stream>) -> Vec<graph::Stream> {
    streams.into_iter().map(|it| it.0).collect()
}

fn regions(walks: Vec<Walk>) -> PyResult<Vec<Region>> {
    let regions = walks.into_iter().map(|(buffer, offset, axes, element)| {
        Ok(buffer.0.region(Pattern::strided(offset, &axes, element).map_err(refusal)?))
    });
    regions.collect()
}

#[pyclass(frozen)]
pub(crate) struct Built(Application);

#[pymethods]
impl Built {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn xclbin(&self) -> &[u8] {
        &self.0.xclbin
    }

    fn control_code(&self) -> &[u8] {
        &self.0.control_code
    }

    fn json(&self) -> String {
        self.0.json()
    }

    fn svg(&self) -> String {
        self.0.svg()
    }

    fn cores(&self) -> Vec<(u8, u8)> {
        self.0.layout.cores().map(|(tile, _)| (tile.column, tile.row)).collect()
    }

    fn save(&self, folder: PathBuf) -> PyResult<[PathBuf; 4]> {
        Ok(self.0.save(folder)?)
    }
}
