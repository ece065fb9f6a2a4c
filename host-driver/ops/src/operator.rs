//! A metacommand with its programs built.

use std::sync::{Arc, Mutex, PoisonError};

use crate::plan::{Plan, Space};
use crate::settings::Given;
use crate::{Metacommand, PERSISTENT, Result, Settings, Stage, TEMPORARY, Tensor};

/// How many operators' programs the process keeps.
const CACHED: usize = 64;

/// From the least recently used to the most.
static CACHE: Mutex<Vec<(Given, Operator)>> = Mutex::new(Vec::new());

/// A metacommand for certain types, shapes and options. It belongs to no device and holds no weights.
#[derive(Clone, Debug)]
pub struct Operator {
    pub(crate) metacommand: &'static Metacommand,
    pub(crate) plan: Arc<Plan>,
}

/// A buffer that one stage of an operator takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binding {
    /// The parameter's name.
    pub name: &'static str,
    /// The least size of the buffer.
    pub bytes: usize,
    /// Whether the stage writes it.
    pub is_output: bool,
    /// What it holds, unless it is the persistent or the temporary buffer.
    pub tensor: Option<Tensor>,
}

/// One run of the array. An operator takes several if it must first pad or reorder a tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pass {
    /// What it does, such as `gemm_systolic` or `move`.
    pub name: String,
    /// How many cores it uses.
    pub cores: usize,
    /// The bytes that it reads from host memory.
    pub bytes_read: usize,
    /// The bytes that it writes there.
    pub bytes_written: usize,
}

impl Operator {
    /// Builds the programs of the metacommand `name`, or says why there are none for these
    /// settings. The process keeps those of the last 64 operators.
    pub fn create(name: &str, settings: &Settings) -> Result<Self> {
        let metacommand = Metacommand::named(name)?;
        let given = Given::check(metacommand, settings)?;
        let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = cache().extract_if(.., |it| it.0 == given).next();
        let operator = match cached {
            Some((_, operator)) => operator,
            None => {
                let mut plan = Plan::default();
                (metacommand.plan)(&given, &mut plan)?;
                Self { metacommand, plan: plan.into() }
            }
        };
        let mut cache = cache();
        cache.push((given, operator.clone()));
        if cache.len() > CACHED {
            cache.remove(0);
        }
        Ok(operator)
    }

    /// The metacommand that it was created from.
    pub fn metacommand(&self) -> &'static Metacommand {
        self.metacommand
    }

    /// The buffers that a stage takes, with their sizes. The shapes of the outputs are told here.
    pub fn bindings(&self, stage: Stage) -> Vec<Binding> {
        let tensors = self.plan.tensors.iter().filter(|it| it.0 == stage).map(|it| it.1.clone());
        let own = [
            (PERSISTENT, Space::Persistent, stage == Stage::Initialization),
            (TEMPORARY, Space::Temporary(stage), true),
        ];
        let own = own.into_iter().map(|(name, space, is_output)| Binding {
            name,
            bytes: self.plan.size(space),
            is_output,
            tensor: None,
        });
        tensors.chain(own.filter(|it| it.bytes > 0 && stage != Stage::Creation)).collect()
    }

    /// What a stage runs, in order.
    pub fn passes(&self, stage: Stage) -> Vec<Pass> {
        self.plan.programs(stage).map(|it| it.pass.clone()).collect()
    }

    /// Whether the two share their programs, as operators from the cache do.
    pub fn shares_programs_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.plan, &other.plan)
    }
}
