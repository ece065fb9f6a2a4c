//! The code and data of a core's kernels that come from object files.

use bennu_regs::TileCoord;

use super::ALIGNMENT;
use super::design::Core;
use crate::graph::describe::Step;
use crate::graph::error::{GraphError, Result};
use crate::{LinkError, Linker, Object, Program};

/// What AMD's own compiler expects its run-time library to define: the modes that its vector
/// library last set, which start as zero.
const CHESS_MODES: &str = "
    .bss
    .weak _ZN12me_primitive11control_satE, _ZN12me_primitive11control_rndE
    _ZN12me_primitive11control_satE: .zero 4
    _ZN12me_primitive11control_rndE: .zero 4";

pub(super) struct Externals {
    objects: Vec<Object>,
    functions: Vec<String>,
    node: String,
    pub code_bytes: u32,
    pub memory_bytes: usize,
}

impl Externals {
    pub fn of(core: &Core) -> Result<Self> {
        let (mut objects, mut functions) = (Vec::new(), Vec::new());
        for step in &core.node.steps {
            let Step::Call(kernel, _) = step else { continue };
            for object in kernel.objects().unwrap_or_default() {
                objects.extend((!objects.contains(object)).then(|| object.clone()));
            }
            functions.extend(kernel.objects().map(|_| kernel.name().to_owned()));
        }
        let modes = crate::Assembly::new(CHESS_MODES).and_then(|it| it.object("the builder"));
        objects.push(modes.expect("the source is sound").0);
        let mut it =
            Self { objects, functions, node: core.node.title(), code_bytes: 0, memory_bytes: 0 };
        let linker = it.linker()?;
        (it.code_bytes, it.memory_bytes) =
            (linker.code_bytes(), (linker.memory_bytes() as usize).next_multiple_of(ALIGNMENT));
        Ok(it)
    }

    /// The functions, with room for `code_address` bytes of other code before them.
    pub fn link(
        &self,
        tile: TileCoord,
        code_address: u32,
        memory_address: usize,
    ) -> Result<Program> {
        let data = super::program::seen_from(tile, tile, memory_address);
        self.linker()?.link(code_address, data, |_| None).map_err(|error| self.refusal(error))
    }

    fn linker(&self) -> Result<Linker<'_>> {
        let functions = Vec::from_iter(self.functions.iter().map(String::as_str));
        Linker::new(&self.objects, &functions).map_err(|error| self.refusal(error))
    }

    fn refusal(&self, error: LinkError) -> GraphError {
        GraphError::Link { node: self.node.clone(), error: error.into() }
    }
}
