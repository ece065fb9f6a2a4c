//! The primitives on x86-64.

/// Defines methods of a token whose bodies call the intrinsics that the token vouches for.
macro_rules! intrinsics {
    ($(fn $name:ident($this:ident $(, $argument:ident: $kind:ty)* $(,)?) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name($this $(, $argument: $kind)*) -> $result {
            // SAFETY: a token is only made once its features have been detected. No body uses an
            // intrinsic that takes a pointer, so the features are all that is required.
            unsafe { $body }
        }
    )*};
}

mod avx2;
mod avx512;

pub use avx2::Avx2;
pub use avx512::Avx512;

/// A host vector from the start of `bytes`.
#[inline(always)]
fn first_bytes<T: zerocopy::FromBytes>(bytes: &[u8]) -> T {
    T::read_from_prefix(bytes).expect("the caller passes enough bytes").0
}

#[cold]
fn no_such_width() -> ! {
    panic!("no instruction has lanes of that width")
}
