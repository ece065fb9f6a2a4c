//! The long and the rare cases of multiplication.
//!
//! They are not generic, so they are compiled once, here, and not again in every caller.

use super::{Portable, Simd, Unaligned, float_mac, integer_mac, sparse};
use crate::{Acc, Addends, FloatFlags, MacControl, MacShape, Sparse, X, Y};

/// Declares the trait, and implements it for each level by calling the function named for a method.
macro_rules! outlined {
    ($levels:tt $(fn $name:ident $arguments:tt -> $result:ty = $body:path;)*) => {
        /// Operations that run in functions of their own.
        pub trait Outlined: Simd {
            $(outlined!(@declare $name $arguments $result);)*
        }
        outlined!(@levels $levels { $(outlined!(@define $name $arguments $result, $body);)* });
    };
    (@declare $name:ident ($($argument:ident: $kind:ty),*) $result:ty) => {
        fn $name(self, $($argument: $kind),*) -> $result;
    };
    (@define $name:ident ($($argument:ident: $kind:ty),*) $result:ty, $body:path) => {
        #[inline(never)]
        fn $name(self, $($argument: $kind),*) -> $result {
            self.with_features(#[inline(always)] move || $body(self, $($argument),*).into())
        }
    };
    (@levels [$($(#[$condition:meta])? $level:ty),*] $methods:tt) => {
        $($(#[$condition])? impl Outlined for $level $methods)*
    };
}

outlined! {
    [
        Portable,
        #[cfg(target_arch = "x86_64")] super::Avx2,
        #[cfg(target_arch = "x86_64")] super::Avx512
    ]

    fn unusual_mac(shape: MacShape, control: MacControl, a: &X, b: &X, addends: Addends<'_, Acc>)
        -> Unaligned<4> = integer_mac::unusual;
    fn any_float_matrix(control: MacControl, a: &X, b: &X, addends: Addends<'_, X>)
        -> Unaligned<2> = float_mac::any_matrix;
    fn any_sparse_mac(control: MacControl, a: &Y, b: Sparse<'_>, addends: Addends<'_, Acc>)
        -> Acc = sparse::integer;
    fn any_sparse_float_mac(
        control: MacControl, a: &Y, b: Sparse<'_>, addends: Addends<'_, X>, enabled: FloatFlags
    ) -> (X, FloatFlags) = sparse::float;
}
