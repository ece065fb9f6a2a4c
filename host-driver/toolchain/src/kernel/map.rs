//! Element-wise kernels, which are a function of vectors, and so can be fused.

use std::array::from_fn;
use std::panic::Location;
use std::sync::Arc;

use super::formal::for_each_arity;
use super::signature::Form;
use super::variable::has_width;
use super::{
    Argument, Int, Kernel, KernelErrorKind, Lane, Pointer, Port, VECTOR_BYTES, Value, Vector,
    control, trace,
};

/// A fused step moves no more than this through a port, or it would not fit the registers.
const MAX_FUSED_BYTES: usize = 4 * VECTOR_BYTES;

/// What a port gives to one step, or gets from it.
#[derive(Clone, Debug)]
pub enum Datum {
    Scalar(Int),
    Vectors(Vec<Vector<u8>>),
}

type Step = dyn Fn(&[Datum]) -> Vec<Vector<u8>> + Send + Sync;

#[derive(Clone)]
pub(super) struct Map {
    /// The bytes that each port moves in a step. The output is the last.
    rates: Vec<usize>,
    step: Arc<Step>,
    location: &'static Location<'static>,
}

/// A parameter or the result of a [`MapBody`].
pub trait MapFormal {
    /// Its port as an input, and its bytes in a step.
    #[doc(hidden)]
    fn port() -> (Port, usize);

    #[doc(hidden)]
    fn take(datum: &Datum) -> Self;

    #[doc(hidden)]
    fn give(self) -> Vec<Vector<u8>>;
}

/// A closure of up to eight [`MapFormal`]s, for [`Kernel::map`].
pub trait MapBody<Formals>: Send + Sync + 'static {
    #[doc(hidden)]
    fn ports(&self) -> Vec<(Port, usize)>;

    #[doc(hidden)]
    fn step(&self, data: &[Datum]) -> Vec<Vector<u8>>;
}

impl MapFormal for Int {
    fn port() -> (Port, usize) {
        (Port::scalar("", 0), 0)
    }

    fn take(datum: &Datum) -> Self {
        let &Datum::Scalar(value) = datum else { unreachable!("a scalar port has a scalar") };
        value
    }

    fn give(self) -> Vec<Vector<u8>> {
        trace::refuse(KernelErrorKind::Unsupported(
            "element-wise kernel that gives a scalar".into(),
        ));
        Vec::new()
    }
}

impl<T: Lane, const N: usize> MapFormal for [Vector<T>; N] {
    fn port() -> (Port, usize) {
        const { assert!(N > 0, "a step moves at least one vector") };
        (Port::input(T::ELEMENT), N * VECTOR_BYTES)
    }

    fn take(datum: &Datum) -> Self {
        let Datum::Vectors(vectors) = datum else { unreachable!("an input port has vectors") };
        from_fn(|index| vectors[index].cast())
    }

    fn give(self) -> Vec<Vector<u8>> {
        self.iter().for_each(|vector| _ = has_width(vector.held(), 2));
        self.map(Vector::cast).into()
    }
}

impl<T: Lane> MapFormal for Vector<T> {
    fn port() -> (Port, usize) {
        <[Self; 1]>::port()
    }

    fn take(datum: &Datum) -> Self {
        <[Self; 1]>::take(datum)[0]
    }

    fn give(self) -> Vec<Vector<u8>> {
        [self].give()
    }
}

macro_rules! body {
    ($($formal:ident)*) => {
        impl<Closure, Result: MapFormal, $($formal: MapFormal),*> MapBody<(Result, $($formal,)*)> for Closure
        where
            Closure: Fn($($formal),*) -> Result + Send + Sync + 'static,
        {
            fn ports(&self) -> Vec<(Port, usize)> {
                vec![$($formal::port(),)* Result::port()]
            }

            fn step(&self, data: &[Datum]) -> Vec<Vector<u8>> {
                let mut data = data.iter();
                self($($formal::take(data.next().expect("each port has a datum"))),*).give()
            }
        }
    };
}

for_each_arity!(body);

