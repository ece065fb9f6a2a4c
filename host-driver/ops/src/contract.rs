//! What each metacommand takes, at each stage.

use std::fmt::Write;

use crate::operators::METACOMMANDS;
use crate::plan::Plan;
use crate::settings::Given;
use crate::{Error, Result};

/// The binding that holds an operator's packed weights.
pub const PERSISTENT: &str = "persistent";
/// The binding that an operator may use as it likes while one stage runs.
pub const TEMPORARY: &str = "temporary";

/// An operator that the array can run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Metacommand {
    /// Its name, in lower case.
    pub name: &'static str,
    /// What it computes.
    pub summary: &'static str,
    pub(crate) parameters: &'static [Declared],
    pub(crate) plan: fn(&Given, &mut Plan) -> Result<()>,
}

/// When a parameter is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// Types, shapes and options, from which the programs are built.
    Creation,
    /// Once, to pack the weights.
    Initialization,
    /// Any number of times after that.
    Execution,
}

impl Stage {
    /// The stages, in order.
    pub const ALL: &[Self] = &[Self::Creation, Self::Initialization, Self::Execution];

    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Creation => "creation",
            Self::Initialization => "initialization",
            Self::Execution => "execution",
        }
    }
}

/// What a parameter's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A type and a shape, such as `int8[64, 32]`.
    Tensor,
    /// `true` or `false`.
    Flag,
    /// A whole number that is not negative.
    Integer,
    /// Such numbers with commas between them.
    Integers,
    /// A finite number.
    Real,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// A buffer that is read.
    Input,
    /// A buffer that is written.
    Output,
}

impl Kind {
    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tensor => "tensor",
            Self::Flag => "flag",
            Self::Integer => "integer",
            Self::Integers => "integers",
            Self::Real => "real",
            Self::Choice(_) => "choice",
            Self::Input => "input",
            Self::Output => "output",
        }
    }
}

/// A parameter of one stage of a metacommand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: &'static str,
    /// What its value is.
    pub kind: Kind,
    /// Whether every operator of the metacommand needs it.
    pub is_required: bool,
    /// What it means.
    pub summary: &'static str,
}

/// A parameter, for all the stages that it has a part in.
#[derive(Debug)]
pub(crate) struct Declared {
    pub name: &'static str,
    pub role: Role,
    pub is_required: bool,
    pub summary: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Setting(Kind),
    Input,
    /// An input that is bound at initialization.
    Weight,
    /// A weight or an input, as a setting says.
    WeightOrInput,
    Output,
}

impl Declared {
    pub const fn required(name: &'static str, role: Role, summary: &'static str) -> Self {
        Self { name, role, is_required: true, summary }
    }

    pub const fn optional(name: &'static str, role: Role, summary: &'static str) -> Self {
        Self { name, role, is_required: false, summary }
    }

    pub const fn setting(name: &'static str, kind: Kind, summary: &'static str) -> Self {
        Self::optional(name, Role::Setting(kind), summary)
    }

    fn at(&self, stage: Stage) -> Option<Parameter> {
        use Stage::{Creation, Execution, Initialization};
        let Self { name, role, is_required, summary } = *self;
        let (kind, is_required) = match (role, stage) {
            (Role::Setting(kind), Creation) => (kind, is_required),
            (Role::Input | Role::Weight | Role::WeightOrInput, Creation) => {
                (Kind::Tensor, is_required)
            }
            (Role::Weight, Initialization) | (Role::Input, Execution) => (Kind::Input, is_required),
            (Role::WeightOrInput, _) => (Kind::Input, false),
            (Role::Output, Execution) => (Kind::Output, is_required),
            _ => return None,
        };
        Some(Parameter { name, kind, is_required, summary })
    }
}

/// All the metacommands.
pub fn metacommands() -> &'static [Metacommand] {
    METACOMMANDS
}

impl Metacommand {
    /// The metacommand of this name, in any letter case.
    pub fn named(name: &str) -> Result<&'static Self> {
        let found = METACOMMANDS.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::UnknownMetacommand {
            name: name.into(),
            known: METACOMMANDS.iter().map(|it| it.name).collect(),
        })
    }

    /// What it can take at one stage. [`Operator::bindings`](crate::Operator::bindings) tells
    /// which buffers one operator does take.
    pub fn parameters(&self, stage: Stage) -> Vec<Parameter> {
        let mut all: Vec<_> = self.parameters.iter().filter_map(|it| it.at(stage)).collect();
        if stage != Stage::Creation {
            let own = |name, kind, summary| Parameter { name, kind, is_required: false, summary };
            let kind = if stage == Stage::Execution { Kind::Input } else { Kind::Output };
            all.push(own(PERSISTENT, kind, "the packed weights"));
            all.push(own(TEMPORARY, Kind::Output, "room for this stage's own use"));
        }
        all
    }

    /// Its parameters as a C struct for each stage, for people to read.
    pub fn definition(&self) -> String {
        let mut text = format!("// {}\n", self.summary);
        for &stage in Stage::ALL {
            _ = writeln!(text, "struct {}_{} {{", self.name, stage.name());
            for Parameter { name, kind, is_required, summary } in self.parameters(stage) {
                let field = match kind {
                    Kind::Tensor => format!("tensor {name};"),
                    Kind::Flag => format!("bool {name};"),
                    Kind::Integer => format!("uint32_t {name};"),
                    Kind::Integers => format!("uint32_t {name}[];"),
                    Kind::Real => format!("float {name};"),
                    Kind::Choice(words) => format!("enum {{ {} }} {name};", words.join(", ")),
                    Kind::Input => format!("const bennu_buffer *{name};"),
                    Kind::Output => format!("bennu_buffer *{name};"),
                };
                let need = if is_required { "" } else { "optional: " };
                _ = writeln!(text, "    {field:<36} // {need}{summary}");
            }
            text.push_str("};\n");
        }
        text
    }
}
