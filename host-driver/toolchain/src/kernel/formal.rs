//! Reads a kernel's ports off the types of its closure.

use std::array::from_fn;
use std::marker::PhantomData;
use std::slice::Iter;

use super::{Argument, Input, Int, Lane, Output, Port};

const CHECKED: &str = "the call has checked the arguments against the ports";

/// A parameter of a [`Body`].
pub trait Formal {
    #[doc(hidden)]
    fn ports() -> Vec<Port>;

    #[doc(hidden)]
    fn take(arguments: &mut Iter<Argument>) -> Self;
}

/// A closure of up to eight [`Formal`]s, for [`Kernel::new`](super::Kernel::new).
pub trait Body<Formals>: Send + Sync + 'static {
    #[doc(hidden)]
    fn ports(&self) -> Vec<Port>;

    #[doc(hidden)]
    fn run(&self, arguments: &[Argument]);
}

impl Formal for Int {
    fn ports() -> Vec<Port> {
        vec![Port::scalar("", 0)]
    }

    fn take(arguments: &mut Iter<Argument>) -> Self {
        let Some(&Argument::Scalar(value)) = arguments.next() else { unreachable!("{CHECKED}") };
        value
    }
}

impl<const N: usize> Formal for [Int; N] {
    fn ports() -> Vec<Port> {
        vec![Port::scalar("", 0); N]
    }

    fn take(arguments: &mut Iter<Argument>) -> Self {
        from_fn(|_| Int::take(arguments))
    }
}

impl<T: Lane, const ROWS: usize> Formal for [Input<T>; ROWS] {
    fn ports() -> Vec<Port> {
        vec![Port::Input { element: T::ELEMENT, rows: ROWS }]
    }

    fn take(arguments: &mut Iter<Argument>) -> Self {
        match arguments.next() {
            Some(&Argument::Buffer(only)) => [Input(only, PhantomData); ROWS],
            Some(Argument::Rows(rows)) => from_fn(|row| Input(rows[row], PhantomData)),
            _ => unreachable!("{CHECKED}"),
        }
    }
}

impl<T: Lane> Formal for Input<T> {
    fn ports() -> Vec<Port> {
        vec![Port::input(T::ELEMENT)]
    }

    fn take(arguments: &mut Iter<Argument>) -> Self {
        <[Self; 1]>::take(arguments)[0]
    }
}

impl<T: Lane> Formal for Output<T> {
    fn ports() -> Vec<Port> {
        vec![Port::output(T::ELEMENT)]
    }

    fn take(arguments: &mut Iter<Argument>) -> Self {
        Self(Input::<T>::take(arguments).0, PhantomData)
    }
}

/// Invokes `each` for one type name, for two, and so on up to eight.
macro_rules! for_each_arity {
    ($each:ident) => {
        $each!(A);
        $each!(A B);
        $each!(A B C);
        $each!(A B C D);
        $each!(A B C D E);
        $each!(A B C D E F);
        $each!(A B C D E F G);
        $each!(A B C D E F G H);
    };
}
pub(super) use for_each_arity;

macro_rules! body {
    ($($formal:ident)*) => {
        impl<Closure, $($formal: Formal),*> Body<($($formal,)*)> for Closure
        where
            Closure: Fn($($formal),*) + Send + Sync + 'static,
        {
            fn ports(&self) -> Vec<Port> {
                [$($formal::ports()),*].concat()
            }

            fn run(&self, arguments: &[Argument]) {
                let arguments = &mut arguments.iter();
                self($($formal::take(arguments)),*);
            }
        }
    };
}

for_each_arity!(body);
