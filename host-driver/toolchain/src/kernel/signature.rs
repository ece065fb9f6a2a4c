//! Kernels: a name, ports, and what a call does.

use std::fmt;
use std::sync::Arc;

use super::function::call_external;
use super::map::Map;
use super::{Body, Buffer, Element, Int, KernelErrorKind, trace};
use crate::Object;

/// What a kernel takes in one position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Port {
    /// A buffer that it reads, or several that follow one another in a stream.
    Input {
        /// Their type.
        element: Element,
        /// How many buffers.
        rows: usize,
    },
    /// A buffer that it writes.
    Output {
        /// Its type.
        element: Element,
    },
    /// An integer.
    Scalar {
        /// What a run-time parameter for it is called.
        name: String,
        /// What that starts as.
        default: i32,
    },
}

/// What is passed to a [`Port`].
#[derive(Clone, Debug)]
pub enum Argument {
    /// For an output, or an input of one row.
    Buffer(Buffer),
    /// For an input of several rows.
    Rows(Vec<Buffer>),
    /// For a scalar.
    Scalar(Int),
}

impl From<Int> for Argument {
    fn from(value: Int) -> Self {
        Self::Scalar(value)
    }
}

/// A function on buffers and scalars, for a [graph](crate::graph) or another kernel to call. One in
/// the kernel language is compiled anew into each caller, for the sizes of its buffers.
#[derive(Clone)]
pub struct Kernel {
    pub(super) name: String,
    pub(super) ports: Vec<Port>,
    pub(super) form: Form,
    /// How many scalars have been named, or were meant to be.
    pub(super) named: usize,
}

type Text = dyn Fn(&[Argument]) + Send + Sync;

#[derive(Clone)]
pub(super) enum Form {
    Written(Arc<Text>),
    Map(Map),
    External { objects: Arc<[Object]>, stack_bytes: u32 },
}

impl Port {
    /// A buffer of `element` that is read.
    pub fn input(element: Element) -> Self {
        Self::Input { element, rows: 1 }
    }

    /// A buffer of `element` that is written.
    pub fn output(element: Element) -> Self {
        Self::Output { element }
    }

    /// An integer with a name and a default.
    pub fn scalar(name: &str, default: i32) -> Self {
        Self::Scalar { name: name.into(), default }
    }

    fn takes(&self, argument: &Argument) -> bool {
        match (self, argument) {
            (
                &Self::Input { element, rows: 1 } | &Self::Output { element },
                Argument::Buffer(it),
            ) => it.element() == element,
            (&Self::Input { element, rows: count @ 2.. }, Argument::Rows(rows)) => {
                rows.len() == count && rows.iter().all(|row| row.element() == element)
            }
            (Self::Scalar { .. }, Argument::Scalar(_)) => true,
            _ => false,
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input { element, rows: 1 } | Self::Output { element } => {
                write!(f, "a buffer of {element}")
            }
            Self::Input { element, rows } => write!(f, "{rows} rows of {element}"),
            Self::Scalar { .. } => f.write_str("a scalar"),
        }
    }
}

impl Kernel {
    /// A kernel whose ports are the parameters of `body`: [`Input`](super::Input)s or arrays of them,
    /// [`Output`](super::Output)s, and [`Int`]s or arrays of them.
    pub fn new<Formals>(name: &str, body: impl Body<Formals>) -> Self {
        Self::with_ports(name, &body.ports(), move |arguments| body.run(arguments))
    }

    /// A kernel whose ports are known only at run time. `body` gets arguments that suit them.
    pub fn with_ports(
        name: &str,
        ports: &[Port],
        body: impl Fn(&[Argument]) + Send + Sync + 'static,
    ) -> Self {
        Self::of(name, ports.into(), Form::Written(Arc::new(body)))
    }

    /// The function `symbol` of `objects`, as Peano compiles an `extern "C"` one. It gets a pointer
    /// for each buffer and an `int` for each scalar, and `stack_bytes` of stack.
    pub fn external(objects: &[Object], symbol: &str, ports: &[Port], stack_bytes: u16) -> Self {
        let form = Form::External { objects: objects.into(), stack_bytes: stack_bytes.into() };
        Self::of(symbol, ports.into(), form)
    }

    /// Gives the next of its scalars a name and a default.
    #[must_use]
    pub fn parameter(mut self, name: &str, default: i32) -> Self {
        if let Some(port) = self.ports.iter_mut().filter(|port| is_scalar(port)).nth(self.named) {
            *port = Port::scalar(name, default);
        }
        self.named += 1;
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it takes.
    pub fn ports(&self) -> &[Port] {
        &self.ports
    }

    /// Calls it, in a program that is being compiled.
    #[track_caller]
    pub fn call(&self, arguments: &[Argument]) {
        let (kernel, expected, given) = (self.name.clone(), self.ports.len(), arguments.len());
        let scalars = self.ports.iter().filter(|port| is_scalar(port)).count();
        let wrong = self.ports.iter().zip(arguments).position(|(port, it)| !port.takes(it));
        match wrong {
            _ if self.named > scalars => {
                trace::refuse(KernelErrorKind::TooManyParameters { kernel, scalars })
            }
            _ if expected != given => {
                trace::refuse(KernelErrorKind::ArgumentCount { kernel, expected, given })
            }
            Some(position) => {
                let expected = self.ports[position].to_string();
                trace::refuse(KernelErrorKind::WrongArgument { kernel, position, expected });
            }
            None => trace::named(&self.name, || match &self.form {
                Form::Written(body) => body(arguments),
                Form::Map(map) => map.run(arguments),
                Form::External { stack_bytes, .. } => {
                    call_external(&self.name, arguments, *stack_bytes)
                }
            }),
        }
    }

    /// The objects that must be linked into a program that calls it.
    pub(crate) fn objects(&self) -> Option<&[Object]> {
        match &self.form {
            Form::External { objects, .. } => Some(objects),
            _ => None,
        }
    }

    pub(super) fn of(name: &str, mut ports: Vec<Port>, form: Form) -> Self {
        for (position, port) in ports.iter_mut().enumerate() {
            if *port == Port::scalar("", 0) {
                *port = Port::scalar(&format!("argument{position}"), 0);
            }
        }
        Self { name: name.into(), ports, form, named: 0 }
    }
}

fn is_scalar(port: &Port) -> bool {
    matches!(port, Port::Scalar { .. })
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.name).field("ports", &self.ports).finish()
    }
}