impl Kernel {
    /// An element-wise kernel. `body` makes the next whole [`Vector`] of the output, or an array of
    /// them, from the next of each input and from [`Int`]s. The output is the last port.
    #[track_caller]
    pub fn map<Formals>(name: &str, body: impl MapBody<Formals>) -> Self {
        let (mut ports, rates): (Vec<_>, _) = body.ports().into_iter().unzip();
        if let Some(last) = ports.last_mut()
            && let Port::Input { element, .. } = *last
        {
            *last = Port::output(element);
        }
        let step = Arc::new(move |data: &[Datum]| body.step(data));
        Self::of(name, ports, Form::Map(Map { rates, step, location: Location::caller() }))
    }

    /// The bytes that each port moves in a step, if it is element-wise.
    pub(crate) fn rates(&self) -> Option<&[usize]> {
        let Form::Map(map) = &self.form else { return None };
        Some(&map.rates)
    }

    /// One kernel that feeds this one's output to `port` of `second`. Its ports are the others of
    /// this one, and then the others of that.
    pub(crate) fn fuse(&self, second: &Self, port: usize) -> Option<Self> {
        let (Form::Map(before), Form::Map(after)) = (&self.form, &second.form) else { return None };
        let (&made, leading) = before.rates.split_last()?;
        let between = (1..=MAX_FUSED_BYTES / made.max(1))
            .map(|steps| steps * made)
            .find(|&bytes| bytes > 0 && bytes.is_multiple_of(after.rates[port]))?;
        let times = [between / made, between / after.rates[port]];
        let mut rates = Vec::from_iter(leading.iter().map(|rate| rate * times[0]));
        rates.extend(after.rates.iter().map(|rate| rate * times[1]));
        let mut ports = [&self.ports[..leading.len()], &second.ports].concat();
        rates.remove(leading.len() + port);
        ports.remove(leading.len() + port);
        if rates.iter().any(|&rate| rate > MAX_FUSED_BYTES) {
            return None;
        }

        let (first, last, inputs) = (before.clone(), after.clone(), leading.len());
        let step = Arc::new(move |data: &[Datum]| {
            let mut rest = data[inputs..].to_vec();
            rest.insert(port, Datum::Vectors(first.steps(&data[..inputs], times[0])));
            last.steps(&rest, times[1])
        });
        let map = Map { rates, step, location: after.location };
        Some(Self::of(&format!("{}+{}", self.name, second.name), ports, Form::Map(map)))
    }
}

impl Map {
    /// Several steps, on equal shares of the vectors.
    fn steps(&self, data: &[Datum], count: usize) -> Vec<Vector<u8>> {
        let share = |step: usize, datum: &Datum| match datum {
            Datum::Vectors(all) => {
                Datum::Vectors(all[step * all.len() / count..][..all.len() / count].into())
            }
            scalar => scalar.clone(),
        };
        let step = |step| (self.step)(&Vec::from_iter(data.iter().map(|it| share(step, it))));
        (0..count).flat_map(step).collect()
    }

    pub fn run(&self, arguments: &[Argument]) {
        trace::point_at(self.location);
        let (mut steps, mut pointers) = (None, Vec::new());
        for (argument, &rate) in arguments.iter().zip(&self.rates) {
            let Argument::Buffer(buffer) = argument else { continue };
            let (bytes, expected) =
                (buffer.bytes(), *steps.get_or_insert(buffer.steps(rate)) * rate);
            if bytes != expected {
                trace::refuse(KernelErrorKind::WrongLength { bytes, expected });
            }
            pointers.push(buffer.pointer::<u8>());
        }
        control::repeat_independent(steps.unwrap_or(0), |_| {
            self.one_step(arguments, &pointers);
            trace::point_at(self.location);
        });
    }

    fn one_step(&self, arguments: &[Argument], pointers: &[Pointer<u8>]) {
        let mut pointers = pointers.iter();
        let inputs = arguments.iter().zip(&self.rates).take(arguments.len() - 1);
        let data = inputs.map(|(argument, rate)| match *argument {
            Argument::Scalar(value) => Datum::Scalar(value),
            _ => {
                let pointer = pointers.next().expect("each buffer has a pointer");
                Datum::Vectors((0..rate / VECTOR_BYTES).map(|_| pointer.next()).collect())
            }
        });
        let results = (self.step)(&Vec::from_iter(data));
        pointers.for_each(|output| results.iter().for_each(|&vector| output.put(vector)));
    }
}
